// @ts-check
/** @import { Batch } from '../../core/types.js' */
import { formatCounts } from '../../core/batch.js';
import { formatCompact, formatCount, formatMoney } from '../../core/format.js';
import { drawFacts } from '../../components/layout.js';

/** @param {Batch} batch */
export function drawModelCounts(batch) {
  if (batch.cron || batch.by_model.length < 2) return null;
  return drawFacts(
    batch.by_model.map(({ model, request_counts: counts, incomplete_counts, usage, cost_usd }) => [
      model,
      [
        `${formatCount(counts.completed)} of ${formatCount(counts.total)} succeeded`,
        ...formatCounts(incomplete_counts),
        `${formatCompact(usage.total_tokens)} tokens`,
        formatMoney(cost_usd),
      ].join(', '),
    ]),
  );
}
