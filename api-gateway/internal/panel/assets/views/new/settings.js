// @ts-check
// The settings that apply to every input of a draft.
/** @import { Profile } from '../../core/types.js' */
import { h } from '../../core/dom.js';
import { createJSONControl } from '../../components/json-control.js';
import { createCheckbox, drawField, drawSelect } from '../../components/layout.js';
import { createPriorityField } from '../../components/priority.js';
import { createModelsField } from './models.js';
import { createScheduleFields } from './schedule.js';

/** @typedef {Record<string, string | number | boolean | undefined>} SettingValues by the name of each control */
/** @typedef {ReturnType<typeof createSettingsForm>} SettingsForm */

const exampleSchema = `{
  "type": "object",
  "properties": {
    "label": {"enum": ["yes", "no"]},
    "reason": {"type": "string"}
  },
  "required": ["label", "reason"],
  "additionalProperties": false
}`;

/** @param {Profile} profile @param {SettingValues} initialValues @param {string[]} initialModels */
export function createSettingsForm(profile, initialValues, initialModels) {
  const models = createModelsField(profile, initialModels);
  const samples = h('input', { name: 'samples', type: 'number', min: 1, max: 1000, placeholder: '1' });
  const system = h('textarea', { name: 'system', rows: 2 });
  const schema = createJSONControl('schema', '{"type": "object", …}');
  const params = createJSONControl('params', '{"temperature": 0}');
  const schedule = createScheduleFields();
  const name = h('input', { name: 'name', placeholder: 'That of the file', maxlength: 512, autocomplete: 'off' });
  const priority = createPriorityField(profile, Math.min(0, profile.max_priority));
  const webhook = h('input', { name: 'webhook_url', type: 'url', placeholder: 'https://' });
  const endpoint = drawSelect('endpoint', [
    ['', 'As in the file, or chat'],
    ...profile.endpoints.map((path) => /** @type {[string, string]} */ ([path, path])),
  ]);
  const limit = h('input', { name: 'limit', type: 'number', min: 1, placeholder: 'All' });
  const columnPrefix = h('input', { name: 'column_prefix', class: 'code', placeholder: 'barge_' });
  const deadline = h('input', { name: 'completion_window', placeholder: 'None' });
  const fallback = createCheckbox('fallback', 'Allow fallback models', true);
  const dedupe = drawSelect('dedupe', [
    ['auto', 'If deterministic'],
    ['all', 'Always'],
    ['off', 'Never'],
  ]);
  const reuse = h('input', { name: 'reuse_batch_ids', class: 'code', placeholder: 'None', autocomplete: 'off' });
  const insertExample = () => {
    schema.control.value = exampleSchema;
    schema.control.dispatchEvent(new Event('input', { bubbles: true }));
    schema.control.focus();
  };
  const example = h('button', { type: 'button', class: 'link example', onclick: insertExample }, 'Use an example');
  const form = h(
    'form',
    'card padded stack',
    models.element,
    drawField('Samples', samples, 'Responses for each row and model.'),
    drawField('System prompt', system, 'It may have {{column}} placeholders.'),
    drawField('Response schema', schema.control, h('span', '', 'Each field becomes a column. ', example)),
    drawField('Parameters', params.control, 'JSON, added to each request.'),
    schedule.element,
    h(
      'details',
      '',
      h('summary', '', 'More options'),
      h(
        'div',
        'stack',
        drawField('Name', name),
        priority.element,
        drawField('Webhook', webhook, 'Told when the batch ends.'),
        drawField('Endpoint', endpoint),
        drawField('Rows to run', limit, 'Only this many, from the top.'),
        drawField('Column prefix', columnPrefix, 'Starts the name of each result column.'),
        drawField('Deadline', deadline, 'Such as 90m, 24h or 7d.'),
        drawField('One call for identical rows', dedupe, 'Deterministic means temperature 0, or embeddings.'),
        drawField('Reuse results of', reuse, 'Batch ids. A row that one of them has run makes no call.'),
        fallback.element,
      ),
    ),
  );
  // A closed <details> would hide the validation message of a field in it.
  form.addEventListener('invalid', ({ target }) => target instanceof Element && openDetails(target), true);
  const controls = /** @type {HTMLInputElement[]} */ ([...form.querySelectorAll('[name]:not([name=model])')]);
  for (const control of controls) restoreValue(control, initialValues[control.name]);

  return {
    element: form,
    isSchedule: schedule.isEnabled,
    getValues: () => ({
      settings: Object.fromEntries(controls.map((control) => [control.name, readValue(control)])),
      models: models.listNames(),
    }),
    /** Lists the errors that need no request to be found, such as invalid JSON. */
    listInvalidFields: () =>
      controls
        .filter((control) => control.validationMessage)
        .map((control) => ({ field: control.name, line: 0, message: control.validationMessage })),
    /** Returns the fields on which the requests depend. */
    getRowOptions() {
      const names = models.listNames();
      return {
        ...(names.length > 1 ? { models: names } : { model: names[0] }),
        samples: samples.valueAsNumber || undefined,
        endpoint: endpoint.value,
        system: system.value,
        params: params.value(),
        schema: schema.value(),
        limit: limit.valueAsNumber || undefined,
      };
    },
    /**
     * Returns the other fields that a pilot shares with its batch.
     * @param {string} defaultName
     */
    getRunFields: (defaultName) => ({
      metadata: { name: name.value.trim() || defaultName.slice(0, name.maxLength).toWellFormed() },
      column_prefix: columnPrefix.value.trim(),
      priority: priority.input.valueAsNumber,
      completion_window: deadline.value.trim(),
      fallback: fallback.input.checked,
      dedupe: dedupe.value,
      reuse_batch_ids: reuse.value.split(/[\s,]+/).filter(Boolean),
    }),
    /** Returns the fields that a pilot lacks. */
    getFinalFields: () => ({ webhook_url: webhook.value, ...schedule.getFields() }),
  };
}

/** @param {Element} control */
const openDetails = (control) => control.closest('details')?.setAttribute('open', '');

/** @param {HTMLInputElement} control */
const readValue = (control) => (control.type === 'checkbox' ? control.checked : control.value);

/**
 * Sets control as the user would, and shows it if value is not its default.
 * @param {HTMLInputElement} control
 * @param {SettingValues[string]} value
 */
function restoreValue(control, value) {
  if (value === undefined || String(value) === String(readValue(control))) return;
  if (control.type === 'checkbox') control.checked = Boolean(value);
  else control.value = String(value);
  control.dispatchEvent(new Event('input', { bubbles: true }));
  openDetails(control);
}
