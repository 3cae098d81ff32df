// @ts-check
/** @import { Batch, RetryNode } from '../../core/types.js' */
import { h } from '../../core/dom.js';
import { formatCount } from '../../core/format.js';
import { deleteValue, loadValue, saveValue } from '../../core/storage.js';
import { confirmAction } from '../../components/actions.js';
import { createJSONControl } from '../../components/json-control.js';
import { createCheckbox, drawField } from '../../components/layout.js';
import { countUnretried, startRetry } from './retries.js';

/**
 * Opens the dialog that runs the chosen kinds of the batch's rows again, with other parameters.
 * @param {Batch} batch
 * @param {RetryNode[]} retryTree
 */
export function confirmRedo(batch, retryTree) {
  const { failedCount, incompleteCounts } = countUnretried(batch, retryTree);
  const kinds = incompleteCounts.map(([kind, rows]) => createCheckbox(kind, `${formatCount(rows)} ${kind}`, true));
  const failed = createCheckbox('failed', `${formatCount(failedCount)} that failed or did not run`, failedCount > 0);
  const params = createJSONControl('params', '{"max_tokens": 2000}');
  const storageName = `redo/${batch.id}`;
  params.control.value = loadValue(storageName) ?? '';
  params.control.dispatchEvent(new Event('input'));
  params.control.addEventListener('input', () => saveValue(storageName, params.control.value));
  const content = h(
    'div',
    'stack',
    h(
      'fieldset',
      'field',
      h('legend', 'name', 'Rows'),
      ...kinds.map(({ element }) => element),
      failedCount > 0 && failed.element,
    ),
    drawField('Parameters', params.control, 'JSON. It replaces these fields of each request, and may name a model.'),
  );
  confirmAction({ title: 'Run rows again', verb: 'Start batch', style: 'primary', content }, async () => {
    const include = kinds.filter(({ input }) => input.checked).map(({ input }) => input.name);
    if (include.length === 0 && !failed.input.checked) throw new Error('Choose at least one kind of row.');
    const excludesFailed = failed.input.checked ? undefined : true;
    await startRetry(batch, retryTree, { include, exclude_failed: excludesFailed, params: params.value() });
    deleteValue(storageName);
  });
}
