// @ts-check
/** @import { List, Upstream, ViewContext, Waiting } from '../core/types.js' */
import { getJSON } from '../core/api.js';
import { h, patchChildren } from '../core/dom.js';
import { formatCount, formatLabel, formatRate } from '../core/format.js';
import { startPolling } from '../core/polling.js';
import { drawHeading, drawTime } from '../components/layout.js';
import { drawBadge, drawMeter, drawWaitBadge } from '../components/status.js';
import { drawSubtext, drawTable } from '../components/table.js';

/** @param {ViewContext} context */
export async function drawUpstreamsView({ signal }) {
  const card = h('div', 'card');
  const replicaCard = h('div', 'card');
  await startPolling(signal, 1000, async () => {
    /** @type {List<Upstream>} */
    const { data } = await getJSON('v1/upstreams');
    patchChildren(
      card,
      drawTable(
        [
          ['Upstream', 'lead short', (upstream) => [h('strong', 'clip', upstream.name), drawSubtext(upstream.type)]],
          ['State', 'wide state', drawStateCell],
          ['Concurrency', 'wide progress', drawConcurrencyCell],
          ['Ceiling', 'number', (upstream) => formatCount(upstream.max_concurrency)],
          ['Rate', 'number', (upstream) => formatRate(upstream.rows_per_second)],
          ['Executors', 'number', (upstream) => formatCount(upstream.executors)],
        ],
        data,
        (upstream) => upstream.name,
      ),
    );
    replicaCard.hidden = data.every((upstream) => upstream.replicas.length === 0);
    patchChildren(replicaCard, drawReplicaTable(data));
  });
  return h(
    'div',
    'stack',
    drawHeading('Upstreams'),
    card,
    replicaCard,
    h(
      'p',
      'muted',
      'Barge finds how many calls each upstream takes at once, and never goes past its ceiling, ',
      h('code', '', 'max_concurrency'),
      '.',
    ),
  );
}

/** @param {Upstream[]} upstreams */
function drawReplicaTable(upstreams) {
  return drawTable(
    [
      ['Replica', 'lead', (replica) => [h('strong', 'clip', replica.address), drawSubtext(replica.upstream)]],
      ['State', 'state', drawStateCell],
      ['Concurrency', 'wide progress', drawConcurrencyCell],
      ['Running', 'number', ({ load }) => (load ? formatCount(load.running) : '–')],
      ['Queued', 'number', ({ load }) => (load ? formatCount(load.waiting) : '–')],
      ['Cache hits', 'number', ({ cache_hit_rate: rate }) => (rate === null ? '–' : `${Math.round(100 * rate)}%`)],
    ],
    upstreams.flatMap(({ name, replicas }) => replicas.map((replica) => ({ ...replica, upstream: name }))),
    (replica) => `${replica.upstream} ${replica.address}`,
  );
}

/** @param {{ in_flight: number, concurrency: number }} target */
function drawConcurrencyCell({ in_flight: open, concurrency: limit }) {
  return [
    drawMeter('Calls open', Math.max(open, limit), ['busy', open]),
    drawSubtext(`${formatCount(open)} of ${formatCount(limit)} calls open`),
  ];
}

/** @param {{ state: string, waiting?: Waiting | null }} target */
function drawStateCell({ state, waiting }) {
  if (state === 'idle' || state === 'working')
    return drawBadge(state === 'idle' ? 'plain' : 'busy', formatLabel(state));
  return [
    drawWaitBadge(state),
    waiting && drawSubtext(h('span', '', waiting.message, ' (began ', drawTime(waiting.since), ')')),
  ];
}
