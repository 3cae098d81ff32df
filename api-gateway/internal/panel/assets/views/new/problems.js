// @ts-check
// Converts the API's errors, which name its fields and the flags of the command line, to the form's own terms.
/** @import { Problem } from '../../core/types.js' */
import { APIError, getErrorMessage } from '../../core/api.js';

/**
 * @typedef {object} FormProblem
 * @property {string} field the name of the control that causes it, or empty
 * @property {number} line 0 if it has none
 * @property {string} message
 * @property {boolean} [isMissingInput] the field is still empty
 */

/**
 * @typedef {{ model?: string, models?: string[], system?: string, template?: string, prompt_column?: string,
 *   id_column?: string }} Options
 */

/** Says that the template is empty, with which the API would silently send the prompt column. */
export class EmptyTemplateError extends Error {}

/**
 * Reports whether error says that the input itself does not exist, and not a batch that a field names.
 * @param {unknown} error
 */
export const isInputGone = (error) => error instanceof APIError && error.status === 404 && !error.param;

/** @type {[RegExp, string][]} */
const replacements = [
  [/ \(in the API: [^)]*\)/g, ''],
  [/add --each-file/g, 'use the command line'],
  [/add (?=--(no-header|send-extra-fields))/g, 'turn on '],
  [/--no-header/g, '“The first line is data”'],
  [/--send-extra-fields/g, '“Send unknown fields”'],
  [/--prompt-column or --template/g, 'the field “Prompt”'],
  [/with --prompt-column (\S+?)(?=\.?( |$))/g, 'by choosing $1 as “Prompt”'],
  [/--prompt-column/g, '“Prompt”'],
  [/(a template such as )?--template/g, 'the template'],
  [/with --id-column/g, 'as “Id”'],
  [/--system '(.*?)' sends a system prompt/g, 'To send one, write $1 in “System prompt”'],
  [/--model/g, 'the field “Model”'],
  [/--sheet NAME/g, 'the field “Sheet”'],
  [/with --limit (\d+)/g, 'by setting “Rows to run” to $1'],
  [/^duplicate custom_id/, 'duplicate id'],
  [/\bcustom_id is (?=longer|empty)/, 'the id is '],
  [/\bcompletion_window\b/g, 'the deadline'],
  [/\bwebhook_url\b/g, 'this URL'],
  [/\bcolumn_prefix\b/g, 'the prefix'],
  [/\breuse_batch_ids\b/g, 'this field'],
  [/^timezone\b/, 'the time zone'],
  [/^params: /, ''],
  [/^params\b/, 'this field'],
  [/^system\b/, 'the system prompt'],
  [/^models names/, 'the list names'],
  [/^no route serves the model/, 'Barge has no upstream for the model'],
];

/**
 * Rewords message as a sentence. The quoted parts are the user's text, and stay as they are.
 * @param {string} message
 */
export function rewordMessage(message) {
  const text = message
    .split(/("(?:[^"\\]|\\.)*")/)
    .map((part, index) => (index % 2 ? part : replacements.reduce((old, pair) => old.replace(...pair), part)))
    .join('');
  return text.charAt(0).toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? '' : '.');
}

/** @type {[RegExp, string][]} the field of an invalid_option, by its message without the quoted parts */
const fieldsByMessage = [
  [/^params|^the model is given twice/, 'params'],
  [/^system|system prompt$/, 'system'],
  [/^(the )?template|^the placeholder/, 'template'],
  [/schema|\$ref/, 'schema'],
  [/samples/, 'samples'],
  [/\bmodels\b/, 'model'],
  [/^column_prefix/, 'column_prefix'],
  [/^limit/, 'limit'],
];

/** @param {Problem} problem @param {Options} options @returns {Omit<FormProblem, 'message'> & { message?: string }} */
function locateProblem({ code, line, message }, options) {
  const promptField = options.template ? 'template' : 'prompt_column';
  const mentions = (/** @type {string | undefined} */ name) => name && message.includes(JSON.stringify(name));
  const models = options.models ?? [options.model];
  if (code === 'missing_model' && !models[0])
    return { field: 'model', line: 0, message: 'Choose a model', isMissingInput: true };
  if (code.startsWith('model_not_') && models.some(mentions)) return { field: 'model', line: 0 };
  if (code.endsWith('_custom_id')) return { field: 'id_column', line };
  if (code === 'invalid_prompt') return { field: promptField, line };
  if (code === 'url_mismatch' && line === 0) return { field: 'endpoint', line };
  if (code === 'invalid_option') {
    const unquoted = message.replace(/".*"/, '');
    return { field: fieldsByMessage.find(([pattern]) => pattern.test(unquoted))?.[1] ?? '', line };
  }
  if (code !== 'missing_column') return { field: '', line };
  const column = /"(.*?)"/.exec(message)?.[1] ?? '';
  if (column === options.id_column) return { field: 'id_column', line };
  if (options.system?.includes('{{') && options.system.includes(column)) return { field: 'system', line };
  if (options.template || options.prompt_column) return { field: promptField, line };
  return { field: promptField, line: 0, message: 'Choose the column that holds the prompt', isMissingInput: true };
}

/**
 * @param {unknown} error
 * @param {Options} options those of the request that failed
 * @returns {FormProblem[]}
 */
export function listProblems(error, options) {
  if (error instanceof EmptyTemplateError)
    return [{ field: 'template', line: 0, message: 'Write the template', isMissingInput: true }];
  if (!(error instanceof APIError)) return [{ field: '', line: 0, message: getErrorMessage(error) }];
  if (error.problems.length === 0)
    return [{ field: error.param ?? '', line: 0, message: rewordMessage(error.message) }];
  return error.problems.map((problem) => ({
    message: rewordMessage(problem.message),
    ...locateProblem(problem, options),
  }));
}
