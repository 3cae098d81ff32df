// @ts-check
/** @import { PreviewResult, RowRequest } from '../../core/types.js' */
import { APIError, encodeBody, getErrorMessage, sendRequest } from '../../core/api.js';
import { h } from '../../core/dom.js';
import { formatCount, formatPlural } from '../../core/format.js';
import { debounce } from '../../core/polling.js';
import { drawActionButton } from '../../components/actions.js';
import { drawNotice } from '../../components/layout.js';
import { isInputGone, rewordMessage } from './problems.js';

const allRowsTimeoutMs = 120_000;

/** Checks an input with the form's values as a create would: its first rows at once, and then all of them. */
export class Preview {
  /** @type {unknown} why a create would be rejected */
  rejection = null;
  /** @type {PreviewResult | undefined} */
  #result;
  #isChecking = false;
  #checkFailure = '';
  #request = { path: '', body: {}, signature: '' };
  /** Barge does not stop an abandoned check, so those of all rows run one at a time. */
  #allRowsCheck = Promise.resolve();
  #onChange;
  #onInputGone;

  /** @param {() => void} onChange @param {() => unknown} onInputGone */
  constructor(onChange, onInputGone) {
    this.#onChange = onChange;
    this.#onInputGone = onInputGone;
  }

  /**
   * Schedules a check unless the request is that of the last one, and reports whether it differs.
   * @param {string} path
   * @param {() => object} getBody may throw, which becomes the rejection
   */
  update(path, getBody) {
    try {
      const body = getBody();
      const signature = path + encodeBody(body);
      if (signature === this.#request.signature) return false;
      this.#request = { path, body, signature };
      this.#startCheck();
    } catch (error) {
      this.stop();
      this.#request.signature = '';
      this.rejection = error;
    }
    return true;
  }

  stop() {
    this.#check.cancel();
    this.#isChecking = false;
  }

  #startCheck() {
    this.#isChecking = true;
    this.#checkFailure = '';
    this.#check();
  }

  #check = debounce(async (isLatest) => {
    const { path, body } = this.#request;
    const checkRows = async (/** @type {boolean} */ checksAllRows) => {
      /** @type {PreviewResult} */
      const result = await sendRequest('POST', `${path}?all_rows=${checksAllRows}`, {
        body,
        timeoutMs: checksAllRows ? allRowsTimeoutMs : undefined,
      });
      if (!isLatest()) return;
      this.#result = result;
      this.rejection = result.rejection && new APIError(400, JSON.stringify({ error: result.rejection }));
      this.#isChecking = !checksAllRows && !result.rejection && !result.has_all_rows && result.row_count > 0;
      this.#onChange();
    };
    const handleFailure = (/** @type {unknown} */ error) => {
      if (!isLatest()) return;
      this.#isChecking = false;
      this.#result = undefined;
      this.rejection = null;
      this.#checkFailure = getErrorMessage(error);
      this.#onChange();
      if (isInputGone(error)) this.#onInputGone();
    };
    await checkRows(false).catch(handleFailure);
    this.#allRowsCheck = this.#allRowsCheck.then(async () => {
      if (isLatest() && this.#isChecking) await checkRows(true).catch(handleFailure);
    });
  });

  draw() {
    if (this.#checkFailure) {
      const retry = () => {
        this.#startCheck();
        this.#onChange();
      };
      const button = h('div', 'buttons', drawActionButton('Check again', retry));
      return drawNotice('warn', 'The rows have not been checked', this.#checkFailure, button);
    }
    const result = this.#result;
    if (!result) return this.#isChecking && h('p', 'muted', 'Checking the rows…');
    if (result.first_rows.length === 0)
      return !this.rejection && h('p', 'muted', 'Its rows are made and checked once that batch has ended.');
    return h(
      'div',
      'first-rows',
      h(
        'header',
        '',
        h('h3', '', 'The first rows, as they will be sent'),
        h('span', 'hint', this.#describeCheck(result)),
      ),
      ...result.first_rows.map(drawRequest),
      ...result.warnings.map(({ line, message }) =>
        h('p', 'warn-text', line > 0 && `Line ${formatCount(line)}: `, rewordMessage(message)),
      ),
    );
  }

  /** @param {PreviewResult} result */
  #describeCheck({ row_count: rowCount, skipped_count: skippedCount }) {
    if (this.#isChecking) return 'Checking all rows…';
    if (this.rejection) return '';
    const skipped = skippedCount > 0 ? `, ${formatCount(skippedCount)} skipped as empty` : '';
    return `${formatPlural(rowCount - skippedCount, 'valid request')}${skipped}`;
  }
}

/** @param {RowRequest} request */
const drawRequest = ({ custom_id: id, prompt, json }) =>
  h(
    'details',
    '',
    h('summary', '', h('code', 'clip', id), h('span', { class: 'excerpt', dir: 'auto' }, prompt)),
    h('pre', '', json),
  );
