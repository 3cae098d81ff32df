// @ts-check
/** @import { Query } from '../../core/api.js' */
/** @import { Batch, Row, RowPage, ViewContext } from '../../core/types.js' */
import { APIError, getJSON } from '../../core/api.js';
import { getEndTime, countProcessed } from '../../core/batch.js';
import { h, patchChildren } from '../../core/dom.js';
import { formatCount } from '../../core/format.js';
import { replaceQuery } from '../../components/filters.js';
import { drawScanStatus } from './scan-status.js';

/**
 * A group is the consecutive rows that one line of the table shows.
 * @typedef {object} Listing
 * @property {string} positionName the URL's parameter for the page: its first row, or `last`
 * @property {Query} filter
 * @property {number} size groups on a page
 * @property {number} groupSize
 * @property {(batch: Batch) => number | null} countMatches if it is known, which avoids scanning past the last match
 * @property {(groups: Row[][]) => HTMLElement} drawGroups
 * @property {(batch: Batch, isFirstPage: boolean) => HTMLElement} drawEmpty
 */

/**
 * The server limits the time of each request, so a page may take many. They load one group more than the page has, to
 * learn whether another page follows.
 * @typedef {object} Scan
 * @property {'from' | 'before'} direction
 * @property {number} origin
 * @property {number | null} cursor null once the scan is complete
 * @property {Row[][]} groups
 * @property {number} requestCount
 * @property {string} version of the batch when the scan began
 * @property {'running' | 'stopped' | 'complete' | 'failed'} state
 * @property {unknown} [error]
 */

// A scan that needs longer shows its progress, and a filtered one that needs more requests is not repeated unasked.
const progressDelayMs = 300;
const maxRefreshRequests = 3;

/** A paginated table of a batch's rows, which is updated as they finish. */
export class RowPages {
  element = h('div');
  /** @type {Scan | undefined} */
  #scan;
  #cancellation = new AbortController();

  /** @param {ViewContext} context @param {Listing} listing @param {Batch} batch */
  constructor(context, listing, batch) {
    this.context = context;
    this.listing = listing;
    this.batch = batch;
  }

  /**
   * Replaces the listing, and opens the page that the URL names.
   * @param {Listing} listing
   */
  open(listing) {
    this.listing = listing;
    const position = this.context.query.get(listing.positionName);
    if (position === 'last') return this.#start('before', this.#getEndRow());
    return this.#start('from', Math.min(Math.max(parseInt(position ?? '') || 1, 1), this.#getEndRow()));
  }

  /**
   * Reloads the page if the batch's counts show that it may have changed.
   * @param {Batch} batch
   */
  async show(batch) {
    this.batch = batch;
    const scan = this.#scan;
    if (!scan) return this.open(this.listing);
    if (scan.state === 'failed' && scan.error instanceof APIError && scan.error.isTransient) this.#run(scan, true);
    if (scan.state !== 'complete' || scan.version === this.#getVersion() || this.#isImmutable(scan)) return;
    if (this.#isCostly(scan)) this.#draw();
    else this.#run(this.#createScan(scan.direction, scan.origin));
  }

  /** @param {number | 'last'} position */
  async goTo(position) {
    replaceQuery(this.context, { [this.listing.positionName]: position === 1 ? null : position });
    await this.open(this.listing);
    this.#scrollToTop();
  }

  #getEndRow = () => this.batch.request_counts.total + 1;
  #getVersion = () =>
    `${this.listing.countMatches(this.batch) ?? countProcessed(this.batch)} ${getEndTime(this.batch)}`;
  #isCostly = (/** @type {Scan} */ scan) =>
    scan.requestCount > maxRefreshRequests && Object.values(this.listing.filter).some(Boolean);

  #scrollToTop() {
    if (this.element.getBoundingClientRect().top < 0) this.element.scrollIntoView();
  }

  /** @param {number} [row] */
  #getGroupStart = (row = 1) => row - ((row - 1) % this.listing.groupSize);

  /** A full page without gaps cannot change. @param {Scan} scan */
  #isImmutable({ direction, origin, groups }) {
    const { size, groupSize } = this.listing;
    return direction === 'from' && groupSize === 1 && groups[size]?.[0]?.row === origin + size;
  }

  /** @param {Scan['direction']} direction @param {number} origin @returns {Scan} */
  #createScan(direction, origin) {
    const version = this.#getVersion();
    return { direction, origin, cursor: origin, groups: [], requestCount: 0, version, state: 'running' };
  }

  /**
   * Resolves once the page or the progress of its scan is shown.
   * @param {Scan['direction']} direction
   * @param {number} origin
   */
  async #start(direction, origin) {
    const scan = this.#createScan(direction, origin);
    this.element.ariaBusy = 'true';
    await Promise.race([this.#run(scan, true), new Promise((resolve) => setTimeout(resolve, progressDelayMs))]);
    if (this.#scan === scan) this.#draw();
  }

  /** @param {Scan} scan @param {boolean} [showsProgress] */
  async #run(scan, showsProgress) {
    this.#cancellation.abort();
    this.#cancellation = new AbortController();
    const signal = AbortSignal.any([this.#cancellation.signal, this.context.signal]);
    this.#scan = scan;
    scan.state = 'running';
    try {
      while (scan.cursor !== null) {
        await this.#fetchMore(scan, signal);
        if (showsProgress && !this.element.ariaBusy && scan.cursor !== null) this.#draw();
      }
      scan.state = 'complete';
    } catch (error) {
      if (signal.aborted) return;
      scan.state = 'failed';
      scan.error = error;
    }
    this.#draw();
  }

  /** @param {Scan} scan @param {AbortSignal} signal */
  async #fetchMore(scan, signal) {
    const { filter, size, countMatches } = this.listing;
    const query = { ...filter, [scan.direction]: scan.cursor, limit: size + 1 - scan.groups.length };
    /** @type {RowPage} */
    const { data, next } = await getJSON(`panel/batches/${this.context.id}/rows`, query, signal);
    const groups = [...Map.groupBy(data, ({ row }) => this.#getGroupStart(row)).values()];
    const isForward = scan.direction === 'from';
    scan.groups = isForward ? [...scan.groups, ...groups] : [...groups, ...scan.groups];
    scan.requestCount++;
    const coversBatch = scan.origin === (isForward ? 1 : this.#getEndRow());
    const matchCount = (coversBatch ? countMatches(this.batch) : null) ?? Infinity;
    scan.cursor = scan.groups.length >= Math.min(size + 1, matchCount) ? null : next;
  }

  /** @param {number} before */
  async #goBack(before) {
    await this.#start('before', before);
    this.#scrollToTop();
  }

  #draw() {
    const scan = this.#scan;
    if (!scan) return;
    const { size, drawGroups, drawEmpty, positionName } = this.listing;
    const isForward = scan.direction === 'from';
    const groups = isForward ? scan.groups.slice(0, size) : scan.groups.slice(-size);
    const hasMore = scan.groups.length > size;
    const hasPrevious = isForward ? scan.origin > 1 : hasMore;
    const hasNext = isForward ? hasMore : scan.origin < this.#getEndRow();
    const firstRow = this.#getGroupStart(groups[0]?.[0]?.row ?? scan.origin);
    if (!isForward && hasNext && scan.state === 'complete') {
      if (!hasMore) return void this.goTo(1); // so that the first page is full
      replaceQuery(this.context, { [positionName]: firstRow });
    }
    const drawButton = (/** @type {string} */ text, /** @type {(() => unknown) | false} */ onclick) =>
      h('button', { class: 'button', disabled: !onclick, onclick }, text);
    const nextRow = isForward ? this.#getGroupStart(scan.groups[size]?.[0]?.row) : scan.origin;
    const rowRange = [groups.at(0)?.at(0), groups.at(-1)?.at(-1)].map((row) => formatCount(row?.row ?? 0));
    this.element.ariaBusy = null;
    patchChildren(
      this.element,
      this.#drawStatus(scan),
      groups.length > 0 ? drawGroups(groups) : scan.state === 'complete' && drawEmpty(this.batch, !hasPrevious),
      (hasPrevious || hasNext) &&
        h(
          'div',
          { class: 'pager', 'data-key': 'pager' },
          h('span', 'muted', groups.length > 0 && `Rows ${rowRange.join(' to ')}`),
          drawButton('First', hasPrevious && (() => this.goTo(1))),
          drawButton('Previous', hasPrevious && (() => this.#goBack(firstRow))),
          drawButton('Next', hasNext && (() => this.goTo(nextRow))),
          drawButton(getEndTime(this.batch) ? 'Last' : 'Newest', hasNext && (() => this.goTo('last'))),
        ),
    );
  }

  /** @param {Scan} scan */
  #drawStatus(scan) {
    return drawScanStatus(scan, this.#getEndRow(), {
      resume: () => {
        this.#run(scan, true);
        this.#draw();
      },
      stop: () => {
        this.#cancellation.abort();
        scan.state = 'stopped';
        this.#draw();
      },
      restart: this.#isCostly(scan) && scan.version !== this.#getVersion() && (() => this.open(this.listing)),
    });
  }
}
