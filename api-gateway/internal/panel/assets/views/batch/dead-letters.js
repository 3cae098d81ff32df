// @ts-check
/** @import { Batch, ErrorCount, ViewContext } from '../../core/types.js' */
/** @import { Tab } from './batch.js' */
/** @import { Listing } from './row-pages.js' */
import { countDeadLetters, getEndTime, isNotRunCode } from '../../core/batch.js';
import { h, patchChildren } from '../../core/dom.js';
import { formatCount, formatPlural } from '../../core/format.js';
import { replaceQuery } from '../../components/filters.js';
import { drawDownloadLink, drawEmptyState } from '../../components/layout.js';
import { RowPages } from './row-pages.js';
import { drawRowTable } from './row-tables.js';

const positionName = 'failed_page';
// With no message, this code selects the errors that the summary does not list.
const otherCode = 'other';

/**
 * Returns the most frequent errors, and then one entry for all others, so that the counts add up.
 * @param {Batch} batch
 * @returns {ErrorCount[]}
 */
function listErrors(batch) {
  const listed = batch.error_summary.filter(({ code }) => !isNotRunCode(code) && code !== otherCode);
  const count = listed.reduce((rest, error) => rest - error.count, countDeadLetters(batch));
  return count > 0 ? [...listed, { code: otherCode, message: '', count }] : listed;
}

/**
 * Lists the most frequent errors, and the rows of the selected error or of all errors.
 * @param {ViewContext} context
 * @returns {Tab}
 */
export function createDeadLettersTab(context) {
  const { profile, id, query } = context;
  const errors = h('div', 'card');
  const rows = h('div', 'card');
  /** @type {RowPages | undefined} */
  let pages;
  const isSelected = (/** @type {ErrorCount} */ { code, message }) =>
    code === query.get('code') && message === (query.get('message') ?? '');
  /** @returns {Listing} */
  const buildListing = () => ({
    positionName,
    filter: { outcome: 'failed', code: query.get('code'), message: query.get('message') },
    size: 10,
    groupSize: 1,
    countMatches: (batch) => listErrors(batch).find(isSelected)?.count ?? countDeadLetters(batch),
    drawGroups: (groups) => drawRowTable({ batchID: id, search: '' }, groups.flat(), 'Error', []),
    drawEmpty: () => drawEmptyState('No rows to list', 'Choose the error again to list every dead letter.'),
  });

  /** @param {Batch} batch */
  function drawErrors(batch) {
    const selectError = (/** @type {ErrorCount} */ error) => {
      const { code, message } = isSelected(error) ? { code: null, message: null } : error;
      replaceQuery(context, { code, message, [positionName]: null });
      drawErrors(batch);
      pages?.open(buildListing());
    };
    const drawError = (/** @type {ErrorCount} */ error) =>
      h(
        'button',
        {
          class: 'error-kind',
          'data-key': error.code + error.message,
          'aria-pressed': String(isSelected(error)),
          disabled: profile.admin,
          onclick: () => selectError(error),
        },
        h('strong', '', formatCount(error.count)),
        error.code === otherCode
          ? h('span', 'muted', 'Errors of other kinds')
          : h('span', '', h('code', 'tag bad', error.code), error.message),
      );
    const hint = profile.admin ? 'An admin key sees only the codes.' : 'Choose an error to see its rows.';
    patchChildren(
      errors,
      h(
        'div',
        'toolbar',
        h('span', 'muted', `${formatPlural(countDeadLetters(batch), 'row')} failed for good. ${hint}`),
        !profile.admin && drawDownloadLink('Download JSONL', `v1/batches/${id}/dead-letters`),
      ),
      ...listErrors(batch).map(drawError),
    );
  }

  /** @param {Batch} batch */
  async function show(batch) {
    rows.hidden = countDeadLetters(batch) === 0 || profile.admin;
    if (countDeadLetters(batch) === 0) {
      const text = getEndTime(batch) ? 'No row failed.' : 'A row that fails for good appears here, with its error.';
      return patchChildren(errors, drawEmptyState('No dead letters', text));
    }
    drawErrors(batch);
    if (rows.hidden) return;
    if (!pages) {
      pages = new RowPages(context, buildListing(), batch);
      rows.append(pages.element);
    }
    await pages.show(batch);
  }
  return { element: h('div', 'stack', errors, rows), show };
}
