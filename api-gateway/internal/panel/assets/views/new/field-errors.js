// @ts-check
/** @import { FormProblem } from './problems.js' */
import { h } from '../../core/dom.js';
import { formatCount } from '../../core/format.js';

/**
 * Returns the control with that name, unless it is hidden.
 * @param {Element} container
 * @param {string} name
 */
export function findField(container, name) {
  const control = container.querySelector(`.field [name="${name}"]`);
  return control instanceof HTMLElement && !control.closest('[hidden]') ? control : null;
}

/**
 * Shows below each field in container the first of its problems, and removes the errors of the others.
 * @param {Element} container
 * @param {FormProblem[]} problems
 */
export function showFieldErrors(container, problems) {
  for (const field of container.querySelectorAll('.field')) {
    const control = field.querySelector('[name]');
    const problem = problems.find(({ field: name }) => name === control?.getAttribute('name'));
    const text = problem ? `${problem.line > 0 ? `Line ${formatCount(problem.line)}: ` : ''}${problem.message}` : '';
    const shown = field.querySelector('.field-error');
    if (!control || text === (shown?.textContent ?? '')) continue;
    shown?.remove();
    control.ariaInvalid = text ? 'true' : null;
    if (!text) continue;
    field.append(h('span', 'field-error', text));
    field.closest('details')?.setAttribute('open', '');
  }
}

/**
 * Calls update, and then scrolls so that the focused field is where it was. On a phone the previews are above the
 * settings, and would push it off the screen.
 * @param {() => void} update
 */
export function keepFocusInPlace(update) {
  const focused = document.activeElement?.closest('.draft .field');
  const before = focused?.getBoundingClientRect();
  update();
  if (focused?.isConnected && before && before.bottom > 0 && before.top < innerHeight)
    scrollBy(0, focused.getBoundingClientRect().top - before.top);
}
