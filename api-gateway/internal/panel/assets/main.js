// @ts-check
// Signs the user in, then shows the view that the URL fragment names.
/** @import { Profile, ViewContext } from './core/types.js' */
import { getJSON, getErrorMessage, APIError, sessionEvents } from './core/api.js';
import { h } from './core/dom.js';
import { navigationEvents } from './core/navigation.js';
import { staleBanner } from './core/polling.js';
import { clearStorage, scopeStorage } from './core/storage.js';
import { toasts } from './core/toasts.js';
import { drawEmptyState } from './components/layout.js';
import { markSection, drawTopBar } from './components/top-bar.js';
import { drawBatchView } from './views/batch/batch.js';
import { drawBatchesView } from './views/batches.js';
import { drawKeysView } from './views/keys.js';
import { drawNewBatchView } from './views/new/new-batch.js';
import { drawSchedulesView } from './views/schedules.js';
import { signIn } from './views/sign-in.js';
import { drawUpstreamsView } from './views/upstreams.js';
import { drawUsageView } from './views/usage.js';

/** @type {Map<string, (context: ViewContext) => Promise<HTMLElement>>} */
const views = new Map([
  ['batches', (context) => (context.id ? drawBatchView(context) : drawBatchesView(context))],
  ['new', drawNewBatchView],
  ['schedules', drawSchedulesView],
  ['usage', drawUsageView],
  ['upstreams', drawUpstreamsView],
  ['keys', drawKeysView],
]);

const main = h('main', { tabindex: -1 });
let navigation = new AbortController();

/** @param {Profile} profile */
async function showView(profile) {
  navigation.abort();
  navigation = new AbortController();
  const { signal } = navigation;
  const focused = document.activeElement;
  const [path = '', query] = location.hash.split('?');
  const [, name, id = ''] = path.split('/');
  const section = name || 'batches';
  // id is inserted into request paths, so it is restricted to word characters.
  const view = /^\w*$/.test(id) && views.get(section);
  main.ariaBusy = 'true';
  const page = view
    ? await view({ profile, id, query: new URLSearchParams(query), signal }).catch(drawFailure)
    : drawEmptyState('There is no such page', '', h('a', { class: 'button', href: '#/batches' }, 'See the batches'));
  if (signal.aborted) return;
  main.ariaBusy = null;
  main.replaceChildren(page);
  markSection(page.dataset.section ?? section);
  document.title = `${page.querySelector('h1, h2')?.textContent} · Barge`;
  // Do not take the focus if the user moved it while the view was loading.
  if (document.activeElement === focused || document.activeElement === document.body)
    main.focus({ preventScroll: true });
  scrollTo(0, 0);
  navigationEvents.dispatchEvent(new Event('shown'));
}

/** @param {unknown} error */
function drawFailure(error) {
  return error instanceof APIError && error.status >= 400 && error.status < 500
    ? drawEmptyState(
        'Nothing to show here',
        error.message,
        h('a', { class: 'button', href: '#/batches' }, 'See the batches'),
      )
    : drawEmptyState(
        'This page did not load',
        getErrorMessage(error),
        h('button', { class: 'button', onclick: () => location.reload() }, 'Try again'),
      );
}

async function startPanel() {
  const profile = await /** @type {Promise<Profile>} */ (getJSON('session')).catch((error) => {
    if (error instanceof APIError && error.status === 401) return signIn(error.code === 'session_ended');
    throw error;
  });
  scopeStorage(profile);
  // A reload discards the previous key's data, also when another tab signs in or out.
  sessionEvents.addEventListener('ended', () => location.reload());
  const tabs = new BroadcastChannel(location.pathname);
  tabs.onmessage = (event) => {
    if (event.data === '') clearStorage();
    if (event.data !== profile.key_name) location.reload();
  };
  tabs.postMessage(profile.key_name);
  const onSignOut = () => {
    clearStorage();
    tabs.postMessage('');
  };
  document.body.replaceChildren(drawTopBar(profile, onSignOut), staleBanner, main, toasts);
  addEventListener('hashchange', () => showView(profile));
  await showView(profile);
}

startPanel().catch((error) => document.body.replaceChildren(h('main', '', drawFailure(error))));
