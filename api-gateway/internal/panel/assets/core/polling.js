// @ts-check
import { getErrorMessage } from './api.js';
import { h, patchChildren } from './dom.js';

// A poll that takes longer than this marks the page as stale, before its request times out.
const slowPollMs = 4000;

/** Says why the page is stale, and since when. The stylesheet dims the page while it has content. */
export const staleBanner = h('div', { class: 'stale', role: 'status' });
/** @type {Map<object, string>} */
const staleMessagesByPoller = new Map();

/** @param {object} poller @param {string} message empty if the poller's data is current */
function setStaleMessage(poller, message) {
  if (message) staleMessagesByPoller.set(poller, message);
  else staleMessagesByPoller.delete(poller);
  patchChildren(staleBanner, staleMessagesByPoller.values().next().value);
}

/**
 * Calls load immediately, and then every intervalMs while the document is visible. An error of the first call is
 * thrown; a later call that fails or is slow is shown in staleBanner.
 * @param {AbortSignal} signal
 * @param {number} intervalMs
 * @param {() => Promise<void>} load
 * @returns {Promise<() => Promise<void>>} calls load again, after any call in progress
 */
export async function startPolling(signal, intervalMs, load) {
  await load();
  let loadedAt = new Date();
  let lastPoll = Promise.resolve();
  const markStale = (/** @type {string} */ cause) => {
    const time = loadedAt.toLocaleTimeString('en', { hourCycle: 'h23' });
    const message = `${cause} This page is out of date: it is from ${time}. It keeps trying.`;
    if (!signal.aborted) setStaleMessage(load, message);
  };
  signal.addEventListener('abort', () => setStaleMessage(load, ''));
  const pollOnce = async () => {
    if (signal.aborted) return;
    const slowTimer = setTimeout(markStale, slowPollMs, 'Barge is not responding.');
    try {
      await load();
      loadedAt = new Date();
      setStaleMessage(load, '');
    } catch (error) {
      markStale(getErrorMessage(error));
    }
    clearTimeout(slowTimer);
  };
  const refresh = () => {
    lastPoll = lastPoll.then(pollOnce);
    return lastPoll;
  };
  const tick = async () => {
    if (!document.hidden) await refresh();
    if (!signal.aborted) setTimeout(tick, intervalMs);
  };
  setTimeout(tick, intervalMs);
  return refresh;
}

/**
 * Returns a function that runs callback 150 ms after its last call. callback receives isLatest, so that it can discard
 * a response that a newer call has superseded.
 * @param {(isLatest: () => boolean) => Promise<void>} callback
 */
export function debounce(callback) {
  let latestCallID = 0;
  const schedule = () => {
    latestCallID++;
    const callID = latestCallID;
    const isLatest = () => callID === latestCallID;
    setTimeout(() => isLatest() && callback(isLatest), 150);
  };
  return Object.assign(schedule, { cancel: () => latestCallID++ });
}
