// The tables and the panel of a difference between two runs.
import {diffCommand} from './commands.js';
import {button, hint, make} from './dom.js';
import {amount, count, duration, relativeChange, signed} from './format.js';
import {nameColumn} from './functions.js';
import {histogram} from './histogram.js';
import {drawLineTable, placeElement} from './lines.js';
import {nameButton} from './names.js';
import {go} from './state.js';
import {drawFunctionTable, table} from './table.js';
import {findName, rowsOf} from './view.js';

/** @typedef {import('./view.js').View} View */

const MOST_CHANGES_SHOWN = 12;

/** @param {Pair} pair */
const growthOf = ([before, after]) => after - before;

/** @param {Pair} pair @param {(size: number) => string} show */
const changeElement = (pair, show) =>
  make(
    'span',
    {class: ['less', 'same', 'more'][Math.sign(growthOf(pair)) + 1], title: pair.map(show).join(' \u2192 ')},
    signed(growthOf(pair), show),
  );

/**
 * Old, new and change of one cost.
 * @template Item
 * @param {Weight} weight @param {(item: Item) => Pair} pairOf
 * @returns {import('./table.js').Column<Item>[]}
 */
const pairColumns = (weight, pairOf) => [
  {label: 'Old', unit: weight, cell: item => amount(pairOf(item)[0], weight)},
  {label: 'New', unit: weight, cell: item => amount(pairOf(item)[1], weight)},
  {label: 'Change', cell: item => changeElement(pairOf(item), size => amount(size, weight))},
];

/**
 * Those that changed by this weight, the most first.
 * @template {Record<Weight, Pair>} Item @param {Item[]} items @param {Weight} weight
 */
const byChange = (items, weight) =>
  items
    .filter(item => growthOf(item[weight]) !== 0)
    .sort((a, b) => Math.abs(growthOf(b[weight])) - Math.abs(growthOf(a[weight])));

/** @param {View} view @param {ChangeData} change */
export function drawChangedFunctions(view, change) {
  const {weight, timed} = view;
  const cost = (/** @type {number} */ size) => amount(size, weight);
  const [self, total] =
    weight === 'time'
      ? /** @type {const} */ (['self', 'total'])
      : /** @type {const} */ (['instructions', 'total_instructions']);
  /**
   * @param {string} label @param {string} unit @param {Exclude<keyof ChangedRow, 'name'>} member
   * @param {(size: number) => string} show
   * @returns {import('./table.js').Column<ChangedRow>}
   */
  const column = (label, unit, member, show) => ({
    label: '\u0394 ' + label,
    unit,
    key: label.toLowerCase(),
    value: row => Math.abs(growthOf(row[member])),
    cell: row => changeElement(row[member], show),
  });
  drawFunctionTable(
    view,
    [
      nameColumn(view),
      column('Self', weight, self, cost),
      {label: '', cell: row => relativeChange(row[self])},
      column('Total', weight, total, cost),
      column('Calls', '', 'calls', count),
      ...(timed
        ? [
            column('Median', 'of a call', 'median', size => duration(size, true)),
            column('p99', 'of a call', 'p99', size => duration(size, true)),
          ]
        : []),
    ],
    change.rows,
    'self',
  );
}

/** @type {import('./table.js').Column<ChangedLine>} */
const CHANGED_LINE_COLUMN = {
  label: 'Line',
  kind: 'text',
  cell: ({file, line, text}) => [placeElement(file, line[1] || line[0]), make('code', {}, text?.trim())],
};

/** @param {View} view @param {ChangeData} change */
export function drawChangedLines(view, change) {
  const {weight} = view;
  drawLineTable(
    view,
    byChange(change.lines, weight),
    [
      CHANGED_LINE_COLUMN,
      {
        label: 'Function',
        kind: 'text narrow',
        cell: line => nameButton(view, line.name, `line ${line.file} ${line.line}`),
      },
      ...pairColumns(weight, (/** @type {ChangedLine} */ line) => line[weight]),
    ],
    ({file, line, name}) => ({file, number: line[1] || line[0], owner: name, frame: name}),
    'No line changed, or the binaries have no line tables.',
  );
}

/** @param {View} view @param {ChangeData['inlined']} all */
function inlinedSection(view, all) {
  const {weight} = view;
  const changed = byChange(all, weight).slice(0, MOST_CHANGES_SHOWN);
  return (
    changed.length !== 0 &&
    make(
      'section',
      {},
      make('h3', {}, 'Inlined code that changed most'),
      table(
        [
          {label: 'Function', kind: 'text', cell: item => nameButton(view, item.name, `inlined in ${item.host}`)},
          {label: 'In', kind: 'text narrow', cell: item => nameButton(view, item.host, `host of ${item.name}`)},
          ...pairColumns(weight, (/** @type {typeof all[0]} */ item) => item[weight]),
        ],
        changed,
      ),
    )
  );
}

/** @param {View} view @param {ChangeData} change */
export function changeOverview(view, change) {
  const {weight} = view;
  const all = change.rows.map(row => ({name: row.name, instructions: row.instructions, time: row.self}));
  /** @param {string} title @param {number} sign */
  const list = (title, sign) => {
    const items = byChange(all, weight)
      .filter(item => Math.sign(growthOf(item[weight])) === sign)
      .slice(0, MOST_CHANGES_SHOWN / 2);
    return make(
      'section',
      {},
      make('h3', {}, title),
      items.length === 0
        ? hint('None.')
        : table(
            [
              {label: 'Function', kind: 'text', cell: item => nameButton(view, item.name, title)},
              ...pairColumns(weight, (/** @type {typeof all[0]} */ item) => item[weight]),
            ],
            items,
          ),
    );
  };
  return [
    list('Functions whose self grew most', 1),
    list('Functions whose self shrank most', -1),
    inlinedSection(view, change.inlined),
  ];
}

/**
 * The chosen function's durations in one run, and the way there.
 * @param {View} view @param {'old' | 'new'} which
 */
function runSection({page, names, chosen}, which) {
  const run = page.runs[which === 'old' ? 0 : 1];
  const costs = (page.inlines && run.threads[0].inlined) || run.threads[0].real;
  const row = rowsOf(costs).get(findName(run.names, names[chosen][0], names[chosen][1]));
  return (
    row &&
    make(
      'section',
      {},
      make(
        'div',
        {class: 'heading'},
        make('h3', {}, `Durations in the ${which} run`),
        button(`open ${which}`, () => go({run: which}), 'Callers, causes and source'),
      ),
      row.whole === 0 ? hint('No call was seen from its start to its end.') : histogram(row, run.timed, Infinity, null),
    )
  );
}

/** @param {View} view @param {ChangeData} change */
export function changeSections(view, change) {
  const {chosen, weight, timed} = view;
  const row = change.rows.find(each => each.name === chosen);
  const time = (/** @type {number} */ size) => duration(size, true);
  /** @type {[string, Pair, (size: number) => string][]} */
  const measures = !row
    ? []
    : [
        ['Calls', row.calls, count],
        ['Self instructions', row.instructions, count],
        ['Total instructions', row.total_instructions, count],
        ['Self time', row.self, time],
        ['Total time', row.total, time],
        ['Median of a call', row.median, time],
        ['p99 of a call', row.p99, time],
      ];
  const lines = byChange(
    change.lines.filter(line => line.name === chosen),
    weight,
  ).slice(0, MOST_CHANGES_SHOWN);
  return [
    row &&
      make(
        'section',
        {id: 'measures'},
        table(
          [
            {label: '', kind: 'text', cell: ([label]) => label},
            {label: 'Old', cell: ([, pair, show]) => show(pair[0])},
            {label: 'New', cell: ([, pair, show]) => show(pair[1])},
            {label: 'Change', cell: ([, pair, show]) => changeElement(pair, show)},
            {label: '', cell: ([, pair]) => relativeChange(pair)},
          ],
          measures.filter(([, , show]) => timed || show !== time),
        ),
      ),
    lines.length !== 0 &&
      make(
        'section',
        {},
        make('h3', {}, 'Lines that changed most'),
        table([CHANGED_LINE_COLUMN, ...pairColumns(weight, (/** @type {ChangedLine} */ line) => line[weight])], lines),
      ),
    inlinedSection(
      view,
      change.inlined.filter(({name, host}) => name === chosen || host === chosen),
    ),
    runSection(view, 'old'),
    runSection(view, 'new'),
    make('section', {}, hint('All its changes: ', diffCommand(view.page, '--function', view.names[chosen][0]))),
  ];
}
