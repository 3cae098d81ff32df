// @ts-check
// URLs are relative, so the panel works behind a path prefix.
/** @import { Problem } from './types.js' */

/** @typedef {Record<string, string | number | null | undefined>} Query */

const defaultTimeoutMs = 15_000;

/** An error response, or a network failure or timeout if status is 0. */
export class APIError extends Error {
  /** Is true for a write that Barge may have applied in spite of this error. */
  isOutcomeUnknown = false;

  /** @param {number} status @param {string} text the response body, or the message if status is 0 */
  constructor(status, text) {
    const error = parseErrorBody(text);
    super(error?.message ?? (status ? `The server responded with status ${status}.` : text));
    this.status = status;
    this.code = error?.code;
    this.param = error?.param;
    this.problems = error?.errors ?? [];
    /** Is true if the same request may succeed later. */
    this.isTransient = status === 0 || status === 408 || (status >= 500 && status !== 507);
  }
}

/**
 * @param {string} text
 * @returns {{ message: string, code?: string, param?: string, errors?: Problem[] } | undefined}
 */
function parseErrorBody(text) {
  try {
    return JSON.parse(text).error;
  } catch {
    return undefined; // not JSON, such as a proxy's error page
  }
}

/** @param {unknown} error */
export const getErrorMessage = (error) => (error instanceof Error ? error.message : String(error));

/** Dispatches `ended` when the server rejects the session with 401. */
export const sessionEvents = new EventTarget();

/** @param {string} path @param {Query} query its empty values are left out */
export function addQuery(path, query) {
  const text = String(
    new URLSearchParams(Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []))),
  );
  return text ? `${path}?${text}` : path;
}

/**
 * @typedef {object} RequestOptions
 * @property {object} [body]
 * @property {Record<string, string>} [headers]
 * @property {AbortSignal} [signal] rejects the request with its reason
 * @property {number} [timeoutMs] covers the response's body too
 */

/**
 * @template T
 * @param {string} method
 * @param {string} path
 * @param {RequestOptions} [options]
 * @returns {Promise<T>}
 */
export async function sendRequest(method, path, { body, headers, signal, timeoutMs = defaultTimeoutMs } = {}) {
  const timeout = AbortSignal.timeout(timeoutMs);
  try {
    const response = await fetch(path, {
      method,
      headers: { 'X-Barge-Panel': '1', ...(body && { 'Content-Type': 'application/json' }), ...headers },
      body: body && encodeBody(body),
      signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
    });
    return decodeResponse(response.status, await response.text());
  } catch (cause) {
    signal?.throwIfAborted();
    const message = timeout.aborted ? `Barge did not respond in ${timeoutMs / 1000} s.` : 'Barge cannot be reached.';
    const error = cause instanceof APIError ? cause : new APIError(0, message);
    error.isOutcomeUnknown = method !== 'GET' && error.isTransient;
    throw error;
  }
}

/** @template T @param {string} path @param {Query} [query] @param {AbortSignal} [signal] @returns {Promise<T>} */
export const getJSON = (path, query = {}, signal) => sendRequest('GET', addQuery(path, query), { signal });

/**
 * Converts a 404 to null, and rethrows any other error.
 * @param {unknown} error
 */
export function ignoreNotFound(error) {
  if (error instanceof APIError && error.status === 404) return null;
  throw error;
}

/** JSON text that is sent verbatim. Parsing it would round large numbers and reorder keys. */
export class RawJSON {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
  }
}

/** @param {object} body */
export function encodeBody(body) {
  const members = Object.entries(body)
    .filter(([, value]) => value !== undefined && value !== '')
    .map(([name, value]) => `${JSON.stringify(name)}:${value instanceof RawJSON ? value.text : JSON.stringify(value)}`);
  return `{${members.join(',')}}`;
}

/** @template T @param {number} status @param {string} text @returns {T} */
export function decodeResponse(status, text) {
  if (status === 200) return JSON.parse(text);
  if (status === 401) sessionEvents.dispatchEvent(new Event('ended'));
  throw new APIError(status, text);
}
