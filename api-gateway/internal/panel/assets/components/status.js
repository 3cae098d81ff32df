// @ts-check
/** @import { Batch } from '../core/types.js' */
import { countDeadLetters } from '../core/batch.js';
import { h, svg } from '../core/dom.js';
import { formatLabel, formatPercent } from '../core/format.js';

/** @typedef {'good' | 'busy' | 'warn' | 'bad' | 'plain'} Tone */

/** @param {Tone} tone @param {string} text */
export const drawBadge = (tone, text) => h('span', `badge ${tone}`, text);

/** @type {Record<string, Tone>} */
const tonesByStatus = { completed: 'good', failed: 'bad', expired: 'warn', finalizing: 'busy', scheduled: 'busy' };

/** @param {Batch} batch */
export function drawStatusBadge(batch) {
  if (batch.waiting) return drawWaitBadge(batch.waiting.reason);
  if (batch.status === 'in_progress') return drawBadge('busy', 'Running');
  // A batch in which no row succeeded also has the status completed, but must not look successful.
  if (batch.status === 'completed' && batch.request_counts.completed === 0) {
    return countDeadLetters(batch) > 0 ? drawBadge('bad', 'All rows failed') : drawBadge('warn', 'All rows skipped');
  }
  return drawBadge(tonesByStatus[batch.status] ?? 'plain', formatLabel(batch.status));
}

/** @type {Record<string, string>} */
const labelsByWaitReason = {
  budget: 'Held by budget',
  upstream_auth: 'Key rejected',
  upstream_billing: 'Out of credit',
  input: 'Waiting for input',
  provider: 'At provider',
  reuse: 'Reusing results',
};

/** @param {string} reason */
export const getWaitLabel = (reason) => labelsByWaitReason[reason] ?? formatLabel(reason);

/** @param {string} reason */
export const getWaitTone = (reason) =>
  ['paused', 'queued', 'provider', 'inactive_hours', 'reuse', 'input'].includes(reason) ? 'plain' : 'warn';

/** @param {string} reason */
export const drawWaitBadge = (reason) => drawBadge(getWaitTone(reason), getWaitLabel(reason));

/**
 * Draws parts as a stacked bar whose full width represents whole.
 * @param {string} name
 * @param {number} whole
 * @param {...[Tone, number]} parts
 */
export function drawMeter(name, whole, ...parts) {
  const filled = parts.reduce((sum, [, size]) => sum + size, 0);
  // A part has a minimum width, so that one failure in a million rows is visible.
  const widths = parts.map(([, size]) => (size > 0 ? Math.min(Math.max((100 * size) / whole, 0.6), 100) : 0));
  let x = 0;
  const bars = parts.map(([tone], index) => {
    const width = widths[index] ?? 0;
    const bar = svg('rect', { class: tone, x: `${Math.min(x, 100 - width)}%`, width: `${width}%`, height: '100%' });
    x += width;
    return bar;
  });
  return svg('svg', { class: 'meter', role: 'img', 'aria-label': `${name}: ${formatPercent(filled, whole)}` }, ...bars);
}

/** @param {Batch} batch */
export function drawProgress(batch) {
  const { total, completed } = batch.request_counts;
  const incomplete = Object.values(batch.incomplete_counts).reduce((sum, rows) => sum + rows, 0);
  return drawMeter(
    'Progress',
    total,
    [batch.status === 'in_progress' ? 'busy' : 'good', completed - incomplete],
    ['warn', incomplete],
    ['plain', batch.skipped_count],
    ['bad', countDeadLetters(batch)],
  );
}
