// @ts-check
/** @import { Profile } from '../core/types.js' */
import { getErrorMessage, sendRequest } from '../core/api.js';
import { h } from '../core/dom.js';
import { runAction } from '../components/actions.js';
import { drawField } from '../components/layout.js';
import { drawLogo } from '../components/top-bar.js';

/**
 * Shows the sign-in form, and resolves when a key is accepted.
 * @param {boolean} hasExpired
 * @returns {Promise<Profile>}
 */
export function signIn(hasExpired) {
  return new Promise((resolve) => {
    const key = h('input', { name: 'key', type: 'password', autocomplete: 'current-password', required: true });
    const errorText = h('p', { class: 'bad-text', role: 'alert' });
    const submit = h('button', 'button primary', 'Sign in');
    const onsubmit = (/** @type {Event} */ event) => {
      event.preventDefault();
      runAction(submit, () =>
        /** @type {Promise<Profile>} */ (sendRequest('POST', 'session', { body: { key: key.value } })).then(
          resolve,
          (error) => errorText.replaceChildren(getErrorMessage(error)),
        ),
      );
    };
    document.title = 'Sign in · Barge';
    document.body.replaceChildren(
      h(
        'main',
        'sign-in',
        h(
          'form',
          { class: 'card padded stack', onsubmit },
          drawLogo(),
          h(
            'div',
            '',
            h('h1', '', 'Sign in to Barge'),
            h('p', 'muted', hasExpired ? 'Your session has ended.' : 'Your key opens its workspace.'),
          ),
          drawField('API key', key),
          errorText,
          submit,
        ),
        h(
          'p',
          'muted',
          'First time here? With no key configured, ',
          h('code', '', 'barge serve'),
          ' makes one, and its log names the file that holds it.',
        ),
      ),
    );
    key.focus();
  });
}
