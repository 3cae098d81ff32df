// @ts-check
// Filter controls that store their selection in the URL's query.
/** @import { Query } from '../core/api.js' */
/** @import { ViewContext } from '../core/types.js' */
import { addQuery } from '../core/api.js';
import { h } from '../core/dom.js';
import { drawSelect } from './layout.js';

/**
 * Returns the URL of this view's first page, with change applied to its query.
 * @param {ViewContext} context
 * @param {Query} change
 */
export function buildViewLink({ query }, change) {
  return addQuery(location.hash.split('?')[0] || '#/batches', {
    ...Object.fromEntries(query),
    after: null,
    before: null,
    ...change,
  });
}

/**
 * Applies change to context.query and to the URL, so that a reload or Back restores it. The view is not redrawn.
 * @param {ViewContext} context
 * @param {Query} change
 */
export function replaceQuery(context, change) {
  if (context.signal.aborted) return;
  const link = buildViewLink(context, change);
  history.replaceState(null, '', link);
  for (const name of [...context.query.keys()]) context.query.delete(name);
  for (const [name, value] of new URLSearchParams(link.split('?')[1])) context.query.set(name, value);
}

/**
 * @param {ViewContext} context
 * @param {string} name
 * @param {[value: string, text: string][]} choices
 */
export function drawSegments(context, name, choices) {
  const selected = context.query.get(name) ?? '';
  return h(
    'nav',
    { class: 'segments', 'aria-label': name },
    ...choices.map(([value, text]) =>
      h('a', { href: buildViewLink(context, { [name]: value }), 'aria-current': value === selected && 'true' }, text),
    ),
  );
}

/**
 * Returns a workspace selector for an admin key, and otherwise false.
 * @param {ViewContext} context
 * @param {boolean} offerAll
 */
export function drawWorkspacePicker(context, offerAll) {
  /** @type {[string, string][]} */
  const choices = context.profile.workspaces.map((name) => [name, name]);
  const picker = drawSelect(
    'workspace',
    offerAll ? [['', 'All workspaces'], ...choices] : choices,
    context.query.get('workspace') ?? '',
  );
  picker.ariaLabel = 'Workspace';
  picker.onchange = () => {
    location.hash = buildViewLink(context, { workspace: picker.value });
  };
  return context.profile.admin && picker;
}
