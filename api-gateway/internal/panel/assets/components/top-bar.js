// @ts-check
/** @import { Profile } from '../core/types.js' */
import { sendRequest } from '../core/api.js';
import { h } from '../core/dom.js';
import { formatLabel } from '../core/format.js';
import { drawActionButton } from './actions.js';

const nav = h('nav', { 'aria-label': 'Sections' });

export const drawLogo = () => h('img', { src: 'panel/assets/icon.svg', alt: '', width: 26, height: 26 });

/** @param {Profile} profile @param {() => void} onSignOut */
export function drawTopBar(profile, onSignOut) {
  const sections = ['batches', 'schedules', 'usage'];
  if (profile.admin) sections.push('upstreams');
  if (profile.manages_keys) sections.push('keys');
  nav.replaceChildren(...sections.map((section) => h('a', { href: `#/${section}` }, formatLabel(section))));
  const signOut = async () => {
    await sendRequest('DELETE', 'session');
    onSignOut();
    location.replace(location.pathname);
  };
  return h(
    'header',
    'top-bar',
    h('a', { class: 'brand', href: '#/batches' }, drawLogo(), 'Barge'),
    nav,
    h(
      'div',
      'account',
      h(
        'span',
        { class: 'clip', title: `Signed in with the key ${profile.key_name}` },
        profile.admin ? `${profile.key_name} (admin)` : profile.workspace,
      ),
      drawActionButton('Sign out', signOut, 'quiet'),
    ),
  );
}

/** @param {string} section */
export function markSection(section) {
  for (const link of nav.querySelectorAll('a')) link.ariaCurrent = link.hash === `#/${section}` ? 'page' : null;
}
