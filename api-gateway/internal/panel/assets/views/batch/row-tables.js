// @ts-check
/** @import { Child } from '../../core/dom.js' */
/** @import { Row } from '../../core/types.js' */
/** @import { Column } from '../../components/table.js' */
import { h } from '../../core/dom.js';
import { formatCount, formatLatency } from '../../core/format.js';
import { drawActionButton } from '../../components/actions.js';
import { drawSubtext, drawTable } from '../../components/table.js';
import { openRow, drawOutcome } from './row.js';

/** @typedef {{ batchID: string, search: string }} TableContext */

/**
 * Marks each occurrence of search, in any letter case, in the strings among content.
 * @param {string} search
 * @param {Child[]} content
 */
function markMatches(search, content) {
  const pattern = new RegExp(`(${search.replace(/[\\^$.*+?()[\]{}|/]/g, '\\$&')})`, 'iu');
  return content.flatMap((child) =>
    search && typeof child === 'string'
      ? child.split(pattern).map((part, index) => (index % 2 ? h('mark', '', part) : part))
      : [child],
  );
}

/** @param {TableContext} context @param {...Child} content */
const drawExcerpt = ({ search }, ...content) =>
  h('div', { class: 'excerpt', dir: 'auto' }, ...markMatches(search, content));

/** @param {Row} row */
const getFields = (row) => row.samples[0]?.fields;

/**
 * Draws a row on each line, with a column for each of fieldNames, or else one named outcomeName.
 * @param {TableContext} context
 * @param {Row[]} rows
 * @param {string} outcomeName
 * @param {string[]} fieldNames
 */
export function drawRowTable(context, rows, outcomeName, fieldNames) {
  // A row without fields has its outcome in one cell that spans their columns.
  const answerColumns = (fieldNames.length > 0 ? fieldNames : [outcomeName]).map(
    /** @returns {Column<Row>} */
    (name, index, names) => [
      name,
      fieldNames.length > 0 ? 'field-value' : 'wide prose',
      (row) =>
        fieldNames.length > 0 && getFields(row)
          ? drawExcerpt(context, new Map(getFields(row)).get(name))
          : drawExcerpt(context, ...drawOutcome(row)),
      (row) => (fieldNames.length > 0 && getFields(row) ? 1 : index === 0 ? names.length : 0),
    ],
  );
  const table = drawTable(
    [
      [
        'Row',
        'lead short row-id',
        (row) => [
          drawActionButton(row.request.custom_id, () => openRow(context.batchID, row.row), 'row-link clip'),
          drawSubtext(
            `#${formatCount(row.row)}`,
            getFields(row) && row.sample_count > 1 && ` · ${row.sample_count} samples`,
          ),
        ],
      ],
      ['Prompt', 'wide prose', ({ request }) => drawExcerpt(context, request.prompt)],
      ...answerColumns,
      ['Served by', 'wide served', drawServedCell],
    ],
    rows,
    ({ row }) => row,
  );
  return h('div', 'row-table', table);
}

/** @param {Row} row */
function drawServedCell(row) {
  if (!row.model) return null;
  const effort = row.attempts > 1 ? `${row.attempts} attempts` : formatLatency(row.duration_ms);
  return [
    h('span', 'clip', row.model),
    drawSubtext(row.fallback && h('span', 'warn-text', 'fallback'), row.attempts > 0 ? effort : 'no call'),
  ];
}

/**
 * Draws an input row on each line, with a column for each model.
 * @param {TableContext} context
 * @param {Row[][]} groups
 * @param {string[]} models
 */
export function drawComparisonTable(context, groups, models) {
  const drawAnswer = (/** @type {Row} */ row) => {
    const button = drawActionButton('', () => openRow(context.batchID, row.row), 'answer');
    button.append(
      ...(getFields(row)?.map(([name, value]) => drawExcerpt(context, h('span', 'muted', `${name}: `), value)) ?? [
        drawExcerpt(context, ...drawOutcome(row)),
      ]),
      row.fallback ? drawSubtext(h('span', 'warn-text', `by the fallback ${row.model}`)) : '',
    );
    return button;
  };
  const getInputID = (/** @type {Row[]} */ [row]) =>
    row?.request.custom_id.slice(0, row.request.custom_id.lastIndexOf(`@${row.request.model}`)) ?? '';
  const table = drawTable(
    [
      ['Row', 'lead short row-id', (group) => h('strong', 'clip', getInputID(group))],
      ['Prompt', 'wide prose', ([row]) => drawExcerpt(context, row?.request.prompt)],
      ...models.map(
        /** @returns {Column<Row[]>} */
        (model) => [
          model,
          'wide model-answers',
          (group) => {
            const rows = group.filter(({ request }) => request.model === model);
            return rows.length > 0 ? rows.map(drawAnswer) : h('span', 'muted', 'Not finished');
          },
        ],
      ),
    ],
    groups,
    getInputID,
  );
  return h('div', 'row-table', table);
}
