// Builds the document. Names from a trace reach it only as text nodes and as values of attributes.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => void)>} Attributes */

/**
 * An attribute that is a function is an event's handler, and one that is undefined is left out.
 * @param {string} tag @param {Attributes} attributes @param {(Child | Child[])[]} children
 */
export function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element.addEventListener(name.slice('on'.length), value);
    else if (value !== undefined) element.setAttribute(name, String(value));
  }
  fill(element, ...children);
  return element;
}

/** @param {Element} element @param {(Child | Child[])[]} children */
export function fill(element, ...children) {
  element.replaceChildren(.../** @type {(Node | string)[]} */ (children.flat().filter(Boolean)));
}

/** @param {string} id */
export const byId = id => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {(Child | Child[])[]} children */
export const hint = (...children) => make('p', {class: 'hint'}, ...children);

/**
 * `key` finds the button again when its part of the page has been drawn anew.
 * @param {string} key @param {() => void} onclick @param {Child | Child[]} label @param {Attributes} attributes
 */
export const button = (key, onclick, label, attributes = {}) =>
  make('button', {type: 'button', 'data-key': key, onclick, ...attributes}, label);

/** @param {string} key */
export function focusKey(key) {
  const found = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (found instanceof HTMLElement) found.focus({preventScroll: true});
}

/**
 * Runs `draw`, and gives the focus back to what stands in place of the element that had it.
 * @param {() => void} draw
 */
export function keepingFocus(draw) {
  const before = document.activeElement;
  draw();
  if (before instanceof HTMLElement && !before.isConnected && before.dataset.key) focusKey(before.dataset.key);
}

/**
 * The style of an element that has a bar behind its text.
 * @param {number} part @param {number} whole
 */
export const barStyle = (part, whole) => `--share:${Math.min(100, (100 * Math.abs(part)) / (whole || 1)).toFixed(1)}%`;
