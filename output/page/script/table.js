// Tables, and one that sorts and turns pages.
import {button, byId, fill, make} from './dom.js';
import {count} from './format.js';
import {go} from './state.js';

/** @typedef {import('./dom.js').Child} Child */
/**
 * @template Item
 * @typedef {object} Column
 * @property {string} label
 * @property {(item: Item) => Child | Child[]} cell
 * @property {string} [unit] shown below the label
 * @property {string} [kind] a class of the style sheet; by default the column holds numbers
 * @property {(item: Item) => string} [style]
 * @property {string} [key] if the table can be sorted by it
 * @property {(item: Item) => number | string} [value] numbers fall, and names rise
 */

const ROWS_OF_PAGE = 50;

/**
 * Up and Down go from row to row.
 * @param {KeyboardEvent} event
 */
function stepThroughRows(event) {
  const row = event.target instanceof Element ? event.target.closest('tr') : null;
  const next = {ArrowDown: row?.nextElementSibling, ArrowUp: row?.previousElementSibling}[event.key]?.querySelector(
    'button',
  );
  if (!next) return;
  event.preventDefault();
  next.focus();
}

/**
 * A click anywhere in a row is one on its first button.
 * @param {MouseEvent} event
 */
function clickRow({target}) {
  if (!(target instanceof Element) || target.closest('button') || !getSelection()?.isCollapsed) return;
  target.closest('tr')?.querySelector('button')?.click();
}

/**
 * @template Item
 * @param {Column<Item>[]} columns @param {Item[]} items @param {(item: Item) => boolean} isChosen
 * @param {string} sort as in the state
 */
export function table(columns, items, isChosen = () => false, sort = '') {
  const heads = columns.map(({label, unit, kind, key}) => {
    const text = [label, unit && make('small', {}, unit)];
    const order = (key === 'name') === sort.startsWith('-') ? 'descending' : 'ascending';
    return make(
      'th',
      {scope: 'col', class: kind, 'aria-sort': key && sort.replace('-', '') === key ? order : undefined},
      key ? button(`sort ${key}`, () => go({sort: sort === key ? '-' + key : key}), text) : text,
    );
  });
  const rows = items.map(item =>
    make(
      'tr',
      {'aria-current': isChosen(item) || undefined},
      columns.map(({cell, kind, style}) => make('td', {class: kind, style: style?.(item)}, cell(item))),
    ),
  );
  return make(
    'table',
    {},
    make('thead', {}, make('tr', {}, heads)),
    make('tbody', {onkeydown: stepThroughRows, onclick: clickRow}, rows),
  );
}

/** @template Item @param {Item[]} items @param {(item: Item) => number | string} value @param {boolean} reversed */
function sortedBy(items, value, reversed) {
  const keyed = items.map(item => ({item, key: value(item)}));
  const sign = (typeof keyed[0]?.key === 'string') === reversed ? -1 : 1;
  return keyed.sort((a, b) => (a.key === b.key ? 0 : a.key < b.key ? -sign : sign)).map(({item}) => item);
}

/**
 * Fills the card of functions with the page that the state asks for.
 * @template {{name: number}} Item @param {import('./view.js').View} view @param {Column<Item>[]} columns
 * @param {Item[]} all @param {string} usualSort
 */
export function drawFunctionTable({state, matches, chosen}, columns, all, usualSort) {
  const columnOf = (/** @type {string} */ sort) => columns.find(({key}) => key === sort.replace('-', ''));
  const sort = columnOf(state.sort) ? state.sort : usualSort;
  const found = matches ? all.filter(item => matches[item.name]) : all;
  const items = sortedBy(found, columnOf(sort)?.value ?? (() => 0), sort.startsWith('-'));
  const last = Math.max(Math.ceil(items.length / ROWS_OF_PAGE) - 1, 0);
  const page = Math.min(Math.max(Math.trunc(Number(state.page)) || 0, 0), last);
  const shown = items.slice(page * ROWS_OF_PAGE, (page + 1) * ROWS_OF_PAGE);
  /** @param {string} label @param {string} text @param {number} to */
  const turn = (label, text, to) =>
    button(label, () => to >= 0 && to <= last && go({page: String(to || '')}), text, {
      'aria-label': label,
      'aria-disabled': to < 0 || to > last,
    });
  const range =
    last === 0 ? '' : `${count(page * ROWS_OF_PAGE + 1)}\u2013${count(page * ROWS_OF_PAGE + shown.length)} of `;
  fill(
    byId('function-pages'),
    make(
      'span',
      {role: 'status'},
      range + count(items.length) + (matches ? ` that match, of ${count(all.length)}` : ''),
    ),
    last !== 0 &&
      make('div', {class: 'switch'}, turn('Previous page', '\u2039', page - 1), turn('Next page', '\u203a', page + 1)),
  );

  const box = byId('functions');
  const listing = `${sort} ${page} ${state.search}`;
  const content = `${listing} ${state.run} ${state.threads} ${state.inline} ${state.weight}`;
  if (box.dataset.content === content) {
    // Only the choice has changed, and to lay the table out anew is slow.
    box.querySelectorAll('tbody tr').forEach((row, index) => {
      if (shown[index].name === chosen) row.setAttribute('aria-current', 'true');
      else row.removeAttribute('aria-current');
    });
    return;
  }
  box.dataset.content = content;
  const wasScrolled = box.scrollTop;
  const scrolled = box.dataset.listing === listing ? wasScrolled : 0;
  fill(
    box,
    table(columns, shown, item => item.name === chosen, sort),
  );
  box.dataset.listing = listing;
  if (wasScrolled !== 0) box.scrollTop = scrolled; // which forces a layout
}
