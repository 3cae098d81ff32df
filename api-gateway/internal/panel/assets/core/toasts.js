// @ts-check
/** @import { Child } from './dom.js' */
import { h } from './dom.js';

/** Holds the messages that outlive a view. */
export const toasts = h('div', { class: 'toasts', role: 'alert' });

/**
 * Shows a message, in place of an identical one, and returns its element.
 * @param {Child[]} content
 * @param {{ isPersistent?: boolean }} [options] a persistent toast stays until it is dismissed or removed
 */
export function showToast(content, { isPersistent } = {}) {
  /** @type {HTMLElement} */
  const toast = h(
    'p',
    '',
    h('span', '', ...content),
    h('button', { 'aria-label': 'Dismiss', onclick: () => toast.remove() }, '✕'),
  );
  [...toasts.children].find((other) => other.textContent === toast.textContent)?.remove();
  toasts.append(toast);
  if (!isPersistent) setTimeout(() => toast.remove(), 10_000);
  return toast;
}
