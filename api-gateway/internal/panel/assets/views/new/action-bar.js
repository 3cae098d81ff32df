// @ts-check
/** @import { Source } from './source.js' */
import { h } from '../../core/dom.js';
import { formatPlural } from '../../core/format.js';
import { drawActionButton } from '../../components/actions.js';

/**
 * Creates the buttons that spend money. They are outside the form, so that Enter in a field starts nothing.
 * @param {string} initialPilotSize
 * @param {(rowCount: number) => Promise<unknown>} onTry
 * @param {() => Promise<unknown>} onStart
 */
export function createActionBar(initialPilotSize, onTry, onStart) {
  const pilotSize = h('input', {
    name: 'pilot',
    type: 'number',
    min: 1,
    value: initialPilotSize,
    required: true,
    'aria-label': 'Rows of the pilot',
  });
  const tryButton = drawActionButton('', () => pilotSize.reportValidity() && onTry(pilotSize.valueAsNumber));
  const startButton = drawActionButton('', onStart, 'primary');
  const status = h('p', { class: 'muted', role: 'status' });
  return {
    element: h(
      'div',
      'action-bar',
      status,
      h('div', 'pilot-size', h('span', '', 'Pilot of'), pilotSize, 'rows', tryButton),
      startButton,
    ),
    getPilotSize: () => pilotSize.value,
    /** @param {Source[]} sources @param {boolean} isSchedule @param {string} pendingLabel */
    update(sources, isSchedule, pendingLabel) {
      const ready = sources.filter(({ stage }) => stage === 'ready' || stage === 'starting');
      const isLoading = sources.some(({ stage }) => stage === 'loading');
      const hasPilots = ready.length > 0 && ready.every((source) => source.hasCurrentPilot());
      const noun = isSchedule ? 'schedule' : 'batch';
      const object = ready.length > 1 ? formatPlural(ready.length, noun) : noun;
      const startText = `${isSchedule ? 'Create' : 'Start'} ${object}`;
      tryButton.disabled = ready.length === 0 || isLoading;
      startButton.disabled = tryButton.disabled;
      tryButton.textContent = ready.some((source) => source.getState().pilots.latest) ? 'Try again' : 'Try';
      startButton.textContent = hasPilots && !isSchedule ? 'Run the rest' : startText;
      if (pendingLabel === 'Starting') startButton.textContent = 'Starting…';
      if (pendingLabel) status.textContent = `${pendingLabel}…`;
      else if (isLoading) status.textContent = 'Waiting for the file…';
      else if (ready.length === 0) status.textContent = 'Add a file to begin.';
      else if (isSchedule) status.textContent = 'A pilot runs now, and projects the cost of each run.';
      else if (hasPilots) status.textContent = 'The pilot’s responses are reused, and not paid for again.';
      else status.textContent = 'Try a few random rows first, to see responses and the projected cost.';
    },
  };
}
