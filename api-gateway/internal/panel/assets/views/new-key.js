// @ts-check
/** @import { Key, Profile } from '../core/types.js' */
import { APIError, sendRequest } from '../core/api.js';
import { h } from '../core/dom.js';
import { confirmAction, drawActionButton, openDialog } from '../components/actions.js';
import { createCheckbox, drawField, drawSelect } from '../components/layout.js';

/**
 * Opens the dialog that creates a key, and then the one with its secret.
 * @param {Profile} profile
 * @param {() => Promise<void>} refresh
 */
export function confirmNewKey(profile, refresh) {
  const name = h('input', { name: 'name', required: true, autocomplete: 'off', spellcheck: 'false' });
  const workspace = h('input', { name: 'workspace', required: true, list: 'workspaces', value: profile.workspace });
  const models = h('input', { name: 'models', placeholder: 'All', spellcheck: 'false' });
  const memberFields = h(
    'fieldset',
    'stack',
    drawField('Workspace', workspace, 'A new name creates a workspace, with no budget.'),
    h('datalist', { id: 'workspaces' }, ...profile.workspaces.map((value) => h('option', { value }))),
    drawField('Models', models, 'Names or patterns, separated by commas.'),
  );
  const admin = createCheckbox('admin', 'An admin key, for every workspace', false);
  admin.input.onchange = () => {
    memberFields.hidden = admin.input.checked;
    memberFields.disabled = admin.input.checked;
  };
  const lifetime = drawSelect('expires_in', [
    ['', 'Never'],
    ['7d', 'In 7 days'],
    ['30d', 'In 30 days'],
    ['90d', 'In 90 days'],
    ['365d', 'In a year'],
  ]);
  const content = h(
    'div',
    'stack',
    drawField('Name', name),
    admin.element,
    memberFields,
    drawField('Expires', lifetime),
  );
  confirmAction({ title: 'New key', verb: 'Create key', style: 'primary', content }, async () => {
    const modelNames = models.value.split(',').flatMap((model) => model.trim() || []);
    const scope = admin.input.checked
      ? { admin: true }
      : { workspace: workspace.value.trim(), models: modelNames.length > 0 ? modelNames : undefined };
    const body = { name: name.value.trim(), expires_in: lifetime.value, ...scope };
    try {
      showSecret(await sendRequest('POST', 'v1/keys', { body }));
    } catch (error) {
      if (!(error instanceof APIError && error.isOutcomeUnknown)) throw error;
      throw new Error(`${error.message} If ${body.name} appears in the list, its secret is lost: revoke it.`);
    } finally {
      refresh();
    }
  });
  name.focus();
}

/** @param {Key & { secret: string }} key */
function showSecret({ name, secret }) {
  const text = h('pre', '', secret);
  const copyButton = drawActionButton(
    'Copy',
    async () => {
      getSelection()?.selectAllChildren(text);
      // navigator.clipboard is missing on plain HTTP.
      if (navigator.clipboard) await navigator.clipboard.writeText(secret);
      copyButton.textContent = navigator.clipboard ? 'Copied' : 'Selected';
    },
    'primary',
  );
  const dialog = openDialog(
    `The secret of ${name}`,
    'question',
    h('div', 'stack', h('p', '', 'Copy it now. Barge cannot show it again.'), text, h('footer', 'buttons', copyButton)),
  );
  dialog.setAttribute('closedby', 'closerequest'); // a stray click must not discard the secret
}
