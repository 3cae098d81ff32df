// @ts-check
/** @import { ViewContext } from '../../core/types.js' */
import { loadValue } from '../../core/storage.js';
import { drawEmptyState } from '../../components/layout.js';
import { DraftPage } from './draft-page.js';
import { createInitialDraft } from './initial-draft.js';

/**
 * A page outlives its view, so that its uploads and requests go on while the user looks at another. Each query has its
 * own draft, so that opening one never overwrites another.
 * @type {Map<string, DraftPage>}
 */
const pagesByLink = new Map();

/** @param {ViewContext} context */
export async function drawNewBatchView({ profile, query, signal }) {
  if (profile.admin) return drawEmptyState('An admin key creates no batches', 'Sign in with a workspace’s key.');
  const link = query.size > 0 ? `#/new?${query}` : '#/new';
  let page = pagesByLink.get(link);
  if (!page || page.isClosed()) {
    const draft = loadValue(link) ?? (await createInitialDraft(query, signal));
    page = new DraftPage(profile, link, draft);
    pagesByLink.set(link, page);
  }
  page.show(signal);
  return page.element;
}
