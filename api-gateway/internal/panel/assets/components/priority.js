// @ts-check
/** @import { Profile } from '../core/types.js' */
import { h } from '../core/dom.js';
import { drawField } from './layout.js';

/** @param {Profile} profile @param {number} value */
export function createPriorityField({ max_priority: max }, value) {
  const input = h('input', { name: 'priority', type: 'number', min: -100, max, value, required: true });
  return { input, element: drawField('Priority', input, `From -100 to ${max}. Higher runs first.`) };
}
