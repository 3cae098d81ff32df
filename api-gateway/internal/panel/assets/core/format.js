// @ts-check
// The panel's text is English, so numbers and dates use that locale too.

/** @param {Intl.NumberFormatOptions} options @returns {(value: number) => string} */
const createNumberFormatter = (options) => new Intl.NumberFormat('en', options).format;

export const formatCount = createNumberFormatter({ maximumFractionDigits: 0 });
export const formatCompact = createNumberFormatter({ notation: 'compact', maximumFractionDigits: 1 });
const formatCents = createNumberFormatter({ style: 'currency', currency: 'USD' });
const formatSubCent = createNumberFormatter({ style: 'currency', currency: 'USD', maximumSignificantDigits: 2 });

/** @param {number} usd */
export const formatMoney = (usd) => (usd > 0 && usd < 0.01 ? formatSubCent(usd) : formatCents(usd));

/** @param {number} n @param {string} noun */
export const formatPlural = (n, noun) => `${formatCount(n)} ${noun}${n === 1 ? '' : noun.endsWith('ch') ? 'es' : 's'}`;

/**
 * Rounds down, so that 100% means all.
 * @param {number} part
 * @param {number} whole
 */
export const formatPercent = (part, whole) => `${Math.floor((100 * part) / (whole || 1))}%`;

/** @param {number} perSecond */
export function formatRate(perSecond) {
  if (perSecond > 0 && perSecond < 1) return `${(perSecond * 60).toFixed(perSecond < 0.1 ? 1 : 0)}/min`;
  return `${perSecond > 0 && perSecond < 10 ? perSecond.toFixed(1) : formatCount(perSecond)}/s`;
}

/** @param {number} seconds */
export function formatDuration(seconds) {
  const whole = Math.round(seconds);
  if (whole < 60) return whole < 1 ? '< 1 s' : `${whole} s`;
  const minutes = Math.round(whole / 60);
  if (minutes < 60) return `${minutes} min`;
  if (minutes >= 48 * 60) return formatPlural(minutes / (24 * 60), 'day');
  return `${Math.floor(minutes / 60)} h${minutes % 60 ? ` ${minutes % 60} min` : ''}`;
}

/** @param {number} ms */
export const formatLatency = (ms) => (ms < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(1)} s`);

/** @param {number} unixSeconds */
export function formatRelativeTime(unixSeconds) {
  const secondsAhead = unixSeconds - Date.now() / 1000;
  if (secondsAhead >= 1) return `in ${formatDuration(secondsAhead)}`;
  return secondsAhead > -60 ? 'just now' : `${formatDuration(-secondsAhead).replace(/(?<=h) .*/, '')} ago`;
}

/** @param {number} unixSeconds @param {string} [timeZone] the browser's by default */
export function formatDateTime(unixSeconds, timeZone) {
  return new Date(unixSeconds * 1000).toLocaleString('en', {
    weekday: 'short',
    year: 'numeric',
    month: 'short',
    day: 'numeric',
    hour: '2-digit',
    minute: '2-digit',
    hourCycle: 'h23',
    timeZone,
  });
}

/**
 * Formats a time in timeZone, and names that zone. It uses UTC for a zone that the browser does not know.
 * @param {number} unixSeconds
 * @param {string | null} timeZone
 */
export function formatZonedTime(unixSeconds, timeZone) {
  try {
    return `${formatDateTime(unixSeconds, timeZone ?? 'UTC')} ${timeZone ?? 'UTC'}`;
  } catch {
    return `${formatDateTime(unixSeconds, 'UTC')} UTC`;
  }
}

/**
 * Converts an identifier such as rate_limited to a label.
 * @param {string} name
 */
export const formatLabel = (name) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll('_', ' ');

/** @param {number} byteCount */
export function formatBytes(byteCount) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];
  const exponent = Math.min(Math.floor(Math.log2(Math.max(byteCount, 1)) / 10), units.length - 1);
  return `${Number((byteCount / 1024 ** exponent).toFixed(1))} ${units[exponent]}`;
}
