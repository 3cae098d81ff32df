// @ts-check
/** @import { Query } from '../core/api.js' */
/** @import { Batch, List, Profile, ViewContext } from '../core/types.js' */
import { getJSON } from '../core/api.js';
import {
  countDeadLetters,
  getEndTime,
  formatCounts,
  getModelLabel,
  getBatchName,
  getBatchLink,
  countProcessed,
  getRunSeconds,
} from '../core/batch.js';
import { h, patchChildren } from '../core/dom.js';
import { formatCount, formatDuration, formatMoney, formatPlural, formatRate } from '../core/format.js';
import { startPolling } from '../core/polling.js';
import { recordSample, estimateProgress } from '../core/throughput.js';
import { buildViewLink } from './filters.js';
import { drawPager, drawTime } from './layout.js';
import { drawProgress, drawStatusBadge } from './status.js';
import { drawSubtext, drawTable } from './table.js';

/**
 * Returns a polled page of the batches that match filter. The cursor is stored in the URL.
 * @param {ViewContext} context
 * @param {Query} filter
 * @param {(batches: Batch[], profile: Profile) => HTMLElement} draw
 * @param {() => HTMLElement} drawEmpty
 */
export async function drawBatchList(context, filter, draw, drawEmpty) {
  const { profile, query, signal } = context;
  const after = query.get('after');
  const before = query.get('before');
  const createPageHandler = (/** @type {Query} */ cursor) => () => {
    location.hash = buildViewLink(context, cursor);
  };
  const element = h('div', 'card');
  await startPolling(signal, 1000, async () => {
    /** @type {List<Batch>} */
    const page = await getJSON('v1/batches', { ...filter, after, before, limit: 25 }, signal);
    // The first page has no cursor, so that it includes new batches.
    if (!signal.aborted && (before ? !page.has_more : after && !page.first_id))
      location.replace(buildViewLink(context, {}));
    page.data.forEach(recordSample);
    patchChildren(
      element,
      page.first_id ? draw(page.data, profile) : drawEmpty(),
      drawPager(
        Boolean(after || before) && createPageHandler({ before: page.first_id }),
        Boolean(before || page.has_more) && createPageHandler({ after: page.last_id }),
      ),
    );
  });
  return element;
}

/** @param {Batch} batch @param {Profile} profile */
export function drawNameCell(batch, profile) {
  const kind = (batch.retry_of && 'retry') || (batch.pilot && 'pilot') || (batch.template_id && 'scheduled run');
  return [
    h('a', { class: 'row-link clip', href: getBatchLink(batch.id) }, getBatchName(batch)),
    drawSubtext(
      h('span', 'clip', [profile.admin && batch.workspace, getModelLabel(batch), kind].filter(Boolean).join(' · ')),
    ),
  ];
}

/** @param {Batch[]} batches @param {Profile} profile */
export function drawBatchTable(batches, profile) {
  return drawTable(
    [
      ['Batch', 'lead', (batch) => drawNameCell(batch, profile)],
      ['Status', 'status', (batch) => h('span', { title: batch.waiting?.message }, drawStatusBadge(batch))],
      ['Progress', 'wide progress', drawProgressCell],
      [
        'Rate',
        'number',
        (batch) => {
          const { perSecond } = estimateProgress(batch);
          return perSecond !== null && formatRate(perSecond);
        },
      ],
      ['Time', 'number', drawTimeCell],
      ['Cost', 'number', (batch) => batch.cost_usd > 0 && formatMoney(batch.cost_usd)],
      ['Created', 'number', (batch) => drawTime(batch.created_at)],
    ],
    batches,
    (batch) => batch.id,
  );
}

/** @param {Batch} batch */
function drawProgressCell(batch) {
  const { total } = batch.request_counts;
  if (batch.cron) return [formatPlural(total, 'row'), drawSubtext(h('code', '', batch.cron))];
  const deadLetterCount = countDeadLetters(batch);
  return [
    drawProgress(batch),
    drawSubtext(
      `${formatCount(countProcessed(batch))} of ${formatCount(total)}`,
      deadLetterCount > 0 && h('span', 'bad-text', `${formatCount(deadLetterCount)} failed`),
      ...formatCounts(batch.incomplete_counts).map((text) => h('span', 'warn-text', text)),
      ...formatCounts({ skipped: batch.skipped_count }).map((text) => h('span', '', text)),
    ),
  ];
}

/** @param {Batch} batch */
function drawTimeCell(batch) {
  const { secondsLeft } = estimateProgress(batch);
  if (batch.cron) return null;
  if (getEndTime(batch)) return h('span', 'muted', `took ${formatDuration(getRunSeconds(batch))}`);
  if (batch.waiting) return h('span', 'muted', `waited ${formatDuration(Date.now() / 1000 - batch.waiting.since)}`);
  return secondsLeft !== null && `${formatDuration(secondsLeft)} left`;
}
