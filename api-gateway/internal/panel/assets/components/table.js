// @ts-check
/** @import { Child } from '../core/dom.js' */
import { h } from '../core/dom.js';

/**
 * A column's style is the class of its cells. On a narrow screen each row is displayed as a card, in which a "lead" or
 * "wide" cell has the full width. A cell whose span is 0 is left out.
 * @template T
 * @typedef {[name: string, style: string, cell: (item: T) => Child | Child[], getSpan?: (item: T) => number]} Column
 */

/**
 * @template T
 * @param {(Column<T> | false)[]} optionalColumns
 * @param {T[]} items
 * @param {(item: T) => string | number} getKey
 */
export function drawTable(optionalColumns, items, getKey) {
  const columns = optionalColumns.filter((column) => column !== false);
  const drawRow = (/** @type {T} */ item) =>
    h(
      'tr',
      { 'data-key': getKey(item), onclick: clickRowLink },
      ...columns.map(([name, style, cell, getSpan]) => {
        const span = getSpan?.(item) ?? 1;
        return (
          span > 0 && h('td', { class: style, 'data-name': name, colspan: span > 1 && span }, ...[cell(item)].flat())
        );
      }),
    );
  return h(
    'table',
    '',
    h('thead', '', h('tr', '', ...columns.map(([name, style]) => h('th', { class: style, scope: 'col' }, name)))),
    h('tbody', '', ...items.map(drawRow)),
  );
}

/**
 * Forwards a click on a row to its .row-link, unless it hit a control or selected text.
 * @param {Event} event
 */
function clickRowLink({ target }) {
  if (!(target instanceof Element) || target.closest('a, button, summary') || String(getSelection())) return;
  const link = target.closest('tr')?.querySelector('.row-link');
  if (link instanceof HTMLElement) link.click();
}

/**
 * Draws the second line of a cell.
 * @param {...Child} content
 */
export const drawSubtext = (...content) => h('div', 'sub', ...content);
