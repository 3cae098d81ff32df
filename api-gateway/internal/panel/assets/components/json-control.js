// @ts-check
import { getErrorMessage, RawJSON } from '../core/api.js';
import { h } from '../core/dom.js';

/**
 * Creates a text area that is invalid unless it is empty or contains JSON.
 * @param {string} name
 * @param {string} placeholder
 */
export function createJSONControl(name, placeholder) {
  const control = h('textarea', { name, placeholder, rows: 2, class: 'code', spellcheck: 'false' });
  control.oninput = () => {
    try {
      JSON.parse(control.value.trim() || '{}');
      control.setCustomValidity('');
    } catch (error) {
      const position = /line \d+ column \d+/.exec(getErrorMessage(error))?.[0].replace(' column', ', column');
      control.setCustomValidity(`This is not valid JSON${position ? `: see ${position}` : ''}.`);
    }
  };
  return {
    control,
    value: () => (control.value.trim() && control.validity.valid ? new RawJSON(control.value) : undefined),
  };
}
