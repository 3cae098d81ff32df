// @ts-check
/** @import { Batch, BatchSettings } from '../../core/types.js' */
/** @import { Draft } from './draft-page.js' */
/** @import { SourceState } from './source.js' */
import { getJSON, ignoreNotFound } from '../../core/api.js';
import { getBatchName } from '../../core/batch.js';
import { createRandomID } from '../../core/create-batch.js';

/**
 * Returns the draft that the query asks for: an empty one, a schedule (`repeat`), a step on the results of a batch
 * (`from`), or a copy of the settings of a batch (`like`).
 * @param {URLSearchParams} query
 * @param {AbortSignal} signal
 * @returns {Promise<Draft>}
 */
export async function createInitialDraft(query, signal) {
  const inputBatchID = query.get('from');
  const copiedBatchID = query.get('like');
  if (copiedBatchID) return copyBatch(copiedBatchID, signal);
  const prompt = { uses_template: Boolean(inputBatchID) };
  const sources = inputBatchID ? [await createResultsSource(inputBatchID, prompt, signal)] : [];
  return { settings: { repeat: query.has('repeat') }, models: [], prompt, sources };
}

/** @param {string} id @param {AbortSignal} signal @returns {Promise<Batch>} */
const getBatch = (id, signal) => getJSON(`v1/batches/${encodeURIComponent(id)}`, {}, signal);

/**
 * @param {string} batchID
 * @param {SourceState['prompt']} prompt
 * @param {AbortSignal} signal
 * @returns {Promise<SourceState>}
 */
async function createResultsSource(batchID, prompt, signal) {
  const name = `Results of ${getBatchName(await getBatch(batchID, signal))}`;
  return { id: createRandomID(), kind: 'results', inputID: batchID, name, prompt, pilots: { ids: [] } };
}

/** @param {string} id @param {AbortSignal} signal @returns {Promise<Draft>} */
async function copyBatch(id, signal) {
  const batch = await getBatch(id, signal);
  /** @type {BatchSettings} */
  const copied = await getJSON(`panel/batches/${batch.id}/settings`, {}, signal);
  const { model, models, metadata, reuse_batch_ids, input_file_id, input_batch_id, ...fields } = copied.fields;
  const { sheet, prompt_column, id_column, template, no_header, send_extra_fields, ...settings } = fields;
  const params = copied.params.trimEnd();
  const schema = copied.schema.trimEnd();
  const uses_template = Boolean(template);
  const prompt = { sheet, prompt_column, id_column, template, uses_template, no_header, send_extra_fields };
  /** @type {SourceState | null} */
  let source = null;
  if (input_batch_id) source = await createResultsSource(input_batch_id, prompt, signal).catch(ignoreNotFound);
  if (input_file_id) {
    const name = copied.input_filename;
    source = { id: createRandomID(), kind: 'file', inputID: input_file_id, name, prompt, pilots: { ids: [] } };
  }
  if (source && batch.pilot) source.pilots.ids.push(batch.id);
  return {
    settings: { ...settings, params, schema, repeat: Boolean(batch.cron) },
    models: models ?? (model ? [model] : []),
    prompt,
    sources: source ? [source] : [],
    origin:
      `The settings are those of ${getBatchName(batch)}.` +
      (copied.has_options ? '' : ' Its template, system prompt, parameters and schema are not stored.'),
  };
}
