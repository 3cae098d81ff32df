// @ts-check
/** @import { ViewContext } from '../../core/types.js' */
/** @import { Tab } from './batch.js' */
import { drawBatchList, drawBatchTable } from '../../components/batch-list.js';
import { drawEmptyState } from '../../components/layout.js';

/**
 * Lists a template's runs. The list does its own polling.
 * @param {ViewContext} context
 * @returns {Promise<Tab>}
 */
export async function createRunsTab(context) {
  const drawEmpty = () =>
    drawEmptyState('No runs yet', 'Each run is a batch of its own, and appears here when it starts.');
  return { element: await drawBatchList(context, { template_id: context.id }, drawBatchTable, drawEmpty), show() {} };
}
