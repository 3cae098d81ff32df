// @ts-check
/** @import { Delivery, List, ViewContext } from '../../core/types.js' */
/** @import { Tab } from './batch.js' */
import { getJSON, sendRequest } from '../../core/api.js';
import { h, patchChildren } from '../../core/dom.js';
import { formatLabel, formatLatency, formatDateTime, formatPlural, formatRelativeTime } from '../../core/format.js';
import { startPolling } from '../../core/polling.js';
import { drawActionButton, openDialog } from '../../components/actions.js';
import { drawEmptyState, drawNotice, drawTime } from '../../components/layout.js';
import { drawBadge } from '../../components/status.js';
import { drawSubtext, drawTable } from '../../components/table.js';

/** @param {Delivery['attempts'][number]} attempt */
const describeAttempt = (attempt) => attempt.error ?? `HTTP ${attempt.status_code}`;

/**
 * Reports whether delivery is still being tried, and its last attempt has failed.
 * @param {Delivery} delivery
 */
const isFailing = ({ status, attempts }) => status === 'pending' && Boolean(attempts.at(-1)?.error);

/**
 * Returns an element that is visible while a webhook of the batch is failing, or has failed for good.
 * @param {ViewContext} context
 */
export function createWebhookNotice({ id, signal }) {
  const element = h('div', { hidden: true });
  const load = async () => {
    /** @type {List<Delivery> | null} */
    const deliveries = await getJSON(`v1/batches/${id}/deliveries`, {}, signal).catch(() => null);
    // After an error the notice stays as it is. The Webhooks tab shows the error.
    const failed = deliveries?.data.findLast((delivery) => delivery.status === 'failed' || isFailing(delivery));
    const attempt = failed?.attempts.at(-1);
    if (deliveries) element.hidden = !failed;
    if (!failed || !attempt) return;
    const retryState = failed.next_attempt_at === null ? 'Barge has stopped trying' : 'Barge keeps trying';
    patchChildren(
      element,
      drawNotice(
        'warn',
        failed.status === 'failed' ? 'A webhook was not delivered' : 'A webhook is failing',
        `${failed.event_type}: ${describeAttempt(attempt)}. ${retryState}; see the Webhooks tab.`,
      ),
    );
  };
  startPolling(signal, 3000, load);
  return element;
}

/** @param {ViewContext} context @returns {Tab} */
export function createWebhooksTab({ profile, id }) {
  const path = `v1/batches/${id}/deliveries`;
  const element = h('div', 'card');
  async function show() {
    /** @type {List<Delivery>} */
    const { data } = await getJSON(path);
    const toolbar =
      !profile.admin &&
      h(
        'div',
        'toolbar',
        h('span', 'muted', 'Events are signed as Standard Webhooks.'),
        drawActionButton('Show the secret', showSecret),
      );
    patchChildren(
      element,
      toolbar,
      data.length === 0
        ? drawEmptyState(
            'No webhook deliveries',
            'A batch with a webhook URL sends an event when it is queued, and another when it ends.',
          )
        : drawTable(
            [
              [
                'Event',
                'lead',
                (delivery) => [
                  h('code', '', delivery.event_type),
                  drawSubtext(h('span', 'clip', delivery.url ?? 'To the operator’s URL')),
                ],
              ],
              ['Status', 'status', drawStatusCell],
              ['Attempts', 'wide prose', drawAttemptsCell],
              [
                '',
                'number',
                (delivery) =>
                  drawActionButton('Resend', () => sendRequest('POST', `${path}/${delivery.id}/resend`).then(show)),
              ],
            ],
            data,
            (delivery) => delivery.id,
          ),
    );
  }
  return { element, show };
}

async function showSecret() {
  /** @type {{ secret: string }} */
  const { secret } = await getJSON('v1/webhook_secret');
  openDialog(
    'Signing secret',
    'question',
    h('div', 'stack', h('p', '', 'A receiver checks each event with it.'), h('pre', '', secret)),
  );
}

/** @param {Delivery} delivery */
function drawStatusCell(delivery) {
  const { status, next_attempt_at: next } = delivery;
  const tone = status === 'delivered' ? 'good' : status === 'failed' ? 'bad' : 'plain';
  return [
    isFailing(delivery) ? drawBadge('warn', 'Failing') : drawBadge(tone, formatLabel(status)),
    next !== null && drawSubtext(`next try ${formatRelativeTime(next)}`),
  ];
}

/** @param {Delivery} delivery */
function drawAttemptsCell({ attempts }) {
  const last = attempts.at(-1);
  return (
    last && [
      describeAttempt(last),
      h(
        'details',
        'sub-details',
        h('summary', '', `${formatPlural(attempts.length, 'attempt')}, the last `, drawTime(last.at)),
        ...attempts.map((attempt) =>
          h(
            'p',
            '',
            `${formatDateTime(attempt.at)} · ${formatLatency(attempt.duration_ms)} · ${describeAttempt(attempt)}`,
          ),
        ),
      ),
    ]
  );
}
