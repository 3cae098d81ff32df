// @ts-check
/** @import { Batch, Profile, RetryNode } from '../../core/types.js' */
import { sendRequest } from '../../core/api.js';
import { getEndTime } from '../../core/batch.js';
import { startDerivedBatch } from '../../core/create-batch.js';
import { h } from '../../core/dom.js';
import { formatPlural } from '../../core/format.js';
import { drawActionButton, confirmAction } from '../../components/actions.js';
import { createPriorityField } from '../../components/priority.js';
import { confirmRedo } from './redo.js';
import { countUnretried, startRetry } from './retries.js';

/**
 * Returns the buttons that the batch's status and the user's key allow.
 * @param {Batch} batch
 * @param {RetryNode[]} retryTree
 * @param {Profile} profile
 * @param {() => Promise<void>} refresh
 */
export function drawControls(batch, retryTree, profile, refresh) {
  const path = `v1/batches/${batch.id}`;
  const noun = batch.cron ? 'schedule' : 'batch';
  const postAction = (/** @type {string} */ verb) => sendRequest('POST', `${path}/${verb}`).then(refresh);
  const confirmPriority = () => {
    const { element, input } = createPriorityField(profile, batch.priority);
    confirmAction({ title: 'Change priority', verb: 'Save', style: 'primary', content: element }, () =>
      sendRequest('PATCH', path, { body: { priority: input.valueAsNumber } }).then(refresh),
    );
    input.select();
  };
  const confirmCancel = () =>
    confirmAction(
      {
        title: `Cancel this ${noun}?`,
        verb: `Cancel ${noun}`,
        style: 'danger',
        content: h(
          'p',
          '',
          batch.cron
            ? 'It will make no more runs. Those that it has made go on.'
            : 'No more rows will start. Calls in flight finish, all results are kept, and you can retry the rest.',
        ),
      },
      () => postAction('cancel'),
    );
  const confirmForceCancel = () =>
    confirmAction(
      {
        title: 'Abort the calls in flight?',
        verb: 'Abort calls',
        style: 'danger',
        content: h('p', '', 'Their responses are lost, and the upstream may still bill them. Finished rows are kept.'),
      },
      () => postAction('cancel?force=true'),
    );
  const confirmDelete = () =>
    confirmAction(
      {
        title: `Delete this ${noun}?`,
        verb: `Delete ${noun}`,
        style: 'danger',
        content: h(
          'p',
          '',
          batch.cron
            ? 'Its runs and their results are kept, and stay under Batches.'
            : 'Its results are deleted for good. What it cost still counts as usage.',
        ),
      },
      () => sendRequest('DELETE', path).then(() => location.replace(batch.cron ? '#/schedules' : '#/batches')),
    );

  const isActive = ['in_progress', 'scheduled', 'validating'].includes(batch.status);
  const hasEnded = getEndTime(batch) !== null;
  const { failedCount, incompleteCounts } = countUnretried(batch, retryTree);
  const buttons = {
    run:
      batch.status === 'scheduled' &&
      !profile.admin &&
      drawActionButton('Run now', () => startDerivedBatch(batch, 'run'), 'primary'),
    retry:
      hasEnded &&
      failedCount > 0 &&
      !profile.admin &&
      drawActionButton(`Retry ${formatPlural(failedCount, 'row')}`, () => startRetry(batch, retryTree), 'primary'),
    redo:
      hasEnded &&
      (incompleteCounts.length > 0 || failedCount > 0) &&
      !profile.admin &&
      drawActionButton(incompleteCounts.length > 0 ? 'Redo incomplete' : 'Redo with changes', () =>
        confirmRedo(batch, retryTree),
      ),
    step:
      ['in_progress', 'validating', 'completed'].includes(batch.status) &&
      !profile.admin &&
      h('a', { class: 'button', href: `#/new?from=${batch.id}` }, 'Next step'),
    copy: !profile.admin && h('a', { class: 'button', href: `#/new?like=${batch.id}` }, 'Use these settings'),
    pause:
      isActive &&
      (batch.paused
        ? drawActionButton('Resume', () => postAction('resume'))
        : drawActionButton('Pause', () => postAction('pause'))),
    priority: isActive && drawActionButton('Priority', confirmPriority),
    cancel: isActive && drawActionButton('Cancel', confirmCancel),
    force: batch.status === 'cancelling' && drawActionButton('Force cancel', confirmForceCancel),
    delete: hasEnded && !profile.admin && drawActionButton('Delete', confirmDelete),
  };
  // Without keys, patchChildren could reuse the focused button for a different action.
  for (const [key, button] of Object.entries(buttons)) if (button) button.dataset.key = key;
  return h('div', 'buttons', ...Object.values(buttons));
}
