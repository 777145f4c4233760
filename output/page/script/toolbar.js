// The choices that hold for the whole page.
import {button, byId, fill, make} from './dom.js';
import {counted, percent} from './format.js';
import {go} from './state.js';
import {threadsKey} from './view.js';

/** @typedef {import('./view.js').View} View */

const searchBox = () => /** @type {HTMLInputElement} */ (byId('search'));

/**
 * Buttons of which one is pressed.
 * @param {string} label @param {keyof import('./state.js').State} key @param {string} current
 * @param {[value: string, text: string, title?: string][]} choices
 */
export const switcher = (label, key, current, choices) =>
  make(
    'div',
    {class: 'switch', role: 'group', 'aria-label': label},
    choices.map(([value, text, title]) =>
      button(`${key} ${value}`, () => go({[key]: value}), text, {'aria-pressed': value === current, title}),
    ),
  );

/** @param {View} view */
function threadMenu({run, threads}) {
  const all = run.threads[0];
  const options = run.threads.map(each => {
    const share = percent(each.real.instructions, all.real.instructions);
    const nested = run.threads.some(({kind, pid}) => kind === 'process' && pid === each.pid);
    const text = {
      all: `All ${counted(each.threads, 'thread')}`,
      process: `${each.name}, process ${each.pid}, ${counted(each.threads, 'thread')} (${share})`,
      thread: `${nested ? '\u2003' : ''}${each.name}, thread ${each.tid} (${share})`,
    }[each.kind];
    return make('option', {value: threadsKey(each), selected: each === threads ? '' : undefined}, text);
  });
  const onchange = (/** @type {{target: HTMLSelectElement}} */ event) => go({threads: event.target.value});
  return make('select', {id: 'threads', 'data-key': 'threads', 'aria-label': 'Thread or process', onchange}, options);
}

/** @param {View} view */
export function drawToolbar(view) {
  const {page, run, change, state, inlines} = view;
  const canInline = !change && view.threads.inlined !== null;
  fill(
    byId('choices'),
    page.change &&
      switcher('Run', 'run', change ? '' : state.run, [
        ['', 'Change'],
        ['old', 'Old'],
        ['new', 'New'],
      ]),
    !change && run.threads.length > 1 && threadMenu(view),
    view.timed &&
      switcher('Weight', 'weight', view.weight, [
        ['instructions', 'Instructions'],
        ['time', 'Time'],
      ]),
    canInline &&
      button('inline', () => go({inline: inlines ? 'off' : 'on'}), 'Inlined frames', {
        class: 'toggle',
        'aria-pressed': inlines,
      }),
  );
}

/** @param {View} view */
export function drawSearch({state}) {
  if (searchBox().value !== state.search) searchBox().value = state.search;
}

export function listenToSearch() {
  let typing = false; // Back undoes a search, not a letter
  searchBox().addEventListener('input', () => {
    go({search: searchBox().value}, typing);
    typing = true;
  });
  for (const end of ['blur', 'popstate']) addEventListener(end, () => (typing = false), true);
  searchBox().addEventListener('keydown', event => {
    const first = document.querySelector('#functions tbody button');
    if (event.key === 'Enter' && first instanceof HTMLElement) first.click();
  });
  addEventListener('keydown', event => {
    if (event.key !== '/' || event.target === searchBox() || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    searchBox().focus();
    searchBox().select();
  });
}
