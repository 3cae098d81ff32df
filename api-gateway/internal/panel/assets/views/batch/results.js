// @ts-check
/** @import { Query } from '../../core/api.js' */
/** @import { Batch, Layout, RetryNode, ViewContext } from '../../core/types.js' */
/** @import { Tab } from './batch.js' */
/** @import { Listing } from './row-pages.js' */
import { getJSON } from '../../core/api.js';
import { getEndTime } from '../../core/batch.js';
import { h } from '../../core/dom.js';
import { replaceQuery } from '../../components/filters.js';
import { drawEmptyState } from '../../components/layout.js';
import { createDistributions } from './distributions.js';
import { createDownloads } from './downloads.js';
import { countOutcomes, createResultFilters } from './result-filters.js';
import { RowPages } from './row-pages.js';
import { drawComparisonTable, drawRowTable } from './row-tables.js';

const positionName = 'page';
const filterNames = ['outcome', 'model', 'search', 'field', 'value'];

/** @param {ViewContext} context @returns {Tab} */
export function createResultsTab(context) {
  const element = h('div', 'stack');
  /** @type {Tab['show'] | undefined} */
  let showResults;
  return {
    element,
    async show(batch, retryTree) {
      // A batch that waits for its input has no rows, and so no layout yet.
      if (batch.request_counts.total === 0) return element.replaceChildren(h('div', 'card', drawNoResults(batch)));
      if (!showResults) {
        /** @type {Layout} */
        const layout = await getJSON(`panel/batches/${context.id}/layout`, {}, context.signal);
        showResults = mountResults(element, context, batch, layout);
      }
      await showResults(batch, retryTree);
    },
  };
}

/** @param {Batch} batch */
const drawNoResults = (batch) =>
  getEndTime(batch)
    ? drawEmptyState('No results', '')
    : drawEmptyState('No results yet', 'Each row appears as soon as it has finished.');

/**
 * @param {ViewContext} context
 * @param {Layout} layout
 * @returns {Listing}
 */
function buildListing({ id, query }, layout) {
  const filter = Object.fromEntries(filterNames.map((name) => [name, query.get(name)]));
  const { outcome, model, search, field } = filter;
  const sampleCount = query.get('view') === 'models' ? layout.compared_samples : 0;
  const { models } = layout;
  const tableContext = { batchID: id, search: search ?? '' };
  const fieldNames = layout.fields.map(({ name }) => name);
  return {
    positionName,
    filter: { ...filter, samples: sampleCount },
    size: sampleCount ? 10 : 20,
    groupSize: sampleCount * models.length || 1,
    countMatches: (batch) =>
      outcome && !search && !field ? (countOutcomes(batch, model ?? null)[outcome] ?? null) : null,
    drawGroups: (groups) =>
      sampleCount
        ? drawComparisonTable(tableContext, groups, models)
        : drawRowTable(tableContext, groups.flat(), 'Answer', fieldNames),
    drawEmpty(batch, isFirstPage) {
      const scope = isFirstPage ? '' : ' from here on';
      if (Object.values(filter).some(Boolean)) return drawEmptyState(`No finished row${scope} matches`, '');
      return isFirstPage ? drawNoResults(batch) : drawEmptyState(`No finished rows${scope}`, '');
    },
  };
}

/**
 * Fills element, and returns the function that updates it.
 * @param {HTMLElement} element
 * @param {ViewContext} context
 * @param {Batch} initialBatch
 * @param {Layout} layout
 */
function mountResults(element, context, initialBatch, layout) {
  const pages = new RowPages(context, buildListing(context, layout), initialBatch);
  const changeFilter = (/** @type {Query} */ change) => {
    replaceQuery(context, { ...change, [positionName]: null });
    filters.show(pages.batch);
    distributions.show(pages.batch);
    return pages.open(buildListing(context, layout));
  };
  const filters = createResultFilters(context, layout, changeFilter);
  const distributions = createDistributions(context, layout, changeFilter);
  const downloads = createDownloads();
  const rowInput = h('input', {
    name: 'row',
    type: 'number',
    min: 1,
    max: initialBatch.request_counts.total,
    placeholder: 'Go to row',
    'aria-label': 'Go to row',
    enterkeyhint: 'go',
  });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    pages.goTo(rowInput.valueAsNumber || 1);
  };
  element.replaceChildren(
    downloads.element,
    distributions.element,
    h(
      'div',
      'card',
      h(
        'div',
        'result-filters',
        h('div', 'buttons', filters.searchBox, filters.modelSelect, h('form', { onsubmit }, rowInput)),
        h('div', 'buttons', filters.outcomeChips, filters.viewChips),
      ),
      pages.element,
    ),
  );
  return (/** @type {Batch} */ batch, /** @type {RetryNode[]} */ retryTree) => {
    downloads.show(batch, retryTree);
    distributions.show(batch);
    filters.show(batch);
    return pages.show(batch);
  };
}
