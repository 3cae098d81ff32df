// @ts-check
/** @import { FormProblem } from './problems.js' */
/** @import { Source } from './source.js' */
import { getBatchLink } from '../../core/batch.js';
import { UnconfirmedError } from '../../core/create-batch.js';
import { h, patchChildren } from '../../core/dom.js';
import { formatCount, formatPercent, formatPlural } from '../../core/format.js';
import { drawActionButton } from '../../components/actions.js';
import { drawNotice } from '../../components/layout.js';
import { drawBadge, drawMeter } from '../../components/status.js';
import { findField, showFieldErrors } from './field-errors.js';

const maxShownLines = 10;

/**
 * Fills source.element, and returns the functions that update it.
 * @param {Source} source
 * @param {() => void} onRemove
 */
export function createSourceCard(source, onRemove) {
  const { element, promptFields } = source;
  const status = h('span', 'muted');
  const removeButton = drawActionButton('Remove', onRemove, 'quiet');
  const report = h('div', { class: 'stack', role: 'status' });
  const pilot = h('div');
  element.append(
    h('header', '', h('h2', 'clip', source.name), status, removeButton),
    promptFields.element,
    report,
    pilot,
  );

  function redraw() {
    const { stage } = source;
    const isEditable = stage === 'ready' || stage === 'starting';
    status.textContent = describeStatus(source);
    removeButton.hidden = stage === 'starting' || stage === 'started';
    promptFields.element.hidden = stage === 'started' || !promptFields.hasFields();
    promptFields.element.inert = stage === 'starting';
    const problems = source.listProblems();
    showFieldErrors(promptFields.element, problems);
    patchChildren(report, drawProblems(source, problems), drawStage(source));
    report.hidden = !report.hasChildNodes();
    patchChildren(pilot, isEditable && source.pilots.draw(source.hasCurrentPilot()));
    pilot.hidden = !pilot.hasChildNodes();
  }

  function revealFailure() {
    const control = element.closest('.draft')?.querySelector('[aria-invalid]');
    if (control instanceof HTMLElement) control.focus();
    else report.scrollIntoView({ block: 'nearest' });
  }
  return { redraw, revealFailure };
}

/** @param {Source} source */
function describeStatus({ stage, outline, uploadedFraction }) {
  if (uploadedFraction !== null)
    return uploadedFraction < 1 ? `Uploading, ${formatPercent(uploadedFraction, 1)}` : 'Checking…';
  if (stage === 'loading') return 'Reading…';
  if (stage === 'failed' || !outline?.rows) return '';
  return formatPlural(outline.rows, outline.batch_lines ? 'ready-made request' : 'row');
}

/** @param {Source} source */
function drawStage(source) {
  const { stage, uploadedFraction, batchID } = source;
  if (uploadedFraction !== null) return drawMeter('Uploaded', 1, ['busy', uploadedFraction]);
  if (stage === 'started')
    return h('p', 'buttons', drawBadge('good', 'Started'), h('a', { href: getBatchLink(batchID) }, 'Open it'));
  if (stage === 'loading' || stage === 'failed') return null;
  const missingInput = source.describeMissingInput();
  if (!missingInput) return source.preview.draw();
  return !source.failure && drawNotice('plain', missingInput, 'The first rows then appear here, as they will be sent.');
}

/**
 * Draws the problems that no field shows, and names the fields that show the others.
 * @param {Source} source
 * @param {FormProblem[]} problems
 */
function drawProblems({ element, failure }, problems) {
  if (problems.length === 0) return null;
  const items = [...Map.groupBy(problems, ({ field }) => field)].flatMap(([field, group]) => {
    const control = findField(element, field) ?? findSharedField(element, field);
    if (!control) return group.map(drawProblem);
    const label = control.closest('.field')?.querySelector('.name')?.textContent;
    const link = h('button', { class: 'link', onclick: () => control.focus() }, `Correct the field “${label}”`);
    const otherLines = group.slice(1).flatMap(({ line }) => (line > 0 ? [line] : []));
    const shownLines = otherLines.slice(0, maxShownLines).join(', ') + (otherLines.length > maxShownLines ? '…' : '');
    return h('li', '', link, shownLines && h('span', 'muted', `Other lines: ${shownLines}`));
  });
  return drawNotice(
    failure?.error instanceof UnconfirmedError ? 'warn' : 'bad',
    failure?.title ?? 'This batch cannot start yet',
    h('ul', { class: 'problems', tabindex: items.length > 5 && 0 }, ...items),
    failure?.retry && h('div', 'buttons', drawActionButton('Retry', failure.retry)),
  );
}

/** @param {FormProblem} problem */
const drawProblem = ({ line, message }) =>
  h('li', '', line > 0 && h('span', 'line', `Line ${formatCount(line)}`), h('span', '', message));

/** @param {Element} card @param {string} name */
function findSharedField(card, name) {
  const form = card.closest('.draft')?.querySelector('form');
  return form && findField(form, name);
}
