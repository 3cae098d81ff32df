// @ts-check
// The server stores no throughput history, so the panel samples each batch's counts.
/** @import { Batch } from './types.js' */
import { getEndTime, countProcessed, getRunSeconds } from './batch.js';
import { loadValue, saveValue } from './storage.js';

/**
 * isHeld means that no row could start. pausedSeconds reveals a pause that began and ended between two samples.
 * @typedef {{ time: number, processedCount: number, isHeld: boolean, pausedSeconds: number }} Sample
 */

const maxSamples = 600;
const maxStoredBatches = 5;
// After a longer gap between two samples, it is not known for how long the batch was held.
const maxGapSeconds = 30;
const storageName = 'throughput';
/** @type {Map<string, Sample[]>} */
const samplesByBatchID = new Map();

/** @returns {[batchID: string, samples: Sample[]][]} */
const loadStoredSamples = () => loadValue(storageName) ?? [];

/** @param {Batch} batch */
function getSamples({ id }) {
  const samples = samplesByBatchID.get(id) ?? new Map(loadStoredSamples()).get(id) ?? [];
  samplesByBatchID.set(id, samples);
  return samples;
}

/**
 * Samples a batch that was just fetched.
 * @param {Batch} batch
 */
export function recordSample(batch) {
  if (batch.status !== 'in_progress') return;
  const samples = getSamples(batch);
  const time = Date.now() / 1000;
  if (time - (samples.at(-1)?.time ?? 0) < 0.5) return;
  samples.push({
    time,
    processedCount: countProcessed(batch) - batch.savings.reused_rows, // those finish before the others start
    // The cooldowns of a rate limit recur, so they are part of the rate.
    isHeld: batch.paused || (batch.waiting !== null && batch.waiting.reason !== 'rate_limited'),
    pausedSeconds: batch.paused_seconds,
  });
  if (samples.length > maxSamples) samples.shift();
}

/**
 * Stores the samples of batch for the next page load, in place of those of the least recently viewed batch.
 * @param {Batch} batch
 */
export function storeSamples(batch) {
  if (batch.status !== 'in_progress') return;
  const others = loadStoredSamples().filter(([id]) => id !== batch.id);
  saveValue(storageName, [[batch.id, getSamples(batch)], ...others].slice(0, maxStoredBatches));
}

/** @param {Sample} start @param {Sample} end */
const wasRunningThroughout = (start, end) =>
  !start.isHeld && !end.isHeld && start.pausedSeconds === end.pausedSeconds && end.time - start.time <= maxGapSeconds;

/**
 * Returns the rows per second in the last windowSeconds up to samples[endIndex] that isCounted accepts. The window is
 * six times as long if it has fewer than 10 rows.
 * @param {Sample[]} samples
 * @param {number} endIndex
 * @param {number} windowSeconds
 * @param {(start: Sample, end: Sample) => boolean} isCounted
 */
function computeRate(samples, endIndex, windowSeconds, isCounted) {
  let rowCount = 0;
  let seconds = 0;
  for (let index = endIndex; index > 0 && seconds < (rowCount < 10 ? 6 : 1) * windowSeconds; index--) {
    const start = samples[index - 1];
    const end = samples[index];
    if (!start || !end || !isCounted(start, end)) continue;
    rowCount += end.processedCount - start.processedCount;
    seconds += end.time - start.time;
  }
  return seconds > 0 ? rowCount / seconds : null;
}

/**
 * Returns the recent rate of a running batch, and the average of an ended one. Neither counts paused time.
 * @param {Batch} batch
 * @returns {{ perSecond: number | null, secondsLeft: number | null }} null where it is unknown
 */
export function estimateProgress(batch) {
  if (getEndTime(batch)) {
    const seconds = getRunSeconds(batch); // from whole seconds, too coarse for a short batch
    return { perSecond: seconds >= 10 ? countProcessed(batch) / seconds : null, secondsLeft: null };
  }
  const samples = batch.status === 'in_progress' && !batch.waiting ? getSamples(batch) : [];
  const perSecond = computeRate(samples, samples.length - 1, 10, wasRunningThroughout);
  return {
    perSecond,
    secondsLeft: perSecond ? (batch.request_counts.total - countProcessed(batch)) / perSecond : null,
  };
}

/**
 * A gap between two samples is flat at its mean rate.
 * @param {Batch} batch
 * @returns {{ time: number, perSecond: number }[]}
 */
export function listThroughput(batch) {
  const samples = getSamples(batch);
  return samples.flatMap(({ time, isHeld }, index) => {
    const perSecond = computeRate(samples, index || 1, isHeld ? 0.1 : 2, (_, end) => end.isHeld === isHeld) ?? 0;
    const previousTime = samples[index - 1]?.time ?? time;
    return (time - previousTime > maxGapSeconds ? [previousTime, time] : [time]).map((time) => ({ time, perSecond }));
  });
}
