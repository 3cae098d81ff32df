// @ts-check
/** @import { Batch } from '../../core/types.js' */
import { countDeadLetters, getEndTime, getRunSeconds, formatCounts, countProcessed } from '../../core/batch.js';
import { h } from '../../core/dom.js';
import {
  formatCompact,
  formatCount,
  formatDuration,
  formatMoney,
  formatPercent,
  formatPlural,
  formatRate,
  formatRelativeTime,
  formatZonedTime,
} from '../../core/format.js';
import { estimateProgress, listThroughput } from '../../core/throughput.js';
import { drawNotice, drawStat } from '../../components/layout.js';
import { drawLinePlot } from '../../components/plot.js';
import { drawProgress, getWaitLabel, getWaitTone } from '../../components/status.js';
import { drawModelCounts } from './experiment.js';
import { drawSavings } from './savings.js';

/**
 * Draws a batch's notices, counts and throughput.
 * @param {Batch} batch
 */
export function drawSummary(batch) {
  const { waiting } = batch;
  const upstreamSuffix = waiting?.upstream ? ` (${waiting.model ? `${waiting.model} on ` : ''}${waiting.upstream})` : '';
  const nextAttempt = waiting?.next_attempt_at
    ? `; next attempt in ${formatDuration(Math.max(waiting.next_attempt_at - Date.now() / 1000, 1))}`
    : '';
  const failure = batch.errors?.data[0];
  return [
    waiting &&
      drawNotice(
        getWaitTone(waiting.reason),
        `${getWaitLabel(waiting.reason)}${upstreamSuffix} for ${formatDuration(Date.now() / 1000 - waiting.since)}` +
          nextAttempt,
        waiting.message,
      ),
    failure && drawNotice('bad', 'The batch failed', failure.message),
    batch.status === 'cancelling' &&
      batch.in_flight > 0 &&
      drawNotice(
        'plain',
        `Waiting for ${formatPlural(batch.in_flight, 'call')} in flight`,
        'Their responses are kept. Force cancel aborts them.',
      ),
    drawIncompleteNotice(batch),
    batch.truncated_prompt_count > 0 &&
      drawNotice(
        'warn',
        `The prompt of ${formatPlural(batch.truncated_prompt_count, 'row')} was probably truncated`,
        "The upstream counted far fewer tokens than it has. Raise the server's context size.",
      ),
    h(
      'section',
      'card padded stack',
      ...(batch.cron
        ? [drawSchedule(batch)]
        : [drawCounts(batch), drawProgress(batch), drawSavings(batch), drawThroughput(batch)]),
      drawModelCounts(batch),
    ),
  ];
}

/** @param {Batch} batch */
function drawIncompleteNotice({ incomplete_counts: counts }) {
  const kinds = formatCounts(counts);
  const advice = [
    'These rows count as succeeded, and are marked in the results.',
    counts.truncated > 0 && "For truncated rows, raise max_tokens or the server's context size.",
    counts.empty > 0 && 'For empty rows, check the prompt and any stop sequences.',
    counts.refused + counts.filtered > 0 && 'For refused or filtered rows, change the prompt or the model.',
  ]
    .filter(Boolean)
    .join(' ');
  return kinds.length > 0 && drawNotice('warn', `Incomplete responses: ${kinds.join(', ')}`, advice);
}

/** @param {Batch} template */
function drawSchedule({ cron, timezone, next_run_at: next, skip_if_running: skips }) {
  return h(
    'dl',
    'stats schedule',
    drawStat('Repeats', h('code', '', cron), timezone),
    drawStat(
      'Next run',
      next ? formatRelativeTime(next) : 'None',
      next !== null && formatZonedTime(next, timezone),
    ),
    drawStat('If the last run is unfinished', skips ? 'Skip' : 'Run anyway'),
  );
}

/** @param {Batch} batch */
function drawCounts(batch) {
  const { total, completed } = batch.request_counts;
  const endTime = getEndTime(batch);
  const { perSecond, secondsLeft } = estimateProgress(batch);
  const unsent = formatCounts({ 'not run': batch.not_run_count, skipped: batch.skipped_count }).join(', ');
  return h(
    'dl',
    'stats',
    drawStat(
      'Progress',
      formatPercent(countProcessed(batch), total),
      `${formatCount(countProcessed(batch))} of ${formatCount(total)}`,
    ),
    drawStat(
      'Succeeded',
      formatCount(completed),
      batch.fallback_count > 0 && `${formatCount(batch.fallback_count)} by fallback`,
    ),
    drawStat('Failed', formatCount(countDeadLetters(batch)), unsent),
    drawStat(
      'Rate',
      perSecond === null ? '–' : formatRate(perSecond),
      endTime ? perSecond !== null && 'on average' : `${formatPlural(batch.in_flight, 'call')} open`,
    ),
    endTime
      ? drawStat('Took', formatDuration(getRunSeconds(batch)), `ended ${formatRelativeTime(endTime)}`)
      : drawStat(
          'Time left',
          secondsLeft === null ? '–' : formatDuration(secondsLeft),
          batch.expires_at !== null && `expires ${formatRelativeTime(batch.expires_at)}`,
        ),
    drawStat('Cost', formatMoney(batch.cost_usd), `${formatCompact(batch.usage.total_tokens)} tokens`),
  );
}

/** @param {Batch} batch */
function drawThroughput(batch) {
  const samples = listThroughput(batch);
  const isRunning = !getEndTime(batch);
  if (isRunning ? batch.waiting && countProcessed(batch) === 0 : samples.length < 5) return null;
  const end = samples.at(-1)?.time ?? 0;
  const span = Math.max(end - (samples[0]?.time ?? 0), isRunning ? 30 : 1);
  return drawLinePlot(
    {
      name: 'Rows finished per second',
      from: `${formatDuration(span)} ${isRunning ? 'ago' : 'earlier'}`,
      to: isRunning ? 'now' : 'last seen running',
      format: (value) => `${formatCompact(value)}/s`,
    },
    samples.map(({ time, perSecond }) => ({ x: 1 - (end - time) / span, value: perSecond })),
  );
}
