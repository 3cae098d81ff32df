// @ts-check
import { APIError, decodeResponse } from '../../core/api.js';
import { formatPercent } from '../../core/format.js';

// A draft keeps its upload, which expires after this time unless the page deletes it first.
const uploadTTLSeconds = 24 * 3600;
const stallTimeoutMs = 60_000;
// Barge may check a file only once it has all of it. The timeout allows for this rate.
const checkedBytesPerMs = 2000;

/**
 * Uploads file and returns its id. It uses XMLHttpRequest, since fetch does not report upload progress.
 * @param {File} file
 * @param {AbortSignal} signal
 * @param {(fraction: number) => void} onProgress
 */
export async function uploadFile(file, signal, onProgress) {
  const form = new FormData();
  form.set('purpose', 'batch');
  form.set('expires_after[anchor]', 'created_at');
  form.set('expires_after[seconds]', String(uploadTTLSeconds));
  form.set('file', file);
  const request = new XMLHttpRequest();
  let sentFraction = 0;
  let stallTimer = 0;
  let hasStalled = false;
  const restartStallTimer = () => {
    clearTimeout(stallTimer);
    const timeoutMs = stallTimeoutMs + (sentFraction === 1 ? file.size / checkedBytesPerMs : 0);
    stallTimer = setTimeout(() => {
      hasStalled = true;
      request.abort();
    }, timeoutMs);
  };
  request.open('POST', 'v1/files');
  request.setRequestHeader('X-Barge-Panel', '1');
  request.upload.onprogress = (event) => {
    sentFraction = event.loaded / event.total;
    restartStallTimer();
    onProgress(sentFraction);
  };
  signal.addEventListener('abort', () => request.abort());
  restartStallTimer();
  await new Promise((resolve) => {
    request.onloadend = resolve;
    request.send(form);
  });
  clearTimeout(stallTimer);
  signal.throwIfAborted();
  if (request.status === 0) throw await explainInterruption(file, sentFraction, hasStalled);
  /** @type {{ id: string }} */
  const stored = decodeResponse(request.status, request.responseText);
  return stored.id;
}

/**
 * Returns the error of an upload that got no response. A browser reports an unreadable file in the same way.
 * @param {File} file
 * @param {number} sentFraction
 * @param {boolean} hasStalled
 */
async function explainInterruption(file, sentFraction, hasStalled) {
  try {
    await file.slice(0, 1).arrayBuffer();
  } catch {
    return new Error('The browser cannot read it. It may have changed or moved since you chose it. Drop it again.');
  }
  if (sentFraction === 0 && !hasStalled) return new APIError(0, 'The connection to Barge failed.');
  const cause = hasStalled ? 'Barge stopped responding' : 'The connection to Barge was lost';
  return new APIError(0, `${cause} after ${formatPercent(sentFraction, 1)} of the file had been sent.`);
}
