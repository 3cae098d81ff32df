// @ts-check
/** @import { Batch } from '../../core/types.js' */
import { h } from '../../core/dom.js';
import { formatMoney, formatPlural } from '../../core/format.js';

/**
 * Draws each way in which a batch saved calls or money, or nothing if it saved none.
 * @param {Batch} batch
 */
export function drawSavings({ savings }) {
  const stats = [
    drawSaving('deduplication', savings.duplicate_rows, 'call', savings.duplicate_usd),
    drawSaving('reuse', savings.reused_rows, 'call', savings.reused_usd),
    drawSaving('packing', savings.packed_rows, 'call', 0),
    drawSaving('the prompt cache', savings.cached_tokens, 'token', savings.cache_usd),
  ];
  return stats.some(Boolean) && h('dl', 'savings', ...stats);
}

/**
 * @param {string} cause
 * @param {number} count
 * @param {string} noun
 * @param {number} usd
 */
function drawSaving(cause, count, noun, usd) {
  const amount = usd === 0 ? '' : `, ${usd < 0 ? 'a loss of ' : ''}${formatMoney(Math.abs(usd))}`;
  const value = h('dd', usd < 0 ? 'warn-text' : '', formatPlural(count, noun) + amount);
  return (count > 0 || usd !== 0) && h('div', '', h('dt', '', `Saved by ${cause}`), value);
}
