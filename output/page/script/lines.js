// The hottest lines of source, among the functions that the search and the zoom leave.
import {barStyle, byId, fill, hint, make} from './dom.js';
import {count, fileName, percent} from './format.js';
import {nameButton, nameOfFrame} from './names.js';
import {table} from './table.js';
import {labelOf, remembered} from './view.js';

/** @typedef {import('./view.js').View} View */

const MOST_LINES_SHOWN = 30;

/**
 * By function, 1 if it has a frame where the graph is zoomed to; null if it is not zoomed.
 * @param {View} view
 */
function functionsInZoom({graph, zoom, names, bottomUp}) {
  if (zoom === 0) return null;
  const inside = new Uint8Array(names.length);
  if (bottomUp)
    inside[graph.name[graph.ancestors(zoom)[1] ?? zoom]] = 1; // all the cost is the top function's
  else for (let frame = zoom; frame < graph.end[zoom]; ++frame) inside[graph.name[frame]] = 1;
  return inside;
}

/** @param {string} file @param {number} line */
export const placeElement = (file, line) =>
  make('span', {class: 'place', title: `${file}:${line}`}, `${fileName(file)}:${line}`);

/**
 * Fills the card of lines.
 * @template Line
 * @param {View} view @param {Line[]} all @param {import('./table.js').Column<Line>[]} columns
 * @param {(line: Line) => {file: string, number: number, owner: number, frame: number}} describe `frame` is the
 * function that the graph shows it in
 * @param {string} none why there may be no lines at all
 */
export function drawLineTable(view, all, columns, describe, none) {
  const {matches, search, graph, zoom, names} = view;
  const inside = functionsInZoom(view);
  const found = all.filter(line => {
    const {file, number, owner, frame} = describe(line);
    return (
      (!inside || inside[frame] || inside[owner]) &&
      (!matches || matches[owner] || matches[frame] || `${fileName(file)}:${number}`.toLowerCase().includes(search))
    );
  });
  const shown = found.slice(0, MOST_LINES_SHOWN);
  const scope = [
    matches && 'that match',
    inside && `of functions under ${labelOf(nameOfFrame(names, graph.name[zoom]))}, in all their calls`,
  ];
  fill(
    byId('line-scope'),
    [shown.length < found.length && `${shown.length} of`, count(found.length), ...scope].filter(Boolean).join(' '),
  );
  fill(
    byId('lines'),
    shown.length !== 0 ? table(columns, shown) : hint(all.length === 0 ? none : 'None of the lines in this page.'),
  );
}

/**
 * By file and line.
 * @param {RunData} run
 * @returns {Map<string, string | null>}
 */
const sourceTexts = run =>
  remembered(
    run,
    'texts',
    () => new Map(run.sources.flatMap(source => source.lines.map(line => [`${line[2]}:${line[3]}`, line[7]]))),
  );

/** @param {View} view */
export function drawLines(view) {
  const {run, threads, costs, inlines} = view;
  const textOf = (/** @type {number[]} */ [file, line]) => sourceTexts(run).get(`${file}:${line}`)?.trim();
  const none = 'The code that ran has no line tables. Build it with -g.';
  drawLineTable(
    view,
    threads.lines,
    [
      {
        label: 'Line',
        kind: 'text',
        cell: line => [placeElement(run.files[line[0]], line[1]), make('code', {}, textOf(line))],
      },
      {label: 'Function', kind: 'text narrow', cell: line => nameButton(view, line[inlines ? 3 : 2], `line ${line}`)},
      {
        label: 'Self',
        unit: 'instructions',
        kind: 'share',
        cell: line => count(line[4]),
        style: line => barStyle(line[4], threads.lines[0][4]),
      },
      {label: 'Share', cell: line => percent(line[4], costs.instructions)},
    ],
    ([file, number, real, owner]) => ({file: run.files[file], number, owner, frame: inlines ? owner : real}),
    none,
  );
}
