// @ts-check
// Action buttons and dialogs.
/** @import { Child } from '../core/dom.js' */
import { APIError, getErrorMessage } from '../core/api.js';
import { h } from '../core/dom.js';
import { showToast } from '../core/toasts.js';

/** @param {unknown} error */
const describeFailure = (error) =>
  getErrorMessage(error) +
  (error instanceof APIError && error.isOutcomeUnknown ? ' The action may or may not have taken effect.' : '');

/**
 * Reports the second click of a double click. The first may have finished its action, or put another button under the
 * pointer.
 * @param {Event} event
 */
const isRepeatedClick = (event) => event instanceof UIEvent && event.detail > 1;

/**
 * Runs callback unless control is busy with an earlier call, and shows its error in a toast.
 * @param {Element} control
 * @param {() => unknown} callback
 */
export async function runAction(control, callback) {
  if (control.ariaBusy) return;
  control.ariaBusy = 'true';
  try {
    await callback();
  } catch (error) {
    showToast([describeFailure(error)]);
  }
  control.ariaBusy = null;
}

/**
 * @param {string} text
 * @param {() => unknown} callback
 * @param {string} [style]
 */
export function drawActionButton(text, callback, style = '') {
  const onclick = (/** @type {Event} */ event) => {
    if (!isRepeatedClick(event)) runAction(/** @type {Element} */ (event.currentTarget), callback);
  };
  return h('button', { type: 'button', class: `button ${style}`, onclick }, text);
}

/**
 * Opens a modal dialog, which is removed when it is closed or the view changes.
 * @param {string} title
 * @param {string} style
 * @param {...Child} content
 */
export function openDialog(title, style, ...content) {
  /** @type {HTMLDialogElement} */
  const dialog = h(
    'dialog',
    { class: style, 'aria-label': title, closedby: 'any', onclose: () => dialog.remove() },
    h(
      'header',
      '',
      h('h2', '', title),
      h('button', { class: 'button quiet', 'aria-label': 'Close', onclick: () => dialog.close() }, '✕'),
    ),
    ...content,
  );
  document.querySelector('main')?.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * Opens a confirmation dialog that runs callback. If callback fails, the dialog stays open and shows the error.
 * @param {{ title: string, verb: string, style: string, content: Child }} question
 * @param {() => Promise<unknown>} callback
 */
export function confirmAction({ title, verb, style, content }, callback) {
  const errorText = h('p', { class: 'bad-text', role: 'alert' });
  const confirmButton = h('button', { class: `button ${style}`, onclick: (event) => !isRepeatedClick(event) }, verb);
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    runAction(confirmButton, () =>
      callback().then(
        () => dialog.close(),
        (error) => {
          if (!dialog.isConnected) throw error;
          errorText.replaceChildren(describeFailure(error));
        },
      ),
    );
  };
  const dialog = openDialog(
    title,
    'question',
    h(
      'form',
      { class: 'stack', onsubmit },
      content,
      errorText,
      h(
        'footer',
        'buttons',
        drawActionButton('Go back', () => dialog.close()),
        confirmButton,
      ),
    ),
  );
}
