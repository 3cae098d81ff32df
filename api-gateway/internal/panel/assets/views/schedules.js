// @ts-check
/** @import { Batch, Profile, ViewContext } from '../core/types.js' */
import { h } from '../core/dom.js';
import { formatCount, formatRelativeTime, formatZonedTime } from '../core/format.js';
import { drawBatchList, drawNameCell } from '../components/batch-list.js';
import { drawWorkspacePicker } from '../components/filters.js';
import { drawEmptyState, drawHeading } from '../components/layout.js';
import { drawStatusBadge } from '../components/status.js';
import { drawSubtext, drawTable } from '../components/table.js';

/** @param {ViewContext} context */
export async function drawSchedulesView(context) {
  const drawEmpty = () =>
    drawEmptyState('No schedules', 'A schedule runs the same rows again and again, at the times of a cron expression.');
  return h(
    'div',
    'stack',
    drawHeading(
      'Schedules',
      drawWorkspacePicker(context, true),
      !context.profile.admin && h('a', { class: 'button primary', href: '#/new?repeat=1' }, 'New schedule'),
    ),
    await drawBatchList(
      context,
      { templates_only: 'true', workspace: context.query.get('workspace') },
      drawScheduleTable,
      drawEmpty,
    ),
  );
}

/** @param {Batch[]} templates @param {Profile} profile */
function drawScheduleTable(templates, profile) {
  return drawTable(
    [
      [
        'Schedule',
        'lead',
        (template) => [
          ...drawNameCell(template, profile),
          template.pause_reason && drawSubtext(h('span', 'warn-text', template.pause_reason)),
        ],
      ],
      ['Status', 'status', drawStatusBadge],
      ['Repeats', '', (template) => [h('code', '', template.cron), drawSubtext(template.timezone)]],
      [
        'Next run',
        '',
        ({ next_run_at: next, timezone }) =>
          next !== null && [formatRelativeTime(next), drawSubtext(formatZonedTime(next, timezone))],
      ],
      ['Rows', 'number', (template) => formatCount(template.request_counts.total)],
    ],
    templates,
    (template) => template.id,
  );
}
