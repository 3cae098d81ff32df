// @ts-check
// Values that outlive a reload and a sign-in. Each is written to sessionStorage, so that a tab gets its own back, and
// to localStorage, from which a new tab starts.
/** @import { Profile } from './types.js' */

let keyPrefix = '';

/** Returns no store if the browser's settings block storage. */
function listStores() {
  try {
    return [sessionStorage, localStorage];
  } catch {
    return [];
  }
}

/**
 * Restricts the other functions to the values of one API key on this server.
 * @param {Profile} profile
 */
export function scopeStorage(profile) {
  keyPrefix = JSON.stringify(['barge', location.pathname, profile.workspace, profile.key_name]);
}

/** @template T @param {string} name @returns {T | null} */
export function loadValue(name) {
  const texts = listStores().map((store) => store.getItem(keyPrefix + name));
  return JSON.parse(texts.find(Boolean) ?? 'null');
}

/**
 * Reports whether value was stored, which fails if storage is blocked or full.
 * @param {string} name
 * @param {unknown} value
 */
export function saveValue(name, value) {
  try {
    for (const store of listStores()) store.setItem(keyPrefix + name, JSON.stringify(value));
    return listStores().length > 0;
  } catch {
    return false;
  }
}

/** @param {string} name */
export function deleteValue(name) {
  for (const store of listStores()) store.removeItem(keyPrefix + name);
}

export function clearStorage() {
  for (const store of listStores())
    for (const key of Object.keys(store)) if (key.startsWith(keyPrefix)) store.removeItem(key);
}
