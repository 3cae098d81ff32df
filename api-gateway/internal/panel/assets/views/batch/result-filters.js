// @ts-check
/** @import { Query } from '../../core/api.js' */
/** @import { Batch, Layout, ViewContext } from '../../core/types.js' */
import { countDeadLetters } from '../../core/batch.js';
import { h, patchChildren } from '../../core/dom.js';
import { formatCount, formatLabel } from '../../core/format.js';
import { drawSelect } from '../../components/layout.js';
import { createSearchBox } from '../../components/search-box.js';

/**
 * Returns the number of rows of each outcome, or null where the batch object does not have it for model.
 * @param {Batch} batch
 * @param {string | null} model
 * @returns {Record<string, number | null>}
 */
export function countOutcomes(batch, model) {
  const failures = { failed: countDeadLetters(batch), skipped: batch.skipped_count, not_run: batch.not_run_count };
  const counts = { ...countSuccesses(batch), ...failures };
  if (!model) return counts;
  const totals = batch.by_model.find((entry) => entry.model === model);
  const unknown = Object.fromEntries(Object.entries(counts).map(([outcome, rows]) => [outcome, rows > 0 ? null : 0]));
  if (!totals) return unknown;
  // A model's counts have only the sum of the failures.
  const soleFailure = Object.entries(failures).find(([, rows]) => rows === batch.request_counts.failed)?.[0];
  return { ...unknown, ...countSuccesses(totals), ...(soleFailure && { [soleFailure]: totals.request_counts.failed }) };
}

/** @param {Pick<Batch, 'request_counts' | 'incomplete_counts'>} totals */
const countSuccesses = ({ request_counts: counts, incomplete_counts: incomplete }) => ({
  complete: Object.values(incomplete).reduce((rest, rows) => rest - rows, counts.completed),
  ...incomplete,
});

/**
 * @param {string} text
 * @param {boolean} isPressed
 * @param {() => unknown} onclick
 * @param {number | null} [count]
 */
const drawChip = (text, isPressed, onclick, count = null) =>
  h(
    'button',
    { class: 'chip', 'data-key': text, 'aria-pressed': String(isPressed), onclick },
    text,
    count !== null && h('span', 'muted', ` ${formatCount(count)}`),
  );

/**
 * Creates the controls that select results. Their selection is in the URL's query.
 * @param {ViewContext} context
 * @param {Layout} layout
 * @param {(change: Query) => unknown} changeFilter
 */
export function createResultFilters({ query }, layout, changeFilter) {
  const searchBox = createSearchBox('Search prompts and answers', query.get('search') ?? '', (search) =>
    changeFilter({ search }),
  );
  /** @type {[string, string][]} */
  const models = layout.models.map((model) => [model, model]);
  const modelSelect = drawSelect('model_filter', [['', 'All models'], ...models]);
  modelSelect.ariaLabel = 'Model';
  modelSelect.hidden = models.length < 2;
  modelSelect.onchange = () => changeFilter({ model: modelSelect.value });
  const viewChips = h('div', { class: 'chips', role: 'group', 'aria-label': 'View', hidden: !layout.compared_samples });
  const outcomeChips = h('div', { class: 'chips', role: 'group', 'aria-label': 'Outcome' });

  /** @param {Batch} batch */
  function show(batch) {
    modelSelect.value = query.get('model') ?? '';
    const isComparing = query.get('view') === 'models';
    patchChildren(
      viewChips,
      drawChip('List', !isComparing, () => changeFilter({ view: null })),
      drawChip('Side by side', isComparing, () => changeFilter({ view: 'models' })),
    );
    const selected = query.get('outcome');
    const counts = Object.entries(countOutcomes(batch, query.get('model')));
    const field = query.get('field');
    patchChildren(
      outcomeChips,
      drawChip('All', !selected, () => changeFilter({ outcome: null })),
      ...counts
        .filter(([outcome, rows]) => rows !== 0 || outcome === selected)
        .map(([outcome, rows]) =>
          drawChip(formatLabel(outcome), outcome === selected, () => changeFilter({ outcome }), rows),
        ),
      field &&
        drawChip(`${field}: ${query.get('value') ?? ''} ✕`, true, () => changeFilter({ field: null, value: null })),
    );
  }
  return { searchBox, modelSelect, viewChips, outcomeChips, show };
}
