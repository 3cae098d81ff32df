// @ts-check
/** @import { Outline } from '../../core/types.js' */
import { h } from '../../core/dom.js';
import { createCheckbox, drawField, drawSelect } from '../../components/layout.js';
import { EmptyTemplateError } from './problems.js';

/**
 * @typedef {{ sheet?: string, prompt_column?: string, id_column?: string, template?: string, uses_template?: boolean,
 *   no_header?: boolean, send_extra_fields?: boolean }} PromptValues
 */

// The value of a column's option has this prefix, since a column could be named "template".
const columnPrefix = 'column:';
const maxPlaceholderButtons = 40;

/**
 * Creates the fields that turn one input into prompts. Their values survive a change of its columns.
 * @param {PromptValues} initialValues
 * @param {() => void} onSheetChange
 */
export function createPromptFields(initialValues, onSheetChange) {
  const values = { ...initialValues };
  /** @type {Outline | undefined} */
  let outline;
  const sheet = drawSelect('sheet', []);
  const prompt = drawSelect('prompt_column', []);
  const id = drawSelect('id_column', []);
  const template = h('textarea', { name: 'template', rows: 3 }, values.template);
  const noHeader = createCheckbox('no_header', 'The first line is data, not a header', Boolean(values.no_header));
  const sendExtraFields = createCheckbox(
    'send_extra_fields',
    'Send unknown fields as request parameters',
    Boolean(values.send_extra_fields),
  );
  const placeholderButtons = h('div', 'buttons');
  const editor = h('div', 'template', drawField('Template', template), placeholderButtons);
  const sheetField = drawField('Sheet', sheet);
  const columnFields = h(
    'div',
    'stack',
    h('div', 'columns', drawField('Prompt', prompt), drawField('Id', id), editor),
    noHeader.element,
    sendExtraFields.element,
  );
  sheetField.hidden = true;
  columnFields.hidden = true;

  const listColumns = () =>
    (outline?.columns ?? []).map((name, index) =>
      values.no_header && outline?.delimited ? `column_${index + 1}` : name,
    );
  /** @param {string} name */
  const insertPlaceholder = (name) => {
    template.setRangeText(`{{${name}}}`, template.selectionStart, template.selectionEnd, 'end');
    template.focus();
    template.dispatchEvent(new Event('input', { bubbles: true }));
  };

  function redraw() {
    const columns = listColumns();
    const hasDefaultColumn = columns.some((name) => ['prompt', 'messages'].includes(name.trim().toLowerCase()));
    prompt.replaceChildren(
      new Option(hasDefaultColumn ? 'Automatic' : 'Choose a column…', ''),
      new Option('Write a template…', 'template'),
      ...drawColumnOptions(columns, values.prompt_column),
    );
    if (values.uses_template) prompt.value = 'template';
    id.replaceChildren(new Option('Automatic', ''), ...drawColumnOptions(columns, values.id_column));
    const answerColumn = columns.findLast((name) => name.endsWith('_answer'));
    template.placeholder = answerColumn ? `Grade this: {{${answerColumn}}}` : `Summarize this: {{${columns.at(-1)}}}`;
    placeholderButtons.replaceChildren(
      ...columns
        .slice(0, maxPlaceholderButtons)
        .map((name) => h('button', { class: 'tag', onclick: () => insertPlaceholder(name) }, `{{${name}}}`)),
    );
    updateVisibility();
  }

  function updateVisibility() {
    editor.hidden = !values.uses_template;
    columnFields.hidden = listColumns().length === 0 || Boolean(outline?.batch_lines);
    noHeader.element.hidden = !outline?.delimited;
    sendExtraFields.element.hidden = Boolean(outline?.delimited || values.uses_template);
  }

  sheet.oninput = () => {
    values.sheet = sheet.value;
    onSheetChange();
  };
  prompt.oninput = () => {
    values.uses_template = prompt.value === 'template';
    values.prompt_column = values.uses_template ? '' : prompt.value.slice(columnPrefix.length);
    updateVisibility();
  };
  id.oninput = () => {
    values.id_column = id.value.slice(columnPrefix.length);
  };
  noHeader.input.oninput = () => {
    const oldColumns = listColumns();
    values.no_header = noHeader.input.checked;
    for (const name of /** @type {const} */ (['prompt_column', 'id_column']))
      values[name] = listColumns()[oldColumns.indexOf(values[name] ?? '')];
    redraw();
  };

  /** @returns {PromptValues} */
  const getValues = () => ({ ...values, template: template.value, send_extra_fields: sendExtraFields.input.checked });
  return {
    element: h('div', 'stack', sheetField, columnFields),
    getValues,
    hasFields: () => !sheetField.hidden || !columnFields.hidden,
    /** @param {string[]} names of the sheets that have data */
    setSheets(names) {
      sheetField.hidden = names.length < 2;
      values.sheet = sheetField.hidden ? undefined : (names.find((name) => name === values.sheet) ?? names[0]);
      sheet.replaceChildren(...names.map((name) => new Option(name, name, false, name === values.sheet)));
    },
    /** @param {Outline} loaded */
    setOutline(loaded) {
      outline = loaded;
      redraw();
    },
    /** Returns the create fields of the controls that are visible. */
    getOptions: () => ({
      sheet: values.sheet,
      ...(!columnFields.hidden && {
        prompt_column: values.prompt_column,
        id_column: values.id_column,
        template: values.uses_template ? template.value : '',
        no_header: !noHeader.element.hidden && noHeader.input.checked,
        send_extra_fields: !sendExtraFields.element.hidden && sendExtraFields.input.checked,
      }),
    }),
    checkIsComplete() {
      if (!columnFields.hidden && values.uses_template && !template.value.trim()) throw new EmptyTemplateError();
    },
  };
}

/**
 * Includes selected even if it is no column, so that the check reports it.
 * @param {string[]} columns
 * @param {string | undefined} selected
 */
const drawColumnOptions = (columns, selected) =>
  [...new Set(selected ? [...columns, selected] : columns)].map(
    (name) => new Option(name, columnPrefix + name, false, name === selected),
  );
