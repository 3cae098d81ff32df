// @ts-check
/** @import { Scan } from './row-pages.js' */
import { getErrorMessage } from '../../core/api.js';
import { h } from '../../core/dom.js';
import { formatPercent } from '../../core/format.js';
import { drawEmptyState } from '../../components/layout.js';

/** @param {string} text @param {string} verb @param {() => unknown} onclick */
export const drawStatusLine = (text, verb, onclick) =>
  h(
    'div',
    { class: 'scan-status', role: 'status', 'data-key': 'status' },
    h('span', '', text),
    h('button', { class: 'button', onclick }, verb),
  );

/**
 * Says why a page may lack rows, or returns false if it lacks none.
 * @param {Scan} scan
 * @param {number} endRow follows the batch's last row
 * @param {{ stop: () => void, resume: () => void, restart: (() => unknown) | false }} actions
 */
export function drawScanStatus(scan, endRow, { stop, resume, restart }) {
  const rowCount = scan.direction === 'from' ? endRow - scan.origin : scan.origin - 1;
  const progress = `${formatPercent(Math.abs((scan.cursor ?? 0) - scan.origin), rowCount)} of the rows`;
  switch (scan.state) {
    case 'running':
      return drawStatusLine(scan.requestCount > 0 ? `Searching… ${progress}` : 'Loading…', 'Stop', stop);
    case 'stopped':
      return drawStatusLine(`Stopped after ${progress}. There may be more matches.`, 'Continue', resume);
    case 'failed':
      return drawEmptyState(
        'The rows did not load',
        getErrorMessage(scan.error),
        h('button', { class: 'button', onclick: resume }, 'Try again'),
      );
    default:
      return restart && drawStatusLine('More rows have finished since this search.', 'Search again', restart);
  }
}
