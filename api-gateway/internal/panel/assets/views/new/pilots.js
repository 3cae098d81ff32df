// @ts-check
/** @import { Batch, Row, RowPage } from '../../core/types.js' */
/** @import { Variants } from './pilot-view.js' */
import { getErrorMessage, getJSON, ignoreNotFound, sendRequest } from '../../core/api.js';
import { getEndTime } from '../../core/batch.js';
import { createBatch, createRandomID, isRejection } from '../../core/create-batch.js';
import { h } from '../../core/dom.js';
import { startPolling } from '../../core/polling.js';
import { drawPilot } from './pilot-view.js';

/**
 * signature is the JSON of the options on which the pilot's requests depend.
 * @typedef {{ key: string, signature: string, variants: Variants }} PilotRequest
 */
/**
 * @typedef {object} PilotState
 * @property {string[]} ids newest first
 * @property {PilotRequest & { id: string }} [latest]
 * @property {PilotRequest} [unconfirmed] a create that may have succeeded
 */

const maxReusedPilots = 20;
const maxShownRows = 100;

/** The pilots of one input. It follows the latest while the page is shown. */
export class Pilots {
  #state;
  #onChange;
  #onStateChange;
  /** @type {{ batch: Batch, rows: Row[] } | undefined} */
  #loaded;
  #loadFailure = '';
  #viewSignal = AbortSignal.abort();
  #pollAbort = new AbortController();

  /** @param {PilotState} state is changed in place @param {() => void} onChange @param {() => void} onStateChange */
  constructor(state, onChange, onStateChange) {
    this.#state = state;
    this.#onChange = onChange;
    this.#onStateChange = onStateChange;
  }

  /** @param {string} signature */
  isCurrent = (signature) => this.#state.latest?.signature === signature;
  stop = () => this.#pollAbort.abort();
  reveal = () => document.getElementById(this.#state.latest?.id ?? '')?.scrollIntoView({ block: 'start' });

  /** @param {AbortSignal} viewSignal */
  show(viewSignal) {
    this.#viewSignal = viewSignal;
    this.#follow();
  }

  /**
   * Starts a pilot, and cancels the previous one if it is still running.
   * @param {{ pilot: number, models?: string[], samples?: number }} fields
   * @param {string} signature
   */
  async run(fields, signature) {
    const state = this.#state;
    const variants = { models: fields.models, samples: fields.samples ?? 1 };
    state.unconfirmed ??= { key: `pilot-${createRandomID()}`, signature, variants };
    this.#onStateChange();
    try {
      const batch = await createBatch('v1/batches', fields, state.unconfirmed.key);
      if (state.latest) cancelPilot(state.latest.id);
      state.latest = { ...state.unconfirmed, id: batch.id };
      state.ids = [batch.id, ...state.ids].slice(0, maxReusedPilots);
      state.unconfirmed = undefined;
      this.#loaded = { batch, rows: [] };
      this.#follow();
    } catch (error) {
      if (isRejection(error)) state.unconfirmed = undefined;
      throw error;
    } finally {
      this.#onStateChange();
    }
  }

  /**
   * Returns the ids of the pilots that the full run can reuse. It cancels an unfinished one other than currentID, for
   * which the full run would wait.
   * @param {string | undefined} currentID
   */
  async prepareReuse(currentID) {
    const batches = await Promise.all(this.#state.ids.map(getBatch));
    return batches.flatMap((batch) => {
      if (batch && (getEndTime(batch) || batch.id === currentID)) return [batch.id];
      if (batch) cancelPilot(batch.id);
      return [];
    });
  }

  async #follow() {
    this.stop();
    const abort = new AbortController();
    this.#pollAbort = abort;
    const signal = AbortSignal.any([this.#viewSignal, abort.signal]);
    const id = this.#state.latest?.id;
    if (!id || signal.aborted) return;
    const load = async () => {
      const batch = await getBatch(id);
      const rows = batch ? await listFirstRows(id) : [];
      if (signal.aborted) return;
      if (!batch) this.#state.latest = undefined;
      if (!batch || getEndTime(batch)) abort.abort();
      this.#loaded = batch ? { batch, rows } : undefined;
      this.#loadFailure = '';
      this.#onChange();
    };
    await startPolling(signal, 1000, load).catch((error) => {
      this.#loadFailure = getErrorMessage(error);
      this.#onChange();
      setTimeout(() => signal.aborted || this.#follow(), 2000);
    });
  }

  /** @param {boolean} isCurrent */
  draw(isCurrent) {
    const { latest } = this.#state;
    if (!latest) return null;
    if (this.#loadFailure) return h('p', 'warn-text', `The pilot cannot be shown. ${this.#loadFailure}`);
    if (!this.#loaded) return h('p', 'muted', 'Loading the pilot…');
    return drawPilot(this.#loaded.batch, this.#loaded.rows, latest.variants, isCurrent);
  }
}

/** @param {string} id */
const getBatch = (id) => /** @type {Promise<Batch>} */ (getJSON(`v1/batches/${id}`)).catch(ignoreNotFound);

/** @param {string} id */
async function listFirstRows(id) {
  /** @type {Row[]} */
  const rows = [];
  /** @type {number | null} */
  let from = 1;
  while (from !== null && rows.length < maxShownRows) {
    /** @type {RowPage} */
    const page = await getJSON(`panel/batches/${id}/rows`, { from, limit: maxShownRows - rows.length });
    rows.push(...page.data);
    from = page.next;
  }
  return rows;
}

/**
 * Ignores errors: a pilot that has ended rejects the cancel, and one that goes on costs only its sample.
 * @param {string} id
 */
const cancelPilot = (id) => sendRequest('POST', `v1/batches/${id}/cancel`).catch(() => {});
