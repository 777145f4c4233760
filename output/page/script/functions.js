// The table of functions.
import {barStyle} from './dom.js';
import {amount, count, duration} from './format.js';
import {sparkline} from './histogram.js';
import {nameButton} from './names.js';
import {drawFunctionTable} from './table.js';
import {labelOf, remembered, rowsOf, wholeOf} from './view.js';

/** @typedef {import('./view.js').View} View */
/** @typedef {import('./view.js').Row} Row */

/** @template {{name: number}} Item @param {View} view @returns {import('./table.js').Column<Item>} */
export function nameColumn(view) {
  const keys = remembered(view.names, 'sort keys', () => view.names.map(name => labelOf(name).toLowerCase()));
  return {
    label: 'Function',
    kind: 'text',
    key: 'name',
    value: item => keys[item.name],
    cell: item => nameButton(view, item.name, 'row', true),
  };
}

/** @param {View} view */
export function drawFunctions(view) {
  const {weight, timed, costs} = view;
  const rows = [...rowsOf(costs).values()];
  const whole = wholeOf(costs, weight);
  const longest = rows.reduce((most, row) => Math.max(most, row.max), 1);
  /** @param {string} label @param {'total' | 'self'} key @returns {import('./table.js').Column<Row>} */
  const cost = (label, key) => ({
    label,
    key,
    unit: weight,
    kind: 'share',
    value: row => row[key][weight],
    cell: row => amount(row[key][weight], weight),
    style: row => barStyle(row[key][weight], whole),
  });
  /** @param {string} label @param {'median' | 'p99' | 'max'} key @returns {import('./table.js').Column<Row>} */
  const spread = (label, key) => ({
    label,
    key,
    unit: timed ? 'of a call' : 'instructions',
    value: row => (row.whole ? row[key] : -1),
    cell: row => (row.whole ? duration(row[key], timed) : '\u2013'),
  });
  drawFunctionTable(
    view,
    [
      nameColumn(view),
      {label: 'Calls', key: 'calls', value: row => row.calls, cell: row => count(row.calls)},
      cost('Total', 'total'),
      cost('Self', 'self'),
      spread('Median', 'median'),
      spread('p99', 'p99'),
      spread('Max', 'max'),
      {label: 'Durations', unit: 'log scales', kind: 'spark', cell: row => sparkline(row, longest)},
    ],
    rows,
    'total',
  );
}
