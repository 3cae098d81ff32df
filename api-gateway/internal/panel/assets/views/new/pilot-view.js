// @ts-check
/** @import { Batch, Row } from '../../core/types.js' */
/** @import { Column } from '../../components/table.js' */
import { countDeadLetters, countProcessed, formatCounts, getBatchLink } from '../../core/batch.js';
import { h } from '../../core/dom.js';
import { formatCount, formatMoney } from '../../core/format.js';
import { runAction } from '../../components/actions.js';
import { drawNotice } from '../../components/layout.js';
import { drawProjection } from '../../components/projection.js';
import { drawProgress, drawStatusBadge } from '../../components/status.js';
import { drawTable } from '../../components/table.js';
import { drawOutcome, openRow } from '../batch/row.js';

/** @typedef {{ models?: string[], samples: number }} Variants */

/**
 * Draws a pilot's progress or projection, and its responses beside their prompts.
 * @param {Batch} batch
 * @param {Row[]} rows the first that have finished
 * @param {Variants} variants
 * @param {boolean} isCurrent false if the form has changed since the pilot
 */
export function drawPilot(batch, rows, variants, isCurrent) {
  const { total } = batch.request_counts;
  const summary = [
    `${formatCount(countProcessed(batch))} of ${formatCount(total)}`,
    ...formatCounts({ failed: countDeadLetters(batch), ...batch.incomplete_counts }),
    batch.cost_usd > 0 && formatMoney(batch.cost_usd),
  ];
  const isPartial = rows.length > 0 && rows.length < countProcessed(batch);
  const reason = batch.waiting?.message ?? batch.errors?.data[0]?.message;
  return h(
    'section',
    { id: batch.id, class: 'pilot stack' },
    h(
      'header',
      '',
      h('h2', '', 'Pilot'),
      drawStatusBadge(batch),
      h('span', 'muted', summary.filter(Boolean).join(' · ')),
      h('a', { href: getBatchLink(batch.id) }, 'Open'),
    ),
    reason && h('p', 'warn-text', reason),
    !isCurrent && drawNotice('warn', 'The settings have changed since this pilot', 'Try again to see their effect.'),
    batch.pilot?.projection ? isCurrent && drawProjection(batch) : drawProgress(batch),
    rows.length > 0 && drawResponses(batch.id, rows, variants),
    isPartial && h('p', 'hint', `These are the first ${rows.length} responses. The pilot’s page has all.`),
  );
}

/**
 * Draws one line for each input row, with a column for each model.
 * @param {string} batchID
 * @param {Row[]} rows
 * @param {Variants} variants
 */
function drawResponses(batchID, rows, { models, samples }) {
  const names = models ?? ['Response'];
  const groups = Map.groupBy(rows, ({ request }) => {
    const id = samples > 1 ? request.custom_id.replace(/#\d+$/, '') : request.custom_id;
    return models ? id.slice(0, -`@${request.model}`.length) : id;
  });
  const drawResponse = (/** @type {Row} */ row) => {
    const onclick = (/** @type {Event} */ event) =>
      runAction(/** @type {Element} */ (event.currentTarget), () => openRow(batchID, row.row));
    const text = h('span', { class: 'excerpt', dir: 'auto' }, ...drawAnswer(row));
    return h('button', { class: 'response', onclick }, text);
  };
  /** @type {Column<Row[]>[]} */
  const responseColumns = names.map((name) => [
    name,
    'wide',
    (group) => group.filter(({ request }) => !models || request.model === name).map(drawResponse),
  ]);
  const table = drawTable(
    [
      ['Prompt', 'wide', ([first]) => h('span', { class: 'excerpt', dir: 'auto' }, first?.request.prompt)],
      ...responseColumns,
    ],
    [...groups.values()],
    ([first]) => first?.row ?? 0,
  );
  return h('div', 'responses', table);
}

/**
 * Draws a response that matches its schema as one line for each field.
 * @param {Row} row
 */
function drawAnswer(row) {
  const fields = row.samples[0]?.fields;
  if (!fields || row.incomplete || row.sample_count > 1) return drawOutcome(row);
  return fields.flatMap(([name, value]) => [h('span', 'muted', `${name}: `), `${value}\n`]);
}
