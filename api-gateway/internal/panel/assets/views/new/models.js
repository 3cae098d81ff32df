// @ts-check
/** @import { Profile } from '../../core/types.js' */
import { h } from '../../core/dom.js';
import { drawSelect } from '../../components/layout.js';

/**
 * Creates the field for one or more models. It preselects a model only if there is no alternative.
 * @param {Profile} profile
 * @param {string[]} initialNames
 */
export function createModelsField({ models, more_models: acceptsAnyName }, initialNames) {
  const list = h('div', 'model-list');
  const notifyEdit = () => list.dispatchEvent(new Event('input', { bubbles: true }));

  /** @param {string} name */
  function addControl(name) {
    const choices = [...new Set(['', ...models, name])];
    const control = acceptsAnyName
      ? h('input', {
          name: 'model',
          value: name,
          list: 'models',
          placeholder: 'A model’s name',
          autocomplete: 'off',
          autocapitalize: 'off',
          spellcheck: 'false',
        })
      : drawSelect('model', choices.map((choice) => [choice, choice || 'Choose…']), name);
    control.ariaLabel = 'Model';
    const remove = () => {
      row.remove();
      addButton.focus();
      notifyEdit();
    };
    const removeButton = h('button', { type: 'button', class: 'button quiet', onclick: remove }, '✕');
    removeButton.ariaLabel = 'Remove this model';
    const row = h('div', '', control, list.hasChildNodes() && removeButton);
    list.append(row);
    return control;
  }

  const addModel = () => addControl('').focus();
  const addButton = h('button', { type: 'button', class: 'link', onclick: addModel }, 'Add a model');
  const upstreamModels = models.filter((name) => name !== 'echo');
  const defaultName = acceptsAnyName || upstreamModels.length > 1 ? '' : (upstreamModels[0] ?? models[0] ?? '');
  for (const name of initialNames.length > 0 ? initialNames : [defaultName]) addControl(name);
  return {
    element: h(
      'div',
      'field',
      h('div', 'field-heading', h('span', 'name', 'Model'), addButton),
      list,
      h('datalist', { id: 'models' }, ...models.map((value) => h('option', { value }))),
      h('span', 'hint', 'With several, each row runs on each of them.'),
    ),
    listNames: () =>
      [.../** @type {NodeListOf<HTMLInputElement>} */ (list.querySelectorAll('[name]'))]
        .map((control) => control.value.trim())
        .filter(Boolean),
  };
}
