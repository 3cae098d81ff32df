// @ts-check
import { h } from '../../core/dom.js';

/**
 * Creates the control that calls addFile with each file that is selected, or dropped anywhere on the page.
 * @param {(file: File, isDirectory: boolean) => void} addFile
 */
export function createDropZone(addFile) {
  const picker = h('input', { type: 'file', multiple: true, class: 'visually-hidden' });
  picker.onchange = () => {
    for (const file of picker.files ?? []) addFile(file, false);
    picker.value = ''; // so that a corrected file can be chosen again
  };
  const element = h(
    'label',
    'drop-zone',
    picker,
    h('strong', '', 'Drop files here, or ', h('span', 'link', 'choose them')),
    h('span', 'muted', 'CSV, Excel, Parquet, JSONL or a list of prompts. Each file becomes a batch.'),
  );
  /** @param {DragEvent} event */
  const handleDrag = (event) => {
    if (!event.dataTransfer?.types.includes('Files')) return;
    event.preventDefault();
    element.classList.toggle('over', event.type === 'dragover');
    if (event.type !== 'drop') return;
    for (const item of event.dataTransfer.items) {
      const file = item.getAsFile();
      if (file) addFile(file, Boolean(item.webkitGetAsEntry()?.isDirectory));
    }
  };
  /** @param {AbortSignal} signal */
  const listen = (signal) => {
    for (const type of /** @type {const} */ (['dragover', 'dragleave', 'drop']))
      addEventListener(type, handleDrag, { signal });
  };
  return { element, listen };
}
