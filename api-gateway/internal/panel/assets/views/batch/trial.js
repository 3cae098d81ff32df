// @ts-check
/** @import { Batch, BatchSettings, ViewContext } from '../../core/types.js' */
import { getJSON, RawJSON } from '../../core/api.js';
import { getBatchLink } from '../../core/batch.js';
import { createBatch, findBatch, getRestKey, openCreatedBatch } from '../../core/create-batch.js';
import { h, patchChildren } from '../../core/dom.js';
import { drawActionButton } from '../../components/actions.js';
import { drawProjection } from '../../components/projection.js';

/**
 * Creates the card of a trial, which is a pilot or a batch with a limit. It runs the rest of the input.
 * @param {ViewContext} context
 */
export function createTrialCard({ profile }) {
  const element = h('section', { class: 'card padded stack trial', hidden: true });
  /** @type {BatchSettings | undefined} */
  let settings;
  /** @type {Batch | null} */
  let rest = null;

  /** @param {Batch} batch */
  async function show(batch) {
    if (batch.cron || batch.retry_of || batch.template_id) return;
    if (!profile.admin) settings ??= await getJSON(`panel/batches/${batch.id}/settings`);
    const { limit, input_file_id: fileID, input_batch_id: inputBatchID } = settings?.fields ?? {};
    const canRunRest = Boolean((batch.pilot || limit) && (fileID || inputBatchID));
    if (canRunRest) rest ??= await findBatch(getRestKey(batch.id));
    const projection = drawProjection(batch);
    element.hidden = !canRunRest && !projection;
    patchChildren(element, projection, canRunRest && settings && drawRest(batch, settings, rest));
  }
  return { element, show };
}

/** @param {Batch} trial @param {BatchSettings} settings @param {Batch | null} rest */
function drawRest(trial, settings, rest) {
  const scope = trial.pilot ? 'a random sample' : 'only the first rows';
  if (rest)
    return h('p', '', `This batch has ${scope}. `, h('a', { href: getBatchLink(rest.id) }, 'Open the run of all rows'));
  return h(
    'div',
    'heading',
    h('p', '', `This batch has ${scope}. The rest reuses its responses, so they are not paid for again.`),
    drawActionButton('Run the rest', () => runRest(trial, settings), 'primary'),
  );
}

/** @param {Batch} trial @param {BatchSettings} settings */
function runRest(trial, { fields, params, schema }) {
  const body = {
    ...fields,
    params: params && new RawJSON(params),
    schema: schema && new RawJSON(schema),
    limit: trial.pilot ? fields.limit : undefined,
    copy_input_file: Boolean(fields.input_file_id),
    reuse_batch_ids: [trial.id, ...(fields.reuse_batch_ids ?? [])],
  };
  return openCreatedBatch(createBatch('v1/batches', body, getRestKey(trial.id)));
}
