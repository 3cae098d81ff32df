// @ts-check
/** @import { Query } from '../../core/api.js' */
/** @import { Batch, Layout, ModelDistribution, SchemaField, ViewContext } from '../../core/types.js' */
import { getErrorMessage, getJSON } from '../../core/api.js';
import { h, patchChildren } from '../../core/dom.js';
import { formatCount } from '../../core/format.js';
import { drawMeter } from '../../components/status.js';
import { drawStatusLine } from './scan-status.js';

/**
 * @typedef {{ parts: ModelDistribution[], cursor: number | null, completedCount: number, requestCount: number,
 *   error?: unknown }} Tally
 */

// Counting stops after this many requests until the user continues it, and only a shorter count is repeated unasked.
const maxUnaskedRequests = 10;
const maxModelColumns = 4;

/** @param {number[]} values */
const sum = (values) => values.reduce((total, value) => total + value, 0);

/**
 * Creates the charts of the enum and boolean fields. A click on a value filters the results by it.
 * @param {ViewContext} context
 * @param {Layout} layout
 * @param {(change: Query) => unknown} changeFilter
 */
export function createDistributions({ id, query, signal }, { fields, models: allModels }, changeFilter) {
  const element = h('section', { class: 'card', 'aria-label': 'Values of the fields', hidden: true });
  /** @type {Tally | undefined} */
  let shown;
  /** @type {Batch} */
  let batch;
  let isCounting = false;
  let requestLimit = 0;

  /** @param {Tally} tally @param {number} maxRequests */
  async function count(tally, maxRequests) {
    isCounting = true;
    requestLimit = maxRequests;
    tally.error = undefined;
    try {
      for (; tally.cursor !== null && tally.requestCount < requestLimit; tally.requestCount++) {
        if (tally === shown) draw();
        /** @type {{ data: ModelDistribution[], next: number | null }} */
        const page = await getJSON(`panel/batches/${id}/values`, { from: tally.cursor }, signal);
        tally.parts.push(...page.data);
        tally.cursor = page.next;
      }
    } catch (error) {
      tally.error = error;
    }
    isCounting = false;
    shown = tally;
    draw();
  }

  /** @param {Tally} tally */
  function drawStatus(tally) {
    if (tally.cursor === null) return null;
    const progress = `${formatCount(tally.cursor - 1)} of ${formatCount(batch.request_counts.total)} rows`;
    if (isCounting) return drawStatusLine(`Counting… ${progress}`, 'Stop', () => (requestLimit = 0));
    const cause = tally.error ? `${getErrorMessage(tally.error)} ` : '';
    return drawStatusLine(`${cause}These counts cover only the first ${progress}.`, 'Count all', () =>
      count(tally, Infinity),
    );
  }

  function draw() {
    if (!shown) return;
    const { parts } = shown;
    const selectedModel = query.get('model');
    const models = selectedModel ? [selectedModel] : allModels;
    const series =
      models.length > maxModelColumns
        ? [{ name: '', parts }]
        : models.map((name) => ({ name, parts: parts.filter(({ model }) => model === name) }));
    const isOutdated = shown.completedCount !== batch.request_counts.completed && isCostly();
    element.hidden = parts.length === 0 && shown.cursor === null;
    patchChildren(
      element,
      drawStatus(shown) ??
        (isOutdated &&
          drawStatusLine('More rows have finished since this count.', 'Count again', () => recount(Infinity))),
      h(
        'div',
        series.length > 1 ? 'distributions by-model' : 'distributions',
        ...fields.map((field, index) => field.values.length > 0 && drawField(field, index, series)),
      ),
    );
  }

  /**
   * @param {SchemaField} field
   * @param {number} fieldIndex
   * @param {{ name: string, parts: ModelDistribution[] }[]} series
   */
  function drawField(field, fieldIndex, series) {
    const drawValue = (/** @type {string} */ value, /** @type {number} */ valueIndex) => {
      const isPressed = query.get('field') === field.name && (query.get('value') ?? '') === value;
      const onclick = () => changeFilter(isPressed ? { field: null, value: null } : { field: field.name, value });
      const shares = series.map(({ name, parts }) => {
        const total = sum(parts.map((part) => part.response_count));
        const matchCount = sum(parts.map((part) => part.counts[fieldIndex]?.[valueIndex] ?? 0));
        return h(
          'span',
          'share',
          drawMeter(name, total, ['busy', matchCount]),
          h('span', '', formatCount(matchCount)),
          h('span', 'muted', `${Math.round((100 * matchCount) / (total || 1))}%`),
        );
      });
      return h('button', { 'aria-pressed': String(isPressed), onclick }, h('span', 'clip', value || '""'), ...shares);
    };
    return h(
      'div',
      { class: 'distribution', role: 'group', 'aria-label': field.name },
      h(
        'header',
        '',
        h('strong', 'clip', field.name),
        ...series.map(({ name }) => h('span', 'clip muted', allModels.length > 1 && name)),
      ),
      h('div', 'values', ...field.values.map(drawValue)),
    );
  }

  const isCostly = () => !shown || shown.requestCount >= maxUnaskedRequests;

  /** @param {number} maxRequests */
  function recount(maxRequests) {
    if (isCounting) return;
    const tally = { parts: [], cursor: 1, requestCount: 0, completedCount: batch.request_counts.completed };
    if (isCostly()) shown = tally;
    count(tally, maxRequests);
  }

  /** @param {Batch} latest */
  function show(latest) {
    batch = latest;
    const { completed } = batch.request_counts;
    if (completed === 0 || fields.every(({ values }) => values.length === 0)) return;
    if (!shown || (shown.completedCount !== completed && !isCostly())) recount(maxUnaskedRequests);
    draw();
  }
  return { element, show };
}
