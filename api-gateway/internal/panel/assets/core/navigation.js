// @ts-check

/** Dispatches `shown` when a view has replaced the previous one. */
export const navigationEvents = new EventTarget();

/**
 * Opens the view at link, and resolves once it is shown. An action that awaits this keeps its button busy for as long
 * as the button is on the page.
 * @param {string} link
 */
export async function navigateTo(link) {
  if (location.hash === link) return;
  location.hash = link;
  await new Promise((resolve) => navigationEvents.addEventListener('shown', resolve, { once: true }));
}

/** Returns the URL fragment without its query, which identifies a page but not its tab or filter. */
export const getViewPath = () => location.hash.split('?')[0];

/** Draws the current view again. */
export const reloadView = () => dispatchEvent(new Event('hashchange'));
