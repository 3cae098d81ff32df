// @ts-check
/** @import { Batch, Outline } from '../../core/types.js' */
/** @import { PilotState } from './pilots.js' */
/** @import { PromptValues } from './prompt-fields.js' */
/** @import { SettingsForm } from './settings.js' */
import { APIError, encodeBody, getJSON, sendRequest } from '../../core/api.js';
import { createBatch, findBatch, getRestKey, isRejection, UnconfirmedError } from '../../core/create-batch.js';
import { h } from '../../core/dom.js';
import { Pilots } from './pilots.js';
import { Preview } from './preview.js';
import { isInputGone, listProblems } from './problems.js';
import { createPromptFields } from './prompt-fields.js';
import { createSourceCard } from './source-card.js';
import { uploadFile } from './upload.js';

/**
 * @typedef {object} SourceState
 * @property {string} id
 * @property {'upload' | 'file' | 'results'} kind the draft owns an upload; a file is that of an earlier batch
 * @property {string} inputID of the file or the batch; empty until the upload has finished
 * @property {string} name
 * @property {PromptValues} prompt
 * @property {PilotState} pilots
 * @property {string} [startKey] the idempotency key of a create that may have succeeded
 */

const outlineTimeoutMs = 120_000;

/** One input of a draft, which becomes one batch. */
export class Source {
  /** @type {'loading' | 'failed' | 'ready' | 'starting' | 'started'} */
  stage = 'loading';
  batchID = '';
  /** @type {{ title: string, error: unknown, retry?: () => unknown } | null} of the latest load, pilot or start */
  failure = null;
  /** @type {number | null} */
  uploadedFraction = null;
  /** @type {Outline | undefined} */
  outline;
  #state;
  #settings;
  #listeners;
  #card;
  #loadAbort = new AbortController();

  /**
   * @param {SourceState} state
   * @param {SettingsForm} settings
   * @param {{ onChange: () => void, onStateChange: () => void, onRemove: () => void }} listeners
   */
  constructor(state, settings, listeners) {
    this.#state = state;
    this.#settings = settings;
    this.#listeners = listeners;
    this.name = state.name;
    this.promptFields = createPromptFields(state.prompt, () => this.load());
    this.preview = new Preview(listeners.onChange, () => this.stage === 'ready' && this.load());
    this.pilots = new Pilots(state.pilots, listeners.onChange, listeners.onStateChange);
    this.element = h('section', 'card padded stack batch-form');
    this.#card = createSourceCard(this, listeners.onRemove);
  }

  /** @returns {SourceState} */
  getState = () => ({ ...this.#state, prompt: this.promptFields.getValues() });
  /** @param {AbortSignal} viewSignal */
  show = (viewSignal) => this.pilots.show(viewSignal);
  redraw = () => this.#card.redraw();
  revealFailure = () => this.#card.revealFailure();
  hasCurrentPilot = () => this.pilots.isCurrent(encodeBody(this.#getRowOptions()));
  describeFailure = () => `${this.failure?.title}. ${this.listProblems()[0]?.message}`;

  /** Lists the problems of the latest failure, or else those that the preview has found. */
  listProblems() {
    const error = this.failure?.error ?? (this.stage === 'ready' ? this.preview.rejection : null);
    if (!error) return [];
    const problems = listProblems(error, this.#getRowOptions());
    if (this.stage === 'failed') return problems.map((problem) => ({ ...problem, field: '' }));
    // Until the user tries to start, a field that is still empty is no error.
    return this.failure ? problems : problems.filter(({ isMissingInput }) => !isMissingInput);
  }

  /** Returns what the user has yet to enter, if anything. */
  describeMissingInput() {
    const { rejection } = this.preview;
    const problems = rejection ? listProblems(rejection, this.#getRowOptions()) : [];
    return problems.find(({ isMissingInput }) => isMissingInput)?.message;
  }

  /** @param {Source['stage']} stage @param {Source['failure']} [failure] */
  #setStage(stage, failure = null) {
    this.stage = stage;
    this.failure = failure;
    this.#listeners.onChange();
  }

  #getPath = () => `panel/${this.#state.kind === 'results' ? 'results' : 'files'}/${this.#state.inputID}`;

  #getRowOptions = () => ({
    ...this.#settings.getRowOptions(),
    ...this.promptFields.getOptions(),
    ...(this.outline?.batch_lines && { model: '' }),
  });

  /** Returns the fields of a pilot, which those of the batch extend. */
  #getFields() {
    this.promptFields.checkIsComplete();
    const { kind, inputID } = this.#state;
    return {
      ...this.#getRowOptions(),
      ...this.#settings.getRunFields(this.name),
      ...(kind === 'results' ? { input_batch_id: inputID } : { input_file_id: inputID, copy_input_file: true }),
    };
  }

  /** @param {File} file @param {boolean} isDirectory */
  async upload(file, isDirectory) {
    const { signal } = this.#loadAbort;
    this.uploadedFraction = 0;
    this.#setStage('loading');
    try {
      if (isDirectory)
        throw new Error('It is a directory. Drop the files in it, or make a row of each file with barge submit.');
      this.#state.inputID = await uploadFile(file, signal, (fraction) => {
        this.uploadedFraction = fraction;
        this.redraw();
      });
    } catch (error) {
      const retry = isRejection(error) || !(error instanceof APIError) ? undefined : () => this.upload(file, false);
      const title = retry ? 'The upload did not finish' : 'This file cannot be used';
      this.uploadedFraction = null;
      return this.#setStage('failed', { title, error, retry });
    }
    this.uploadedFraction = null;
    this.#listeners.onStateChange();
    await this.load();
  }

  /** Reads the input's columns, unless the batch turns out to have started before a reload. */
  async load() {
    this.#loadAbort.abort();
    this.#loadAbort = new AbortController();
    const { signal } = this.#loadAbort;
    const { startKey, inputID } = this.#state;
    this.#setStage('loading');
    try {
      const batch = startKey && (await findBatch(startKey));
      if (batch) return this.#finish(batch);
      if (!inputID) throw new Error('Its upload had not finished. Drop the file again; your entries are kept.');
      await this.#loadOutline(signal);
    } catch (cause) {
      if (signal.aborted) return;
      const message = 'It has expired or was deleted. Drop the file again; your entries are kept.';
      const error = isInputGone(cause) ? new Error(message) : cause;
      const retry = cause instanceof APIError && cause.isTransient ? () => this.load() : undefined;
      return this.#setStage('failed', { title: 'This input cannot be read', error, retry });
    }
    this.stage = 'ready';
    this.check();
    const unconfirmed = new UnconfirmedError('Barge has no such batch yet. Starting again is safe.');
    this.#setStage('ready', startKey ? { title: 'The start was not confirmed', error: unconfirmed } : null);
  }

  /** @param {AbortSignal} signal */
  async #loadOutline(signal) {
    /** @type {Outline} */
    let outline = await getJSON(this.#getPath(), {}, signal);
    this.promptFields.setSheets(outline.sheets);
    const { sheet } = this.promptFields.getValues();
    if (sheet && sheet !== outline.sheets[0]) {
      const path = `${this.#getPath()}?sheet=${encodeURIComponent(sheet)}`;
      outline = await sendRequest('GET', path, { signal, timeoutMs: outlineTimeoutMs });
    }
    this.outline = outline;
    this.promptFields.setOutline(outline);
  }

  /** Updates the preview after an edit. */
  check() {
    if (this.stage !== 'ready') return;
    const getBody = () => ({ ...this.#getFields(), ...this.#settings.getFinalFields(), priority: undefined });
    const hasChanged = this.preview.update(`${this.#getPath()}/preview`, getBody);
    if (hasChanged && !(this.failure?.error instanceof UnconfirmedError)) this.failure = null;
  }

  /**
   * Runs a request that creates a batch, and reports whether it succeeded.
   * @param {() => Promise<void>} create
   */
  async #attempt(create) {
    this.#setStage('starting');
    try {
      await create();
      return true;
    } catch (error) {
      const title = error instanceof UnconfirmedError ? 'The start was not confirmed' : 'Not started';
      this.#setStage('ready', { title, error });
      if (isInputGone(error)) await this.load();
      return false;
    }
  }

  /** @param {number} rowCount */
  runPilot = (rowCount) =>
    this.#attempt(async () => {
      await this.pilots.run({ ...this.#getFields(), pilot: rowCount }, encodeBody(this.#getRowOptions()));
      this.#setStage('ready');
      this.pilots.reveal();
    });

  start = () =>
    this.#attempt(async () => {
      const fields = { ...this.#getFields(), ...this.#settings.getFinalFields() };
      const state = this.#state;
      const reusesPilots = !this.#settings.isSchedule();
      const currentPilotID = reusesPilots && this.hasCurrentPilot() ? state.pilots.latest?.id : undefined;
      if (reusesPilots) fields.reuse_batch_ids.push(...(await this.pilots.prepareReuse(currentPilotID)));
      state.startKey ??= currentPilotID ? getRestKey(currentPilotID) : `start-${state.id}`;
      this.#listeners.onStateChange();
      try {
        this.#finish(await createBatch('v1/batches', fields, state.startKey));
      } catch (error) {
        if (isRejection(error)) state.startKey = undefined;
        this.#listeners.onStateChange();
        throw error;
      }
    });

  /** @param {Batch} batch */
  #finish(batch) {
    this.batchID = batch.id;
    this.#release();
    this.#setStage('started');
    this.#listeners.onStateChange();
  }

  discard() {
    this.#release();
    this.element.remove();
  }

  /** Stops all requests and deletes the upload. A batch has its own copy, which is deleted with the batch. */
  #release() {
    this.#loadAbort.abort();
    this.preview.stop();
    this.pilots.stop();
    const { kind, inputID } = this.#state;
    // If the delete fails, the upload expires.
    if (kind === 'upload' && inputID) sendRequest('DELETE', `v1/files/${inputID}`).catch(() => {});
  }
}
