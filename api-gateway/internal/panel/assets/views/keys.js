// @ts-check
/** @import { Key, List, Profile, ViewContext } from '../core/types.js' */
/** @import { Tone } from '../components/status.js' */
import { getJSON, sendRequest } from '../core/api.js';
import { h, patchChildren } from '../core/dom.js';
import { formatLabel } from '../core/format.js';
import { startPolling } from '../core/polling.js';
import { confirmAction, drawActionButton } from '../components/actions.js';
import { buildViewLink } from '../components/filters.js';
import { drawField, drawHeading, drawPager, drawSelect, drawTime } from '../components/layout.js';
import { drawBadge } from '../components/status.js';
import { drawSubtext, drawTable } from '../components/table.js';
import { confirmNewKey } from './new-key.js';

/** @type {Record<string, Tone>} */
const tonesByStatus = { active: 'good', shadowed: 'warn' };

/** @param {ViewContext} context */
export async function drawKeysView(context) {
  const { profile, query, signal } = context;
  const card = h('div', 'card');
  const after = query.get('after');
  const refresh = await startPolling(signal, 5000, async () => {
    /** @type {List<Key>} */
    const page = await getJSON('v1/keys', { after, limit: 100 }, signal);
    patchChildren(
      card,
      drawKeyTable(page.data, profile, () => refresh()),
      drawPager(
        Boolean(after) && (() => history.back()),
        page.has_more && (() => location.assign(buildViewLink(context, { after: page.last_id }))),
      ),
    );
  });
  return h(
    'div',
    'stack',
    drawHeading(
      'Keys',
      drawActionButton('New key', () => confirmNewKey(profile, refresh), 'primary'),
    ),
    card,
    h('p', 'muted', 'A key from the configuration can be changed only there.'),
  );
}

/** @param {Key[]} keys @param {Profile} profile @param {() => Promise<void>} refresh */
function drawKeyTable(keys, profile, refresh) {
  const describeOrigin = (/** @type {Key} */ key) =>
    key.created_at === null
      ? h('span', '', 'from the configuration')
      : h('span', '', 'created ', drawTime(key.created_at), key.created_by && ` by ${key.created_by}`);
  return drawTable(
    [
      ['Key', 'lead', (key) => [h('strong', 'clip', key.name), drawSubtext(describeOrigin(key))]],
      ['Status', 'status', ({ status }) => drawBadge(tonesByStatus[status] ?? 'plain', formatLabel(status))],
      ['Workspace', '', (key) => key.workspace ?? 'All, as admin'],
      ['Models', '', (key) => !key.admin && (key.models.join(', ') || 'All')],
      ['Expires', '', (key) => !key.revoked_at && (key.expires_at ? drawTime(key.expires_at) : 'Never')],
      [
        '',
        'key-actions',
        (key) =>
          key.source === 'api' &&
          key.status === 'active' &&
          h(
            'div',
            'buttons',
            drawActionButton('Expire', () => confirmExpire(key, refresh)),
            drawActionButton('Revoke', () => confirmRevoke(key, profile, refresh)),
          ),
      ],
    ],
    keys,
    (key) => `${key.source} ${key.name}`,
  );
}

/** @param {Key} key */
const getKeyPath = (key) => `v1/keys/${encodeURIComponent(key.name)}`;

/** @param {Key} key @param {() => Promise<void>} refresh */
function confirmExpire(key, refresh) {
  const delay = drawSelect('expires_in', [
    ['1h', '1 hour'],
    ['1d', '1 day'],
    ['7d', '7 days'],
    ['30d', '30 days'],
  ]);
  const content = drawField('Expires in', delay, 'Its users have until then to switch to another key.');
  confirmAction({ title: `Let ${key.name} expire?`, verb: 'Set expiry', style: 'primary', content }, () =>
    sendRequest('POST', `${getKeyPath(key)}/expire`, { body: { expires_in: delay.value } }).then(refresh),
  );
}

/** @param {Key} key @param {Profile} profile @param {() => Promise<void>} refresh */
function confirmRevoke(key, profile, refresh) {
  const content = h(
    'p',
    '',
    'It stops working at once, and this cannot be undone.',
    key.name === profile.key_name && ' You are signed in with it.',
  );
  confirmAction({ title: `Revoke ${key.name}?`, verb: 'Revoke key', style: 'danger', content }, () =>
    sendRequest('DELETE', getKeyPath(key)).then(refresh),
  );
}
