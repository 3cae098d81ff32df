// @ts-check
/** @import { Profile } from '../../core/types.js' */
/** @import { PromptValues } from './prompt-fields.js' */
/** @import { SettingValues } from './settings.js' */
/** @import { SourceState } from './source.js' */
import { getBatchLink } from '../../core/batch.js';
import { createRandomID } from '../../core/create-batch.js';
import { h } from '../../core/dom.js';
import { navigateTo, reloadView } from '../../core/navigation.js';
import { deleteValue, saveValue } from '../../core/storage.js';
import { showToast } from '../../core/toasts.js';
import { confirmAction, drawActionButton } from '../../components/actions.js';
import { drawHeading, drawNotice } from '../../components/layout.js';
import { createActionBar } from './action-bar.js';
import { createDropZone } from './drop-zone.js';
import { keepFocusInPlace, showFieldErrors } from './field-errors.js';
import { createSettingsForm } from './settings.js';
import { Source } from './source.js';

/**
 * Everything that the user has entered, as it is stored.
 * @typedef {object} Draft
 * @property {SettingValues} settings
 * @property {string[]} models
 * @property {PromptValues} prompt the values with which the next file starts
 * @property {SourceState[]} sources
 * @property {string} [pilotSize]
 * @property {string} [origin] says where the settings come from
 */

/** The New batch page for one draft. It stores the draft after each change. */
export class DraftPage {
  /** @type {Source[]} */
  #sources = [];
  #isDiscarded = false;
  /** The name of the action in progress, such as "Starting". */
  #pendingLabel = '';
  /** @type {HTMLElement | undefined} says that an action is in progress, or has failed, while the page is not shown */
  #toast;
  #viewSignal = AbortSignal.abort();
  #list = h('div', 'stack');
  #storageNotice = drawNotice('warn', 'This browser cannot store the draft', 'A reload would lose it.');

  /**
   * @param {Profile} profile
   * @param {string} link the page's URL, and the draft's name in storage
   * @param {Draft} draft
   */
  constructor(profile, link, draft) {
    this.link = link;
    this.draft = draft;
    this.settings = createSettingsForm(profile, draft.settings, draft.models);
    this.dropZone = createDropZone((file, isDirectory) => this.#addFile(file, isDirectory));
    this.actionBar = createActionBar(
      draft.pilotSize ?? '20',
      (rowCount) => this.#runOnSources('Starting the pilot', (source) => source.runPilot(rowCount)),
      () => this.#startBatches(),
    );
    this.#storageNotice.hidden = true;
    this.element = h(
      'div',
      { class: 'stack draft', oninput: () => this.#handleEdit() },
      drawHeading(
        draft.settings.repeat ? 'New schedule' : 'New batch',
        drawActionButton('Discard draft', () => this.#confirmDiscard(), 'quiet'),
      ),
      draft.origin && h('p', 'muted', draft.origin),
      this.#storageNotice,
      h('div', 'new-batch', h('div', 'stack', this.dropZone.element, this.#list), this.settings.element),
      this.actionBar.element,
    );
    for (const state of draft.sources) this.#addSource(state).load();
    this.#redraw();
  }

  /** Reports whether the draft has been discarded, or all of it has started. */
  isClosed() {
    const hasStarted = this.#sources.length > 0 && this.#sources.every(({ stage }) => stage === 'started');
    return this.#isDiscarded || hasStarted;
  }

  /** @param {AbortSignal} signal aborts when the user leaves the page */
  show(signal) {
    this.#viewSignal = signal;
    this.#toast?.remove();
    this.dropZone.listen(signal);
    for (const source of this.#sources) source.show(signal);
    signal.addEventListener('abort', () => {
      if (this.#pendingLabel) this.#toast = showToast([`${this.#pendingLabel}…`], { isPersistent: true });
    });
  }

  /** @param {SourceState} state */
  #addSource(state) {
    const source = new Source(state, this.settings, {
      onChange: () => this.#redraw(),
      onStateChange: () => this.#save(),
      onRemove: () => this.#removeSource(source),
    });
    this.#sources.push(source);
    this.#list.append(source.element);
    source.show(this.#viewSignal);
    return source;
  }

  /** @param {Source} source */
  #removeSource(source) {
    this.draft.prompt = source.getState().prompt;
    source.discard();
    this.#sources = this.#sources.filter((other) => other !== source);
    this.#handleEdit();
  }

  /** @param {File} file @param {boolean} isDirectory */
  #addFile(file, isDirectory) {
    const replaced = this.#sources.find((source) => source.stage === 'failed' && source.name === file.name);
    const pilots = { ids: replaced?.getState().pilots.ids ?? [] };
    if (replaced) this.#removeSource(replaced);
    const { prompt } = this.draft;
    /** @type {SourceState} */
    const state = { id: createRandomID(), kind: 'upload', inputID: '', name: file.name, prompt, pilots };
    this.#addSource(state).upload(file, isDirectory);
    this.#handleEdit();
  }

  #handleEdit() {
    for (const source of this.#sources) source.check();
    this.#save();
    this.#redraw();
  }

  #save() {
    if (this.isClosed()) return deleteValue(this.link);
    const sources = this.#sources.filter(({ stage }) => stage !== 'started').map((source) => source.getState());
    const draft = { ...this.draft, ...this.settings.getValues(), pilotSize: this.actionBar.getPilotSize(), sources };
    this.#storageNotice.hidden = saveValue(this.link, draft);
  }

  #redraw() {
    keepFocusInPlace(() => {
      this.#list.hidden = this.#sources.length === 0;
      for (const source of this.#sources) source.redraw();
      const problems = this.#sources.flatMap((source) => source.listProblems());
      showFieldErrors(this.settings.element, [...this.settings.listInvalidFields(), ...problems]);
      this.actionBar.update(this.#sources, this.settings.isSchedule(), this.#pendingLabel);
    });
  }

  /**
   * Calls action on each source that is ready, in order, and reports whether all succeeded.
   * @param {string} label
   * @param {(source: Source) => Promise<boolean>} action
   */
  async #runOnSources(label, action) {
    if (this.#pendingLabel || !this.settings.element.reportValidity()) return false;
    this.#pendingLabel = label;
    this.#redraw();
    /** @type {Source[]} */
    const failed = [];
    for (const source of this.#sources.filter(({ stage }) => stage === 'ready')) {
      if (!this.#sources.includes(source)) continue; // it was removed while it waited
      const hasSucceeded = await action(source);
      if (!hasSucceeded) failed.push(source);
    }
    this.#pendingLabel = '';
    this.#toast?.remove();
    this.#redraw();
    const [first] = failed;
    if (first && this.#viewSignal.aborted) {
      const message = [`${first.name}: ${first.describeFailure()} `, h('a', { href: this.link }, 'Open the draft')];
      this.#toast = showToast(message, { isPersistent: true });
    }
    first?.revealFailure();
    return !first;
  }

  async #startBatches() {
    const hasStarted = await this.#runOnSources('Starting', (source) => source.start());
    if (!hasStarted) return;
    const [first, second] = this.#sources.filter(({ batchID }) => batchID);
    const listLink = this.settings.isSchedule() ? '#/schedules' : '#/batches';
    const link = first && !second ? getBatchLink(first.batchID) : listLink;
    if (this.#viewSignal.aborted) showToast(['Started ', h('a', { href: link }, second ? 'all files' : first?.name)]);
    else if (this.isClosed()) await navigateTo(link);
  }

  #confirmDiscard() {
    if (this.#pendingLabel) return;
    const content = h('p', '', 'Its uploads, template and settings are deleted. Its pilots stay under Batches.');
    confirmAction({ title: 'Discard this draft?', verb: 'Discard', style: 'danger', content }, async () => {
      this.#isDiscarded = true;
      for (const source of this.#sources) source.discard();
      this.#save();
      reloadView();
    });
  }
}
