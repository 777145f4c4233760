// Draws the page for each state.
import {drawChangedFunctions, drawChangedLines} from './change.js';
import {byId, keepingFocus} from './dom.js';
import {Flame} from './flame.js';
import {drawFunctions} from './functions.js';
import {drawHeader} from './header.js';
import {drawLines} from './lines.js';
import {listenToPanel, watchColours} from './names.js';
import {drawOmissions} from './omissions.js';
import {drawPanel} from './panel.js';
import {watchState} from './state.js';
import {drawSearch, drawToolbar, listenToSearch} from './toolbar.js';
import {viewOf} from './view.js';

/** @typedef {import('./view.js').View} View */

/** @type {PageData} */
const PAGE = JSON.parse(byId('data').textContent ?? '');

/** @type {Flame | undefined} */
let flame;

/**
 * Each part, and what it depends on besides the run, the threads and inlined frames. To draw only those that change
 * keeps typing quick.
 * @type {[(view: View) => void, (keyof import('./state.js').State)[]][]}
 */
const PARTS = [
  [drawHeader, []],
  [drawToolbar, ['weight']],
  [drawSearch, ['search']],
  [drawPanel, ['weight', 'graph', 'function', 'binary', 'bar', 'call', 'code']],
  [
    view => (view.change ? drawChangedFunctions(view, view.change) : drawFunctions(view)),
    ['weight', 'search', 'sort', 'page', 'function', 'binary'],
  ],
  [
    view => (view.change ? drawChangedLines(view, view.change) : drawLines(view)),
    ['weight', 'graph', 'zoom', 'search'],
  ],
  [drawOmissions, ['graph']],
  [view => (flame ??= new Flame(view)).draw(view), ['weight', 'graph', 'zoom', 'search', 'function', 'binary']],
];

/** @type {View | undefined} */
let shownView;

/** @param {View} view @param {View} [before] */
function drawPage(view, before) {
  shownView = view;
  keepingFocus(() => {
    for (const [draw, keys] of PARTS) {
      if (keys.concat('run', 'threads', 'inline').some(key => view.state[key] !== before?.state[key])) draw(view);
    }
  });
}

// Without a single instruction there is only the warning to read.
document.body.classList.toggle(
  'empty',
  PAGE.runs.every(run => run.threads[0].real.instructions === 0),
);
listenToSearch();
listenToPanel();
watchState(state => drawPage(viewOf(PAGE, state), shownView));
watchColours(() => shownView && drawPage(shownView));
