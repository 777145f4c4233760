// All about the chosen function or, until there is one, where to start.
import {changeOverview, changeSections} from './change.js';
import {viewCommand} from './commands.js';
import {barStyle, button, byId, fill, hint, make} from './dom.js';
import {amount, count, counted, duration, percent, quantity} from './format.js';
import {chooseFunction, nameButton} from './names.js';
import {neighbourSection} from './neighbours.js';
import {causeElement, durationSections} from './slow_calls.js';
import {sourceSection} from './source.js';
import {go} from './state.js';
import {table} from './table.js';
import {findName, labelOf, rowsOf, wholeOf} from './view.js';

/** @typedef {import('./view.js').View} View */

const MOST_SUGGESTIONS = 6;

/** @param {View} view */
function overview(view) {
  const {run, costs, weight, timed} = view;
  const rows = rowsOf(costs);
  const whole = wholeOf(costs, weight);
  const hottest = [...rows.values()].sort((a, b) => b.self[weight] - a.self[weight]).slice(0, MOST_SUGGESTIONS);
  const slow = run.slow
    .map(each => ({...each, name: findName(run.names, each.function, '')}))
    .filter(each => each.causes.length !== 0 && rows.has(each.name));
  const slowItems = slow.map(each =>
    make(
      'li',
      {},
      make(
        'div',
        {},
        nameButton(view, each.name, 'slow'),
        make('span', {}, `${counted(each.slow_calls, 'call')} over ${quantity(each.threshold, timed)}`),
      ),
      make(
        'p',
        {},
        make('b', {class: 'more'}, `+${duration(each.causes[0].extra, timed)} `),
        causeElement(each.causes[0]),
      ),
    ),
  );
  return [
    hottest.length !== 0 &&
      make(
        'section',
        {},
        make('h3', {}, 'Hottest functions'),
        table(
          [
            {label: 'Function', kind: 'text', cell: row => nameButton(view, row.name, 'hot', true)},
            {
              label: 'Self',
              unit: weight,
              kind: 'share',
              cell: row => amount(row.self[weight], weight),
              style: row => barStyle(row.self[weight], hottest[0].self[weight]),
            },
            {label: 'Share', cell: row => percent(row.self[weight], whole)},
          ],
          hottest,
        ),
      ),
    slow.length !== 0 &&
      make(
        'section',
        {class: 'suggestions'},
        make(
          'div',
          {class: 'heading'},
          make('h3', {}, 'Slow calls, and their greatest cause'),
          make('span', {}, view.threads.kind !== 'all' && 'Of all threads.'),
        ),
        make('ul', {}, slowItems.slice(0, MOST_SUGGESTIONS)),
        slow.length > MOST_SUGGESTIONS &&
          make(
            'details',
            {},
            make('summary', {}, `${slow.length - MOST_SUGGESTIONS} more`),
            make('ul', {}, slowItems.slice(MOST_SUGGESTIONS)),
          ),
      ),
    hottest.length === 0 && make('section', {}, hint('No function ran.')),
  ];
}

/** @param {View} view @param {import('./view.js').Row} row */
function figures({timed, weight}, row) {
  const spread = (/** @type {number} */ value) => (row.whole !== 0 ? duration(value, timed) : '\u2013');
  const all = [
    ['calls', count(row.calls)],
    [`total ${weight}`, amount(row.total[weight], weight)],
    [`self ${weight}`, amount(row.self[weight], weight)],
    ['median', spread(row.median)],
    ['p99', spread(row.p99)],
    ['max', spread(row.max)],
  ];
  return make(
    'dl',
    {id: 'figures'},
    all.map(([label, value]) => make('div', {}, make('dt', {}, label), make('dd', {}, value))),
  );
}

/**
 * Why a function has no row.
 * @param {View} view
 */
function absenceOfRow(view) {
  const {threads, chosen, inlines} = view;
  if (!inlines && threads.inlined && rowsOf(threads.inlined).has(chosen)) {
    return hint(
      'It ran only inlined. ',
      button('show inlined', () => go({inline: 'on'}), 'Show inlined frames'),
    );
  }
  const isCut = view.costs.rows.length < view.costs.function_count;
  return hint(
    'It did not run where the page\u2019s filters and the chosen threads pass',
    isCut
      ? [', or cost too little to be in this page: ', viewCommand(view, 'calls', '--function', view.names[chosen][0])]
      : '.',
  );
}

/** @param {View} view */
function functionSections(view) {
  const row = rowsOf(view.costs).get(view.chosen);
  return [
    row ? figures(view, row) : make('section', {}, absenceOfRow(view)),
    neighbourSection(view, row?.total[view.weight] ?? 0),
    ...(row ? durationSections(view, row) : []),
    sourceSection(view),
  ];
}

/** @param {View} view */
function functionHeading({names, chosen, graph}) {
  const name = names[chosen];
  const frames = graph.framesOf(chosen);
  const zoom = () => {
    go({zoom: String(graph.id[graph.widest(frames)])});
    byId('flame-window').scrollIntoView({block: 'nearest'});
  };
  return make(
    'div',
    {class: 'top'},
    make(
      'div',
      {},
      make('h2', {tabindex: -1, 'data-key': 'panel'}, labelOf(name)),
      make('small', {}, name[1]),
      name[2] && make('details', {}, make('summary', {}, 'Full name'), make('code', {}, name[0])),
    ),
    frames.length !== 0
      ? button(
          'zoom in',
          zoom,
          frames.length === 1 ? 'Zoom to its frame' : `Zoom to the widest of ${count(frames.length)} frames`,
        )
      : make('small', {}, 'It has no frame in this graph.'),
    button('close', () => chooseFunction(['', '']), '\u00d7', {class: 'close', 'aria-label': 'Close'}),
  );
}

/** @param {View} view */
export function drawPanel(view) {
  const panel = byId('panel');
  const {chosen, change, state} = view;
  const subject = `${state.function}\n${state.binary}`;
  const wasScrolled = panel.scrollTop;
  const scrolled = panel.dataset.subject === subject ? wasScrolled : 0;
  if (chosen < 0) {
    fill(
      panel,
      make(
        'div',
        {class: 'top'},
        make(
          'div',
          {},
          make('h2', {tabindex: -1, 'data-key': 'panel'}, 'Where to start'),
          make(
            'small',
            {},
            state.function
              ? `${state.function} is not in this run.`
              : 'Choose a function here, in the graph or in a table.',
          ),
        ),
      ),
      change ? changeOverview(view, change) : overview(view),
    );
  } else {
    fill(panel, functionHeading(view), change ? changeSections(view, change) : functionSections(view));
  }
  panel.dataset.subject = subject;
  if (wasScrolled !== 0) panel.scrollTop = scrolled; // which forces a layout
}
