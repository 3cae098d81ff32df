// @ts-check
/** @import { Batch, RetryNode, ViewContext } from '../../core/types.js' */
import { getJSON, getErrorMessage } from '../../core/api.js';
import { countDeadLetters, getModelLabel, getBatchName } from '../../core/batch.js';
import { h, patchChildren } from '../../core/dom.js';
import { formatCount, formatPlural } from '../../core/format.js';
import { startPolling } from '../../core/polling.js';
import { recordSample, storeSamples } from '../../core/throughput.js';
import { replaceQuery } from '../../components/filters.js';
import { drawEmptyState, drawTime } from '../../components/layout.js';
import { drawStatusBadge } from '../../components/status.js';
import { drawControls } from './controls.js';
import { createDeadLettersTab } from './dead-letters.js';
import { createDetailsTab } from './details.js';
import { createResultsTab } from './results.js';
import { drawRetryLinks, loadRetryTree } from './retries.js';
import { createRunsTab } from './runs.js';
import { createSettingsTab } from './settings.js';
import { drawSummary } from './summary.js';
import { createTrialCard } from './trial.js';
import { createWebhookNotice, createWebhooksTab } from './webhooks.js';

/**
 * show is called on the selected tab after each poll of the batch.
 * @typedef {{ element: HTMLElement, show: (batch: Batch, retryTree: RetryNode[]) => Promise<void> | void }} Tab
 */

/**
 * Shows a batch, or a template.
 * @param {ViewContext} context
 */
export async function drawBatchView(context) {
  const { profile, id, query, signal } = context;
  const overview = h('div', 'stack');
  const tabBar = h('nav', { class: 'tabs', 'aria-label': 'Parts of the batch' });
  const pane = h('div');
  const trialCard = createTrialCard(context);
  /** @type {Map<string, Tab> | undefined} */
  let tabs;
  const selectTab = (/** @type {string} */ name) => {
    replaceQuery(context, { tab: name });
    return refresh();
  };
  const refresh = await startPolling(signal, 1000, async () => {
    /** @type {Batch} */
    const batch = await getJSON(`v1/batches/${id}`);
    recordSample(batch);
    storeSamples(batch);
    const retryTree = await loadRetryTree(batch, signal);
    patchChildren(
      overview,
      drawHeader(
        batch,
        drawControls(batch, retryTree, profile, () => refresh()),
      ),
      drawRetryLinks(batch, retryTree),
      ...drawSummary(batch),
    );

    await trialCard.show(batch);
    tabs ??= await createTabs(batch, context);
    const names = [...tabs.keys()];
    const current = names.find((name) => name === query.get('tab')) ?? names[0];
    patchChildren(
      tabBar,
      ...names.map((name) =>
        h(
          'button',
          { 'aria-current': name === current && 'true', onclick: () => selectTab(name) },
          name,
          name === 'Dead letters' &&
            countDeadLetters(batch) > 0 &&
            h('span', 'count-badge', formatCount(countDeadLetters(batch))),
        ),
      ),
    );
    const tab = tabs.get(current ?? '');
    try {
      await tab?.show(batch, retryTree);
      if (tab && pane.firstChild !== tab.element) pane.replaceChildren(tab.element);
    } catch (error) {
      // The results may be expired or unavailable; the batch's controls must still work.
      pane.replaceChildren(h('div', 'card', drawEmptyState('This part cannot be shown', getErrorMessage(error))));
    }
  });
  const parts = [overview, trialCard.element, createWebhookNotice(context), tabBar, pane];
  return h('div', { class: 'stack', 'data-section': tabs?.has('Runs') && 'schedules' }, ...parts);
}

/** @param {Batch} batch @param {ViewContext} context */
async function createTabs(batch, context) {
  /** @type {Map<string, Tab>} */
  const tabs = new Map();
  const isMember = !context.profile.admin;
  if (batch.cron) {
    tabs.set('Runs', await createRunsTab(context));
  } else {
    if (isMember) tabs.set('Results', createResultsTab(context));
    tabs.set('Dead letters', createDeadLettersTab(context)).set('Webhooks', createWebhooksTab(context));
  }
  if (isMember) tabs.set('Settings', createSettingsTab());
  return tabs.set('Details', createDetailsTab());
}

/** @param {Batch} batch @param {HTMLElement} buttons */
function drawHeader(batch, buttons) {
  return h(
    'div',
    'heading',
    h(
      'div',
      'title',
      h('div', 'name-line', h('h1', '', getBatchName(batch)), drawStatusBadge(batch)),
      h(
        'p',
        'muted',
        `${formatPlural(batch.request_counts.total, 'row')} · ${getModelLabel(batch)} · `,
        `priority ${batch.priority} · created `,
        drawTime(batch.created_at),
      ),
    ),
    buttons,
  );
}
