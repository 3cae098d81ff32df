// @ts-check
/** @import { Batch } from '../core/types.js' */
import { h } from '../core/dom.js';
import { formatCount, formatDuration, formatMoney } from '../core/format.js';
import { drawStat } from './layout.js';

/** @param {number} share */
const formatShare = (share) => `${(100 * share).toFixed(share > 0 ? 1 : 0)}%`;

/**
 * Draws what a completed pilot projects for its whole input.
 * @param {Batch} batch
 */
export function drawProjection({ pilot }) {
  if (!pilot?.projection) return null;
  const { cost_usd: cost, duration_seconds: seconds, failed_share, truncated_share } = pilot.projection;
  return h(
    'dl',
    'stats projection',
    drawStat(
      'Projected cost',
      cost === null ? 'Unknown' : formatMoney(cost),
      cost === null ? 'a model has no price' : `for all ${formatCount(pilot.total_rows)} requests`,
    ),
    drawStat('Projected time', formatDuration(seconds), 'at the pilot’s rate'),
    drawStat('Failed', formatShare(failed_share)),
    drawStat('Truncated', formatShare(truncated_share)),
  );
}
