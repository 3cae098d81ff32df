// @ts-check
// Every request that creates a batch, and so spends money, goes through this module.
/** @import { Batch } from './types.js' */
import { APIError, getErrorMessage, getJSON, ignoreNotFound, sendRequest } from './api.js';
import { getBatchLink, getBatchName } from './batch.js';
import { h } from './dom.js';
import { getViewPath, navigateTo } from './navigation.js';
import { deleteValue, loadValue, saveValue } from './storage.js';
import { showToast } from './toasts.js';

// The timeouts grow because a create reads its whole input before it responds.
const attemptTimeoutsMs = [15_000, 30_000, 120_000, 600_000];
const retryDelayMs = 500;
/** @type {Map<string, string>} serves a browser that blocks storage */
const unconfirmedKeysByPath = new Map();

/** Says that a create got no response, so its batch may exist. Repeating it with the same key is safe. */
export class UnconfirmedError extends Error {}

/** crypto.randomUUID is missing on plain HTTP. */
export const createRandomID = () => crypto.getRandomValues(new Uint32Array(4)).join('-');

/**
 * Reports whether Barge has refused a request, and would refuse it again.
 * @param {unknown} error
 */
export const isRejection = (error) => error instanceof APIError && [400, 403, 404, 409, 413].includes(error.status);

/**
 * Returns the idempotency key of the batch that runs all rows after a trial, so that it starts once from any page.
 * @param {string} trialID
 */
export const getRestKey = (trialID) => `rest-${trialID}`;

/**
 * Returns the batch that idempotencyKey created, or null.
 * @param {string} idempotencyKey
 */
export const findBatch = (idempotencyKey) =>
  /** @type {Promise<Batch>} */ (getJSON(`panel/idempotency-keys/${idempotencyKey}`)).catch(ignoreNotFound);

/**
 * Posts body until Barge accepts or rejects it, or throws an UnconfirmedError.
 * @param {string} path
 * @param {object | undefined} body
 * @param {string} idempotencyKey
 * @returns {Promise<Batch>}
 */
async function postUntilConfirmed(path, body, idempotencyKey) {
  let toast;
  let cause = '';
  try {
    for (const [retryCount, timeoutMs] of attemptTimeoutsMs.entries()) {
      if (retryCount > 0) await new Promise((resolve) => setTimeout(resolve, retryCount * retryDelayMs));
      // The retry count makes Barge wait for an attempt in progress, instead of reading the input again beside it.
      const headers = { 'Idempotency-Key': idempotencyKey, 'X-Stainless-Retry-Count': String(retryCount) };
      try {
        return await sendRequest('POST', path, { body, headers, timeoutMs });
      } catch (error) {
        if (!(error instanceof APIError && error.isOutcomeUnknown)) throw error;
        cause = error.message;
        toast ??= showToast(['No response yet. Checking whether the batch has started…'], { isPersistent: true });
      }
    }
  } finally {
    toast?.remove();
  }
  throw new UnconfirmedError(`${cause} The batch may have started. Trying again is safe: it will not start twice.`);
}

/**
 * Returns the one batch of idempotencyKey, and creates it unless it exists.
 * @param {string} path
 * @param {object | undefined} body
 * @param {string} idempotencyKey
 * @returns {Promise<Batch>}
 */
export async function createBatch(path, body, idempotencyKey) {
  try {
    return await postUntilConfirmed(path, body, idempotencyKey);
  } catch (error) {
    if (!(error instanceof APIError && error.code === 'idempotency_key_reused')) throw error;
  }
  const existing = await findBatch(idempotencyKey).catch((error) => {
    throw new UnconfirmedError(`An earlier attempt has started this batch. ${getErrorMessage(error)}`);
  });
  if (!existing) return createBatch(path, body, `${idempotencyKey}-next`); // that batch has been deleted
  showToast(['An earlier attempt had already started this batch, with the settings of that time.'], {
    isPersistent: true,
  });
  return existing;
}

/**
 * Opens the batch that pendingBatch resolves to. If the user has left the page by then, it shows a link instead.
 * @param {Promise<Batch>} pendingBatch
 */
export async function openCreatedBatch(pendingBatch) {
  const viewPath = getViewPath();
  const batch = await pendingBatch;
  if (getViewPath() === viewPath) await navigateTo(getBatchLink(batch.id));
  else showToast(['Started ', h('a', { href: getBatchLink(batch.id) }, getBatchName(batch))]);
}

/**
 * Creates a retry of a batch or a run of a template, and opens it. The idempotency key is stored until Barge has
 * confirmed the batch, so that another click, also after a reload, finds the same one.
 * @param {Batch} parent
 * @param {'retry' | 'run'} verb
 * @param {object} [body]
 * @param {string} [sharedKey] an idempotency key that every page computes for this action
 */
export async function startDerivedBatch(parent, verb, body, sharedKey) {
  const path = `v1/batches/${parent.id}/${verb}`;
  const idempotencyKey = sharedKey ?? unconfirmedKeysByPath.get(path) ?? loadValue(path) ?? createRandomID();
  unconfirmedKeysByPath.set(path, idempotencyKey);
  saveValue(path, idempotencyKey);
  await openCreatedBatch(createBatch(path, body, idempotencyKey));
  unconfirmedKeysByPath.delete(path);
  deleteValue(path);
}
