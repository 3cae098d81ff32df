// @ts-check
/** @import { Batch } from '../../core/types.js' */
/** @import { Tab } from './batch.js' */
import { getEndTime, getModelLabel, getBatchLink } from '../../core/batch.js';
import { h, patchChildren } from '../../core/dom.js';
import { formatCount, formatDateTime } from '../../core/format.js';
import { drawFacts } from '../../components/layout.js';

/** @returns {Tab} */
export function createDetailsTab() {
  const element = h('div', 'card padded');
  return { element, show: (batch) => patchChildren(element, drawDetails(batch)) };
}

/** @param {Batch} batch */
function drawDetails(batch) {
  const drawLink = (/** @type {string | null} */ id) => id && h('a', { href: getBatchLink(id) }, id);
  const formatTime = (/** @type {number | null} */ unixSeconds) => unixSeconds !== null && formatDateTime(unixSeconds);
  return drawFacts([
    ['Id', h('code', '', batch.id)],
    ['Input batch', drawLink(batch.input_batch_id)],
    ['Retry of', drawLink(batch.retry_of)],
    ['Run of', drawLink(batch.template_id)],
    ['Workspace', batch.workspace],
    ['Key', batch.key_name],
    ['Model', getModelLabel(batch)],
    ['Endpoint', h('code', '', batch.endpoint)],
    ['Mode', batch.execution_mode],
    [
      'At the provider',
      batch.provider_batches.length > 0 &&
        h(
          'pre',
          '',
          batch.provider_batches.map((part) => `${part.id}: ${formatCount(part.rows)} rows, ${part.status}`).join('\n'),
        ),
    ],
    ['Fallback', batch.fallback ? 'Allowed' : 'Off'],
    ['Dedupe', batch.dedupe !== 'auto' && batch.dedupe],
    ['Reuses', [...batch.reuse_batch_ids, ...(batch.reuse_previous_run ? ['The previous run'] : [])].join(', ')],
    [
      'Tokens',
      !batch.cron && `${formatCount(batch.usage.input_tokens)} in, ${formatCount(batch.usage.output_tokens)} out`,
    ],
    ['Created', formatTime(batch.created_at)],
    ['Deadline', formatTime(batch.expires_at)],
    ['Ended', formatTime(getEndTime(batch))],
    ['Webhook', batch.webhook_url],
    ['Metadata', batch.metadata && h('pre', '', JSON.stringify(batch.metadata, null, 2))],
  ]);
}
