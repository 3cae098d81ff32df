// @ts-check
import { getJSON, getErrorMessage } from '../../core/api.js';
import { h, patchChildren } from '../../core/dom.js';
import { formatZonedTime } from '../../core/format.js';
import { debounce } from '../../core/polling.js';
import { createCheckbox, drawField } from '../../components/layout.js';
import { rewordMessage } from './problems.js';

/** Creates the cron fields, and a preview of the next runs that the server computes. */
export function createScheduleFields() {
  const toggle = createCheckbox('repeat', 'Repeat on a schedule', false);
  const cron = h('input', { name: 'cron', class: 'code', value: '0 9 * * 1-5', required: true, autocomplete: 'off' });
  const zone = h('input', {
    name: 'timezone',
    list: 'zones',
    value: Intl.DateTimeFormat().resolvedOptions().timeZone,
    autocomplete: 'off',
  });
  const skip = createCheckbox('skip_if_running', 'Skip if the last run is unfinished', false);
  const reuse = createCheckbox('reuse_previous_run', 'Reuse the results of the last run', false);
  const runs = h('div', { class: 'next-runs', role: 'status' });
  const fields = h(
    'fieldset',
    'stack',
    drawField('Cron', cron, 'Minute, hour, day, month, weekday.'),
    drawField('Time zone', zone),
    h('datalist', { id: 'zones' }, ...Intl.supportedValuesOf('timeZone').map((value) => h('option', { value }))),
    runs,
    skip.element,
    reuse.element,
  );

  const getValues = () => ({
    cron: cron.value.trim(),
    timezone: zone.value.trim() || 'UTC',
    skip_if_running: skip.input.checked,
    reuse_previous_run: reuse.input.checked,
  });
  const showRuns = debounce(async (isLatest) => {
    const { cron, timezone } = getValues();
    const lines = await /** @type {Promise<number[]>} */ (getJSON('panel/next-runs', { cron, timezone }))
      .then((times) => [
        h('p', 'muted', 'Next runs'),
        ...times.map((time) => h('p', '', formatZonedTime(time, timezone))),
      ])
      .catch((error) => [h('p', 'bad-text', rewordMessage(getErrorMessage(error)))]);
    if (isLatest()) patchChildren(runs, ...lines);
  });
  const update = () => {
    fields.hidden = !toggle.input.checked;
    fields.disabled = !toggle.input.checked;
    if (toggle.input.checked) showRuns();
  };
  update();
  return {
    element: h('div', { class: 'stack', oninput: update }, toggle.element, fields),
    isEnabled: () => toggle.input.checked,
    getFields: () => (toggle.input.checked ? getValues() : {}),
  };
}
