// @ts-check
// All elements are created here, and a string only becomes a text node or an attribute value, never markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => unknown)>} Attributes */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | string} [attributes] a string is the class
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  return populateElement(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export function svg(tag, attributes, ...children) {
  return populateElement(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes | string} attributes
 * @param {Child[]} children
 */
function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(
    typeof attributes === 'string' ? { class: attributes || undefined } : attributes,
  )) {
    if (typeof value === 'function') Reflect.set(element, name, value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? '' : String(value));
  }
  element.append(...convertToNodes(children));
  return element;
}

/** @param {Child[]} children */
function convertToNodes(children) {
  return children.flatMap((child) => (!child ? [] : typeof child === 'string' ? new Text(child) : child));
}

/**
 * Updates the children of parent in place to match children, so that focus and text selection survive a refresh. An
 * element with data-key is matched by that key.
 * @param {Element} parent
 * @param {...Child} children
 */
export function patchChildren(parent, ...children) {
  const unmatched = [...parent.childNodes];
  const patched = convertToNodes(children).map((desired) => {
    const index = unmatched.findIndex(
      (existing) => existing.nodeName === desired.nodeName && getKey(existing) === getKey(desired),
    );
    const [existing] = index < 0 ? [] : unmatched.splice(index, 1);
    return existing ? patchNode(existing, desired) : desired;
  });
  for (const node of unmatched) node.remove();
  patched.forEach((node, index) => {
    if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] ?? null);
  });
}

/** @param {Node} node */
const getKey = (node) => (node instanceof Element ? node.getAttribute('data-key') : null);

// These attributes are set by the user and by pending actions, so patchNode does not overwrite them.
const preservedAttributes = ['open', 'aria-busy'];

/** @param {Node} existing @param {Node} desired */
function patchNode(existing, desired) {
  if (existing instanceof Element && desired instanceof Element) {
    for (const name of new Set([...existing.getAttributeNames(), ...desired.getAttributeNames()])) {
      const value = desired.getAttribute(name);
      if (preservedAttributes.includes(name) || value === existing.getAttribute(name)) continue;
      if (value === null) existing.removeAttribute(name);
      else existing.setAttribute(name, value);
    }
    Reflect.set(existing, 'onclick', Reflect.get(desired, 'onclick'));
    patchChildren(existing, ...desired.childNodes);
  } else if (existing.nodeValue !== desired.nodeValue) {
    existing.nodeValue = desired.nodeValue;
  }
  return existing;
}
