// All that the reader has chosen. It lives in the URL's fragment, so a view can be reloaded, sent and gone back from.

const BLANK_STATE = {
  run: '', // of a difference: 'old' or 'new'; otherwise the change
  threads: '', // 'p' and a pid, or 't' and a tid
  weight: '', // if not the page's own
  inline: '', // 'on' or 'off', likewise
  graph: '', // 'up'
  zoom: '', // a frame's id
  search: '',
  sort: '', // a column's key, after a minus sign if reversed
  page: '', // of the table, from 0
  function: '',
  binary: '',
  bar: '', // the least duration of a histogram's bucket
  call: '', // its id
  code: '', // 'assembly'
};

/** @typedef {typeof BLANK_STATE} State */

/**
 * A change of one member voids these others, unless it sets them too.
 * @type {Partial<Record<keyof State, (keyof State)[]>>}
 */
const VOIDED = {
  run: ['threads', 'zoom', 'sort', 'page', 'bar', 'call'],
  threads: ['zoom', 'page', 'bar', 'call'],
  inline: ['zoom', 'page'],
  graph: ['zoom'],
  weight: ['page'],
  search: ['page'],
  sort: ['page'],
  function: ['bar', 'call'],
  binary: ['bar', 'call'],
  bar: ['call'],
};

const STATE_KEYS = /** @type {(keyof State)[]} */ (Object.keys(BLANK_STATE));

let currentState = BLANK_STATE;

/** @type {(state: State) => void} */
let stateListener = () => undefined;

function readUrl() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  currentState = {...BLANK_STATE};
  for (const key of STATE_KEYS) currentState[key] = fragment.get(key) ?? '';
  stateListener(currentState);
}

/**
 * Tells `listener` the state now, and after every change.
 * @param {(state: State) => void} listener
 */
export function watchState(listener) {
  stateListener = listener;
  addEventListener('popstate', readUrl);
  readUrl();
}

/** @param {Partial<State>} changes @param {boolean} replace whether Back passes over the present state */
export function go(changes, replace = false) {
  const changed = STATE_KEYS.filter(key => key in changes && changes[key] !== currentState[key]);
  if (changed.length === 0) return;
  const voided = changed.flatMap(key => VOIDED[key] ?? []).map(key => [key, '']);
  currentState = {...currentState, ...Object.fromEntries(voided), ...changes};
  const fragment = '#' + new URLSearchParams(Object.entries(currentState).filter(([, value]) => value));
  try {
    history[replace ? 'replaceState' : 'pushState'](null, '', fragment);
  } catch (error) {
    // A browser may refuse this in a sandbox, or if it comes too often. The view still changes.
    if (!(error instanceof DOMException)) throw error;
  }
  stateListener(currentState);
}
