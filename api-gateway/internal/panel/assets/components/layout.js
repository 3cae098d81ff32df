// @ts-check
/** @import { Child } from '../core/dom.js' */
import { h } from '../core/dom.js';
import { formatDateTime, formatRelativeTime } from '../core/format.js';

/** @param {string} title @param {...Child} controls */
export const drawHeading = (title, ...controls) =>
  h('div', 'heading', h('h1', '', title), h('div', 'buttons', ...controls));

/**
 * @param {string} title
 * @param {string} text
 * @param {...Child} more
 */
export const drawEmptyState = (title, text, ...more) =>
  h('div', 'empty', h('h2', '', title), text && h('p', '', text), ...more);

/**
 * @param {'warn' | 'bad' | 'plain'} tone
 * @param {string} title
 * @param {...Child} content
 */
export const drawNotice = (tone, title, ...content) => h('div', `notice ${tone}`, h('strong', '', title), ...content);

/**
 * @param {string} name
 * @param {Child} value
 * @param {Child} [note]
 */
export const drawStat = (name, value, note) =>
  h('div', 'stat', h('dt', '', name), h('dd', 'value', value), h('dd', 'note', note));

/**
 * Draws a definition list of the pairs that have a value.
 * @param {[string, Child][]} pairs
 */
export function drawFacts(pairs) {
  return h(
    'dl',
    'facts',
    ...pairs.map(([name, value]) => value && h('div', '', h('dt', '', name), h('dd', '', value))),
  );
}

/** @param {number} unixSeconds */
export const drawTime = (unixSeconds) =>
  h('time', { title: formatDateTime(unixSeconds) }, formatRelativeTime(unixSeconds));

/**
 * @param {string} name
 * @param {HTMLElement} control
 * @param {Child} [hint]
 */
export function drawField(name, control, hint) {
  return h('label', 'field', h('span', 'name', name), control, hint && h('span', 'hint', hint));
}

/**
 * @param {string} name
 * @param {[value: string, text: string][]} choices
 * @param {string} [selected]
 */
export function drawSelect(name, choices, selected) {
  return h(
    'select',
    { name },
    ...choices.map(([value, text]) => h('option', { value, selected: value === selected }, text)),
  );
}

/**
 * @param {(() => unknown) | false} previous
 * @param {(() => unknown) | false} next
 * @param {Child} [note]
 */
export function drawPager(previous, next, note) {
  const drawButton = (/** @type {string} */ text, /** @type {(() => unknown) | false} */ onclick) =>
    h('button', { class: 'button', disabled: !onclick, onclick: onclick }, text);
  return (
    (previous || next) &&
    h('div', 'pager', h('span', 'muted', note), drawButton('Previous', previous), drawButton('Next', next))
  );
}

/** @param {string} text @param {string} href */
export const drawDownloadLink = (text, href) => h('a', { class: 'button', href, download: true }, text);

/**
 * @param {string} name
 * @param {string} text
 * @param {boolean} checked
 */
export function createCheckbox(name, text, checked) {
  const input = h('input', { name, type: 'checkbox', checked });
  return { input, element: h('label', 'check', input, text) };
}
