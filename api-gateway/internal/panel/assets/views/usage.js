// @ts-check
/** @import { DayUsage, UsageReport, ViewContext } from '../core/types.js' */
import { getJSON } from '../core/api.js';
import { h, patchChildren } from '../core/dom.js';
import { formatBytes, formatCompact, formatCount, formatMoney } from '../core/format.js';
import { startPolling } from '../core/polling.js';
import { drawSegments, drawWorkspacePicker } from '../components/filters.js';
import { drawEmptyState, drawHeading, drawNotice, drawStat } from '../components/layout.js';
import { drawBarPlot } from '../components/plot.js';
import { drawMeter } from '../components/status.js';
import { drawTable } from '../components/table.js';

/** @param {ViewContext} context */
export async function drawUsageView(context) {
  const { profile, query, signal } = context;
  const workspace = profile.admin ? (query.get('workspace') ?? profile.workspaces[0]) : profile.workspace;
  if (!workspace) return drawEmptyState('No workspaces', 'The configuration has none.');
  const dayCount = [7, 90].find((days) => String(days) === query.get('days')) ?? 30;
  const budget = h('div', 'card padded stack');
  const period = h('div', 'stack');
  await startPolling(signal, 5000, async () => {
    const days = Array.from({ length: dayCount }, (_, index) =>
      new Date(Date.now() - (dayCount - 1 - index) * 86_400_000).toISOString().slice(0, 10),
    );
    /** @type {UsageReport} */
    const report = await getJSON('v1/usage', { workspace, from: days[0] });
    patchChildren(budget, ...drawBudget(report), drawLimits(report));
    patchChildren(period, ...drawPeriod(report.data, days));
  });
  return h(
    'div',
    'stack',
    drawHeading('Usage', drawWorkspacePicker(context, false)),
    budget,
    drawSegments(context, 'days', [
      ['7', '7 days'],
      ['', '30 days'],
      ['90', '90 days'],
    ]),
    period,
  );
}

/** @param {UsageReport} report */
function drawBudget({ budget_usd: budget, budget_period: period, spent_usd: spent }) {
  const name = period === 'month' ? 'Spent this month' : 'Spent in all';
  if (budget === null) return [h('dl', '', drawStat(name, formatMoney(spent), 'This workspace has no budget.'))];
  return [
    h(
      'dl',
      '',
      drawStat(
        name,
        formatMoney(spent),
        `of a budget of ${formatMoney(budget)}, with ${formatMoney(Math.max(budget - spent, 0))} left`,
      ),
    ),
    drawMeter('Budget spent', budget, [spent >= budget ? 'bad' : spent >= 0.8 * budget ? 'warn' : 'busy', spent]),
    spent >= budget &&
      drawNotice(
        'warn',
        'The budget is used up',
        `Batches wait until it is raised${period === 'month' ? ' or the month ends' : ''}.`,
      ),
  ];
}

/** @param {UsageReport} report */
function drawLimits(report) {
  const { max_storage_bytes: maxBytes, max_active_batches: maxBatches } = report;
  return h(
    'dl',
    'stats',
    drawStat('Storage', formatBytes(report.storage_bytes), maxBytes === null ? '' : `of ${formatBytes(maxBytes)}`),
    drawStat(
      'Active batches',
      formatCount(report.active_batches),
      maxBatches === null ? '' : `of ${formatCount(maxBatches)}`,
    ),
  );
}

/** @param {DayUsage[]} entries */
function sumUsage(entries) {
  const sumField = (/** @type {(entry: DayUsage) => number} */ pick) =>
    entries.reduce((total, entry) => total + pick(entry), 0);
  return {
    rows: sumField((e) => e.rows),
    input: sumField((e) => e.usage.input_tokens),
    output: sumField((e) => e.usage.output_tokens),
    cost: sumField((e) => e.cost_usd),
  };
}

/** @param {DayUsage[]} entries @param {string[]} days */
function drawPeriod(entries, days) {
  if (entries.length === 0)
    return [
      h(
        'div',
        'card',
        drawEmptyState(`Nothing ran in the last ${days.length} days`, 'Tokens and cost appear here as rows finish.'),
      ),
    ];
  const total = sumUsage(entries);
  const hasCost = total.cost > 0;
  const bars = days.map((day) => {
    const { cost, input, output } = sumUsage(entries.filter((entry) => entry.day === day));
    return {
      name: new Date(day).toLocaleDateString('en', { month: 'short', day: 'numeric', timeZone: 'UTC' }),
      value: hasCost ? cost : input + output,
    };
  });
  const name = `${hasCost ? 'Cost' : 'Tokens'} by day, in UTC`;
  const models = [...new Set(entries.map((entry) => entry.model))]
    .map((model) => ({ model, ...sumUsage(entries.filter((entry) => entry.model === model)) }))
    .sort((a, b) => b.cost - a.cost || b.rows - a.rows);
  return [
    h(
      'div',
      'card padded stack',
      h(
        'dl',
        'stats',
        drawStat('Cost', formatMoney(total.cost)),
        drawStat('Rows', formatCount(total.rows)),
        drawStat('Input tokens', formatCompact(total.input)),
        drawStat('Output tokens', formatCompact(total.output)),
      ),
      h('h3', '', name),
      drawBarPlot(
        { name, from: bars[0]?.name ?? '', to: 'today', format: hasCost ? formatMoney : formatCompact },
        bars,
      ),
    ),
    h(
      'div',
      'card',
      drawTable(
        [
          ['Model', 'lead', ({ model }) => h('strong', 'clip', model)],
          ['Rows', 'number', ({ rows }) => formatCount(rows)],
          ['Input tokens', 'number', ({ input }) => formatCount(input)],
          ['Output tokens', 'number', ({ output }) => formatCount(output)],
          ['Cost', 'number', ({ cost }) => formatMoney(cost)],
        ],
        models,
        ({ model }) => model,
      ),
    ),
  ];
}
