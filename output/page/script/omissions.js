// What was left out to bound the page's size, and the commands that show it.
import {diffCommand, scopeCommand, viewCommand} from './commands.js';
import {byId, fill, make} from './dom.js';
import {count, counted} from './format.js';

/** @typedef {import('./view.js').View} View */
/** @typedef {[text: string, command: HTMLElement] | false} Omission */

/** @param {View} view @returns {Omission[]} */
function runOmissions(view) {
  const {run, costs, threads, graphData, bottomUp} = view;
  const stacks = () => viewCommand(view, 'export', '-o', 'stacks.folded');
  const functions = costs.function_count - costs.rows.length;
  const edges = costs.edge_count - costs.edges.length / 4;
  const lines = threads.line_count - threads.lines.length;
  const threadsWhy = run.stacks_move ? 'because coroutines move between them' : 'because they ran least';
  const sourceWhat =
    run.sources.length !== 0
      ? `all but the ${counted(run.sources.length, 'function')} that cost most`
      : 'all functions';
  return [
    functions !== 0 && [`${counted(functions, 'function')} with the least totals.`, viewCommand(view, 'calls')],
    graphData.left_out !== 0 && [
      `${bottomUp ? 'At least ' : ''}${counted(graphData.left_out, 'frame')} of this graph, the narrowest` +
        `${bottomUp ? ' and deepest' : ''}. Those named [left out] stand for them, so every width is exact.`,
      stacks(),
    ],
    run.max_stack !== 0 && [
      `All but the innermost ${counted(run.max_stack, 'frame')} of each stack, as was asked.`,
      stacks(),
    ],
    edges !== 0 && [`The ${count(edges)} cheapest pairs of a caller and a callee.`, stacks()],
    lines !== 0 && [`The ${count(lines)} coldest lines.`, viewCommand(view, 'annotate', '--function', 'NAME')],
    run.threads_left_out !== 0 && [
      `${counted(run.threads_left_out, 'thread')} cannot be chosen alone, ${threadsWhy}.`,
      scopeCommand(
        {...run, scope: run.scope.filter(([name]) => name !== 'tid')},
        'export',
        '--tid',
        'TID',
        '-o',
        'thread.html',
      ),
    ],
    [
      `The causes of slow calls, except those of ${counted(run.slow.length, 'function')}.`,
      viewCommand(view, 'calls', '--function', 'NAME', '--explain'),
    ],
    ['Single calls, except a few of those functions.', viewCommand(view, 'export', '-o', 'calls.pftrace')],
    (!run.with_source || run.sources.length < run.threads[0].real.function_count) && [
      `The source and disassembly of ${sourceWhat}.`,
      scopeCommand(run, 'annotate', '--function', 'NAME'),
    ],
  ];
}

/** @param {View} view @param {ChangeData} change @returns {Omission[]} */
function changeOmissions({page}, change) {
  const {function_count: functions, rows, line_count: lineCount, lines, graph} = change;
  return [
    functions > rows.length && [
      `The ${count(functions - rows.length)} functions that changed least.`,
      diffCommand(page, '--format', 'csv'),
    ],
    lineCount > lines.length && [
      `The ${count(lineCount - lines.length)} lines that changed least.`,
      diffCommand(page, '--format', 'csv'),
    ],
    change.inlined_count > change.inlined.length && [
      `The ${count(change.inlined_count - change.inlined.length)} inlined functions that changed least.`,
      diffCommand(page, '--format', 'csv'),
    ],
    graph.left_out !== 0 && [`The ${count(graph.left_out)} narrowest frames.`, diffCommand(page, '--format', 'folded')],
    ['Where the two runs first go different ways.', diffCommand({...page, inlines: false}, '--first')],
  ];
}

/** @param {View} view */
export function drawOmissions(view) {
  const omissions = view.change ? changeOmissions(view, view.change) : runOmissions(view);
  fill(
    byId('omissions'),
    omissions.map(each => each && make('li', {}, make('p', {}, each[0]), each[1])),
  );
}
