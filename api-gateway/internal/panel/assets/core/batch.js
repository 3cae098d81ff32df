// @ts-check
// Values derived from a batch object.
/** @import { Batch } from './types.js' */
import { formatCount } from './format.js';

/** @param {Batch} batch */
export const getBatchName = (batch) =>
  batch.metadata?.name || batch.metadata?.description || batch.input_filename || batch.id;

/** @param {Batch} batch */
export const getModelLabel = (batch) => batch.model ?? 'several models';

/** @param {Batch} batch */
export const getEndTime = (batch) => batch.completed_at ?? batch.failed_at ?? batch.expired_at ?? batch.cancelled_at;

/**
 * Returns for how long an ended batch ran, without its pauses and its wait for an input batch.
 * @param {Batch} batch
 */
export const getRunSeconds = (batch) =>
  Math.max((getEndTime(batch) ?? 0) - (batch.in_progress_at ?? batch.created_at) - batch.paused_seconds, 0);

/**
 * Counts the rows that succeeded, failed or were skipped.
 * @param {Batch} batch
 */
export const countProcessed = (batch) => batch.request_counts.completed + countDeadLetters(batch) + batch.skipped_count;

/**
 * Counts the rows that a retry would run.
 * @param {Batch} batch
 */
export const countRetryable = (batch) => batch.request_counts.failed - batch.skipped_count;

/** @param {Batch} batch */
export const countDeadLetters = (batch) => countRetryable(batch) - batch.not_run_count;

/**
 * Returns "2 truncated" and the like, for each count that is not 0.
 * @param {Record<string, number>} countsByLabel
 */
export function formatCounts(countsByLabel) {
  return Object.entries(countsByLabel)
    .filter(([, rows]) => rows > 0)
    .map(([label, rows]) => `${formatCount(rows)} ${label}`);
}

/**
 * Reports whether code is the error of a row that had not run when its batch ended.
 * @param {string} code
 */
export const isNotRunCode = (code) => ['batch_cancelled', 'batch_expired', 'batch_failed'].includes(code);

/** @param {string} id */
export const getBatchLink = (id) => `#/batches/${id}`;
