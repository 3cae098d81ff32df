// @ts-check
/** @import { Batch, RetryNode } from '../../core/types.js' */
import { addQuery } from '../../core/api.js';
import { getEndTime } from '../../core/batch.js';
import { h, patchChildren } from '../../core/dom.js';
import { formatPlural } from '../../core/format.js';
import { createCheckbox, drawDownloadLink } from '../../components/layout.js';

const maxWorkbookRows = 1_048_575;
const formats = [
  { format: 'csv', name: 'CSV', description: "The input's columns and the results" },
  { format: 'xlsx', name: 'Excel', description: 'The same table, as a workbook' },
  { format: 'parquet', name: 'Parquet', description: 'The same table, with types' },
  { format: 'records', name: 'Records', description: 'The same table, as a JSON object on each line' },
  { format: 'jsonl', name: 'JSONL', description: "OpenAI's result lines, with whole responses" },
];

/** Creates the download links. They give the original batch merged with its retries, unless the user opts out. */
export function createDownloads() {
  const summary = h('span', 'muted');
  const links = h('div', 'buttons');
  const ownRows = createCheckbox('own_rows', 'Only this batch', false);

  /** @param {Batch} batch @param {RetryNode[]} retryTree */
  function show(batch, retryTree) {
    ownRows.element.hidden = retryTree.length < 2;
    ownRows.input.onchange = () => show(batch, retryTree);
    const original = retryTree.length > 1 && !ownRows.input.checked ? retryTree[0] : undefined;
    const { id, request_counts: counts } = original ?? batch;
    const isPartial = original ? retryTree.some((node) => !node.has_ended) : !getEndTime(batch);
    patchChildren(
      summary,
      isPartial ? 'Download what has finished so far' : `Download ${formatPlural(counts.total, 'row')}`,
      original && ', with the results of retries merged in',
    );
    patchChildren(
      links,
      ...formats
        .filter(({ format }) => format !== 'xlsx' || counts.total <= maxWorkbookRows)
        .map(({ format, name, description }) => {
          const link = drawDownloadLink(
            name,
            addQuery(`v1/batches/${id}/results`, { format, retries: original && 'true' }),
          );
          link.title = description;
          link.ariaLabel = `Download ${name}`;
          return link;
        }),
    );
  }
  return { element: h('div', 'downloads', summary, ownRows.element, links), show };
}
