// @ts-check
import { h } from '../core/dom.js';
import { debounce } from '../core/polling.js';

/**
 * Returns a field that calls onSearch with its trimmed text, shortly after that has changed.
 * @param {string} label
 * @param {string} value
 * @param {(text: string) => unknown} onSearch
 */
export function createSearchBox(label, value, onSearch) {
  const input = h('input', {
    type: 'search',
    name: 'search',
    class: 'search-box',
    value,
    placeholder: label,
    'aria-label': label,
    maxlength: 200,
    autocomplete: 'off',
  });
  input.oninput = debounce(async () => {
    if (input.isConnected) await onSearch(input.value.trim());
  });
  return input;
}
