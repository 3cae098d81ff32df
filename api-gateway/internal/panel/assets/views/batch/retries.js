// @ts-check
// A retry tree is an original batch and then its retries, recursively. It is empty for a batch that cannot have any.
/** @import { Batch, RetryNode } from '../../core/types.js' */
import { getJSON } from '../../core/api.js';
import { countRetryable, formatCounts, getBatchLink, getEndTime } from '../../core/batch.js';
import { startDerivedBatch } from '../../core/create-batch.js';
import { h } from '../../core/dom.js';
import { formatPlural } from '../../core/format.js';
import { drawNotice } from '../../components/layout.js';

/** @param {Batch} batch @param {AbortSignal} signal @returns {Promise<RetryNode[]>} */
export async function loadRetryTree(batch, signal) {
  const isRetryable = countRetryable(batch) > 0 || Object.values(batch.incomplete_counts).some(Boolean);
  if (!batch.retry_of && !(getEndTime(batch) && isRetryable)) return [];
  /** @type {{ data: RetryNode[] }} */
  const { data } = await getJSON(`panel/batches/${batch.id}/retry-tree`, {}, signal);
  return data;
}

/** @param {Batch} batch @param {RetryNode[]} retryTree */
const listOwnRetries = (batch, retryTree) => retryTree.filter((node) => node.retry_of === batch.id);

/**
 * Counts the failed and the incomplete rows that no retry has. Those that fail again are offered on the retry's page.
 * @param {Batch} batch
 * @param {RetryNode[]} retryTree
 */
export function countUnretried(batch, retryTree) {
  const retries = listOwnRetries(batch, retryTree);
  return {
    failedCount: retries.every((retry) => retry.retry_excludes_failed) ? countRetryable(batch) : 0,
    incompleteCounts: Object.entries(batch.incomplete_counts).filter(
      ([kind, rows]) => rows > 0 && !retries.some((retry) => retry.retry_include?.includes(kind)),
    ),
  };
}

/**
 * The idempotency key follows from retryTree, so that two pages that offer the same rows start one batch.
 * @param {Batch} batch
 * @param {RetryNode[]} retryTree
 * @param {object} [body]
 */
export function startRetry(batch, retryTree, body) {
  const latest = listOwnRetries(batch, retryTree).at(-1) ?? batch;
  return startDerivedBatch(batch, 'retry', body, `panel-retry-after-${latest.id}-of-${batch.id}`);
}

/** @param {Batch} batch @param {RetryNode[]} retryTree */
export function drawRetryLinks(batch, retryTree) {
  if (retryTree.length < 2) return null;
  const drawNode = (/** @type {RetryNode} */ node, /** @type {number} */ index) => {
    const name = index === 0 ? 'Original batch' : `Retry ${index}`;
    const { total, completed, failed } = node.request_counts;
    const outcomes = formatCounts({ succeeded: completed, ...node.incomplete_counts, 'did not succeed': failed });
    return h(
      'li',
      '',
      node.id === batch.id ? h('strong', '', name) : h('a', { href: getBatchLink(node.id) }, name),
      h('span', 'muted', [formatPlural(total, 'row'), ...outcomes, ...(node.has_ended ? [] : ['running'])].join(' · ')),
    );
  };
  return drawNotice(
    'plain',
    batch.id === retryTree[0]?.id
      ? 'Some of these rows ran again. This page counts and lists their first results.'
      : 'This is a retry of some rows of another batch.',
    h('ul', 'retry-links', ...retryTree.map(drawNode)),
  );
}
