// @ts-check
/** @import { BatchSettings } from '../../core/types.js' */
/** @import { Tab } from './batch.js' */
import { getJSON } from '../../core/api.js';
import { h } from '../../core/dom.js';
import { formatCount } from '../../core/format.js';
import { drawFacts } from '../../components/layout.js';

/**
 * Shows the options that made a batch's rows. They never change.
 * @returns {Tab}
 */
export function createSettingsTab() {
  const element = h('div', 'card padded stack');
  return {
    element,
    async show(batch) {
      if (!element.hasChildNodes()) element.append(drawSettings(await getJSON(`panel/batches/${batch.id}/settings`)));
    },
  };
}

/** @param {BatchSettings} settings */
function drawSettings({ fields, params, schema, has_options: hasOptions, input_filename: filename }) {
  if (!hasOptions) return h('p', 'muted', 'This batch’s options are not stored. Each row shows its whole request.');
  const drawText = (/** @type {string | undefined} */ text) => text && h('pre', { dir: 'auto' }, text);
  return drawFacts([
    ['File', filename],
    ['Sheet', fields.sheet],
    ['Models', fields.models?.join(', ') ?? fields.model ?? 'As in each row'],
    ['Samples', fields.samples !== undefined && formatCount(fields.samples)],
    ['Rows to run', fields.limit !== undefined && formatCount(fields.limit)],
    ['Prompt column', fields.prompt_column],
    ['Id column', fields.id_column],
    ['Template', drawText(fields.template)],
    ['System prompt', drawText(fields.system)],
    ['Response schema', drawText(schema)],
    ['Parameters', drawText(params)],
  ]);
}
