// Functions as the page shows them: their colours, and the buttons that choose them.
import {button, byId, focusKey, make} from './dom.js';
import {LEFT_OUT_FRAME} from './graph.js';
import {go} from './state.js';
import {labelOf, remembered, rowsOf} from './view.js';

/** @typedef {import('./view.js').View} View */

/** Blue and violet are for what is chosen or searched for. */
const BINARY_HUES = [30, 165, 50, 100, 350, 190];

/** @param {NameData[]} names @param {number} name @returns {NameData} */
export const nameOfFrame = (names, name) => names[name] ?? [name === LEFT_OUT_FRAME ? '[left out]' : 'all', ''];

/** @param {NameData} name */
export const choiceOf = name => ({function: name[0], binary: name[1]});

/**
 * A hue for each binary, the busiest first, and a shade for each function.
 * @param {RunData} run @param {NameData} name
 */
export function tintOf(run, [name, binary]) {
  if (!binary)
    return name === '[lost trace]' ? {hue: 0, saturation: 1, shade: 1} : {hue: 220, saturation: 0.15, shade: 0};
  const ranks = remembered(run, 'binaries', () => {
    const sums = new Map();
    for (const row of rowsOf(run.threads[0].real).values()) {
      sums.set(run.names[row.name][1], (sums.get(run.names[row.name][1]) ?? 0) + row.self.instructions);
    }
    return new Map([...sums].sort((a, b) => b[1] - a[1]).map(([each], rank) => [each, rank]));
  });
  let hash = name.length;
  for (let at = Math.max(0, name.length - 24); at < name.length; ++at) hash = (hash * 31 + name.charCodeAt(at)) % 1009;
  const hue = BINARY_HUES[(ranks.get(binary) ?? 0) % BINARY_HUES.length] + (hash % 15) - 7;
  const isGlaring = hue > 70 && hue < 210;
  return {hue, saturation: isGlaring ? 0.6 : 1, shade: (hash % 8) / 7};
}

const DARK_SCHEME = matchMedia('(prefers-color-scheme: dark)');

/** @param {{hue: number, saturation: number, shade: number}} tint */
export const colourOf = ({hue, saturation, shade}) =>
  DARK_SCHEME.matches
    ? `hsl(${hue} ${48 * saturation}% ${29 + 8 * shade}%)`
    : `hsl(${hue} ${80 * saturation}% ${84 - 11 * shade}%)`;

/** @param {() => void} listener */
export const watchColours = listener => DARK_SCHEME.addEventListener('change', listener);

/**
 * @param {View} view @param {number} index @param {string} place tells it from other buttons for that function
 * @param {boolean} withBinary
 */
export function nameButton(view, index, place, withBinary = false) {
  const name = view.names[index];
  const title = name[1] ? `${name[0]} (${name[1]})` : name[0];
  if (!name[1]) return make('span', {class: 'name absent', title}, name[0]);
  const label = [labelOf(name), withBinary && !name[0].startsWith(name[1] + '+') && make('small', {}, name[1])];
  return button(`${place} ${index}`, () => chooseFunction(name), label, {class: 'name', title});
}

/** The button outside the panel that last chose a function. */
let panelOpener = '';

/**
 * Takes the focus to the panel too.
 * @param {NameData} name
 */
export function chooseFunction(name) {
  const panel = byId('panel');
  const opener = document.activeElement;
  if (opener instanceof HTMLElement && !panel.contains(opener)) panelOpener = opener.dataset.key ?? '';
  go(choiceOf(name));
  focusKey('panel');
  // On a narrow screen the panel is below the table.
  if (getComputedStyle(panel).position !== 'sticky') panel.scrollIntoView();
}

/** Escape takes it back. */
export function listenToPanel() {
  byId('panel').addEventListener('keydown', event => {
    if (event.key !== 'Escape') return;
    focusKey(panelOpener);
    document.activeElement?.scrollIntoView({block: 'nearest'});
  });
}
