// @ts-check
/** @import { Row, Sample } from '../../core/types.js' */
import { getJSON } from '../../core/api.js';
import { isNotRunCode } from '../../core/batch.js';
import { h } from '../../core/dom.js';
import { formatCount, formatLatency } from '../../core/format.js';
import { openDialog } from '../../components/actions.js';
import { drawFacts } from '../../components/layout.js';

/** @param {string} kind */
const drawIncompleteTag = (kind) => kind && h('code', 'tag warn', kind);

/** @param {Sample | undefined} sample */
const drawText = (sample) => sample?.text || h('span', 'muted', 'The response has no text.');

/**
 * Draws a row's first sample, or its error.
 * @param {Row} row
 */
export function drawOutcome({ error, samples, sample_count: sampleCount, incomplete }) {
  if (error?.code === 'row_skipped') return [h('code', 'tag', 'skipped'), error.message];
  if (error) return [h('code', isNotRunCode(error.code) ? 'tag' : 'tag bad', error.code), error.message];
  return [
    sampleCount > 1 && h('code', 'tag', `${formatCount(sampleCount)} samples`),
    drawIncompleteTag(incomplete),
    drawText(samples[0]),
  ];
}

/** @param {string} name @param {string | undefined} text */
const drawJSON = (name, text) => h('details', '', h('summary', '', name), h('pre', '', text));

/**
 * Shows every sample, also of a row that failed its schema.
 * @param {Row} row
 */
function drawSamples({ error, samples }) {
  return samples.flatMap((sample, index) =>
    error && !sample.text
      ? []
      : [
          h('h3', '', samples.length > 1 ? `Answer ${index + 1} of ${samples.length}` : 'Answer'),
          h('div', { class: 'passage', dir: 'auto' }, drawIncompleteTag(sample.incomplete), drawText(sample)),
          sample.extra && drawJSON('Other output', sample.extra),
        ],
  );
}

/**
 * Shows one row in full.
 * @param {string} id
 * @param {number} number
 */
export async function openRow(id, number) {
  /** @type {Row} */
  const row = await getJSON(`panel/batches/${id}/rows/${number}`);
  const hasRun = row.attempts > 0;
  openDialog(
    `Row ${formatCount(number)}`,
    'large',
    h(
      'div',
      'stack',
      drawFacts([
        ['Id', row.request.custom_id],
        ['Asked for', row.request.model],
        ['Served by', hasRun && `${row.model} on ${row.upstream}${row.fallback ? ', as a fallback' : ''}`],
        ['Attempts', hasRun && formatCount(row.attempts)],
        ['Duration', hasRun && formatLatency(row.duration_ms)],
        ['Tokens', hasRun && `${formatCount(row.input_tokens)} in, ${formatCount(row.output_tokens)} out`],
        [
          'Finish reason',
          row.samples
            .map((sample) => sample.finish_reason)
            .filter(Boolean)
            .join(', '),
        ],
      ]),
      h('h3', '', 'Prompt'),
      h('div', { class: 'passage', dir: 'auto' }, row.request.prompt),
      ...(row.error ? [h('h3', '', 'Error'), h('div', { class: 'passage', dir: 'auto' }, ...drawOutcome(row))] : []),
      ...drawSamples(row),
      drawJSON('Request as JSON', row.request.json),
      drawJSON('Result as JSON', row.json),
    ),
  );
}
