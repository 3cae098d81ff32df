// @ts-check
/** @import { ViewContext } from '../core/types.js' */
import { getErrorMessage } from '../core/api.js';
import { h, patchChildren } from '../core/dom.js';
import { drawActionButton } from '../components/actions.js';
import { drawBatchList, drawBatchTable } from '../components/batch-list.js';
import { drawSegments, drawWorkspacePicker, replaceQuery } from '../components/filters.js';
import { drawEmptyState, drawHeading } from '../components/layout.js';
import { createSearchBox } from '../components/search-box.js';

/** @type {[string, string][]} */
const statuses = [
  ['', 'All'],
  ['in_progress', 'In progress'],
  ['completed', 'Completed'],
  ['failed', 'Failed'],
  ['cancelled', 'Cancelled'],
  ['expired', 'Expired'],
];

/** @param {ViewContext} context */
export async function drawBatchesView(context) {
  const { profile, query } = context;
  const status = query.get('status');
  const workspace = query.get('workspace');
  const drawEmpty = () => {
    if (query.get('search'))
      return drawEmptyState('No batch matches', "Barge looks for each word in a batch's name, id and metadata.");
    if (status)
      return drawEmptyState(
        'No batch has this status',
        status === 'failed' ? 'A batch in which only some rows failed is under Completed.' : '',
      );
    if (profile.admin) return drawEmptyState('No batches yet', 'What the workspaces submit appears here.');
    return drawEmptyState(
      'No batches yet',
      'Upload a CSV or JSONL file of prompts, or send one from a terminal. The model echo needs no provider.',
      h('a', { class: 'button', href: '#/new' }, 'Choose a file'),
      h('pre', '', `barge submit prompts.csv --model echo --server ${new URL('.', location.href).href.slice(0, -1)}`),
    );
  };
  const segments = h('div');
  const results = h('div');
  let searchCancellation = new AbortController();
  const showBatches = async () => {
    searchCancellation.abort();
    searchCancellation = new AbortController();
    const signal = AbortSignal.any([context.signal, searchCancellation.signal]);
    const filter = { status, workspace, search: query.get('search') };
    patchChildren(segments, drawSegments(context, 'status', statuses));
    results.ariaBusy = 'true';
    const list = await drawBatchList({ ...context, signal }, filter, drawBatchTable, drawEmpty).catch((error) =>
      h(
        'div',
        'card',
        drawEmptyState('The batches did not load', getErrorMessage(error), drawActionButton('Try again', showBatches)),
      ),
    );
    if (signal.aborted) return;
    results.ariaBusy = null;
    results.replaceChildren(list);
  };
  const searchBox = createSearchBox('Find by name or metadata', query.get('search') ?? '', (search) => {
    replaceQuery(context, { search });
    return showBatches();
  });
  await showBatches();
  return h(
    'div',
    'stack',
    drawHeading(
      'Batches',
      drawWorkspacePicker(context, true),
      !profile.admin && h('a', { class: 'button primary', href: '#/new' }, 'New batch'),
    ),
    h('div', 'list-filters', segments, searchBox),
    results,
  );
}
