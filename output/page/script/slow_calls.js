// How long a function's calls took, and why some were slow.
import {scopeCommand, viewCommand} from './commands.js';
import {barStyle, button, hint, make} from './dom.js';
import {count, counted, duration, quantity} from './format.js';
import {bucketText, histogram} from './histogram.js';
import {go} from './state.js';
import {table} from './table.js';
import {callNumber, timelines} from './timeline.js';
import {bucketsOf} from './view.js';

/** @typedef {import('./view.js').View} View */
/** @typedef {import('./view.js').Bucket} Bucket */

const MOST_CAUSES_SHOWN = 6;
const MOST_CALLS_SHOWN = 6;

/** A duration is right to a tenth if it has so many readings of the clock. */
const READINGS_OF_DURATION = 10;

/**
 * The `--slower-than` that gives the same causes.
 * @param {SlowData} slow @param {boolean} timed
 */
const limitOf = (slow, timed) => slow.threshold + (timed ? 'ns' : '');

/**
 * With its lines set back, and the kind of time and the last function set off.
 * @param {CauseData} cause
 */
export function causeElement({text, running}) {
  const [, kind, path] = (!running && text.match(/^(.*?)(?: in (.*))?$/)) || ['', '', text];
  const steps = (path ?? '')
    .split(' > ')
    .filter(Boolean)
    .map((step, index, all) => {
      const [, name, place] = step.match(/^(.*?)( \S+:\d+)?$/) ?? [];
      return make(
        'span',
        {},
        index !== 0 && ' \u203a ',
        make(index + 1 === all.length ? 'b' : 'span', {}, name),
        make('small', {}, place),
      );
    });
  return make('span', {class: 'cause'}, kind && make('em', {}, kind), kind && path && ' in ', steps);
}

/**
 * @param {View} view @param {SlowData} slow @param {Bucket | undefined} bar @param {CallData[]} calls those in the bar
 * @param {CallData | undefined} call
 */
function causeTable({run, timed}, slow, bar, calls, call) {
  const causes = slow.causes
    .map((cause, index) => ({
      cause,
      index,
      calls: bar ? (cause.histogram.find(([least]) => least === bar.least)?.[1] ?? 0) : cause.calls,
      example: calls.find(each => each.causes.includes(index)),
    }))
    .filter(each => each.calls !== 0);
  if (causes.length === 0)
    return [hint(bar ? 'None of these calls is slow enough to be explained.' : 'No call stands out.')];
  const shown = causes.slice(0, MOST_CAUSES_SHOWN);
  const greatest = Math.max(...shown.map(each => each.calls * each.cause.extra));
  const element = table(
    [
      {label: 'Calls', cell: each => count(each.calls)},
      {
        label: 'Extra',
        unit: bar ? 'mean, all bars' : 'mean',
        kind: 'share slow',
        cell: each => '+' + duration(each.cause.extra, timed),
        style: each => barStyle(each.calls * each.cause.extra, greatest),
      },
      {
        label: 'Cause',
        kind: 'prose',
        cell: ({cause, index, example}) =>
          example
            ? button(`cause ${index}`, () => go({call: example.id}), causeElement(cause), {class: 'plain'})
            : causeElement(cause),
      },
    ],
    shown,
    each => call?.causes.includes(each.index) ?? false,
  );
  element.id = 'causes';
  return [
    element,
    causes.length > shown.length &&
      hint(
        `${count(causes.length - shown.length)} more, of less weight: `,
        scopeCommand(
          run,
          'calls',
          '--function',
          slow.function,
          '--slower-than',
          limitOf(slow, timed),
          '--format',
          'json',
        ),
      ),
  ];
}

/** @param {View} view @param {SlowData} slow @param {Bucket | undefined} bar */
function explanation(view, slow, bar) {
  const {run, threads, timed, state} = view;
  const calls = slow.calls.filter(
    ({duration: length, pid, tid}) =>
      (!bar || (length >= bar.least && length <= bar.most)) &&
      {all: true, process: pid === threads.pid, thread: tid === threads.tid}[threads.kind],
  );
  const call = slow.calls.find(each => each.id === state.call) ?? calls.at(0);
  const some = slow.explained_calls < slow.slow_calls ? `the slowest ${count(slow.explained_calls)} of ` : '';
  const namesakes = run.names.filter(([name]) => name === slow.function).length;
  const first = calls.slice(0, MOST_CALLS_SHOWN);
  const offered = !call || first.includes(call) ? first : [...first.slice(0, MOST_CALLS_SHOWN - 1), call];
  const caveats = [
    bar && bar.least <= slow.threshold && `Those over ${quantity(slow.threshold, timed)} are slow.`,
    bar && some && `Only ${some}${counted(slow.slow_calls, 'slow call')} have causes.`,
    slow.typical_duration !== null && `A typical call takes ${quantity(slow.typical_duration, timed)}.`,
    threads.kind !== 'all' && 'The causes are of all threads.',
    namesakes > 1 && `They cover the ${namesakes} functions of this name.`,
  ];
  return [
    make(
      'section',
      {id: 'why'},
      make(
        'div',
        {class: 'heading'},
        make(
          'h3',
          {},
          bar
            ? bucketText(bar, timed)
            : `Why ${some}${counted(slow.slow_calls, 'call')} took more than ${quantity(slow.threshold, timed)}`,
        ),
        make('span', {}, caveats.filter(Boolean).join(' ')),
      ),
      causeTable(view, slow, bar, calls, call),
    ),
    call &&
      make(
        'section',
        {},
        make(
          'div',
          {class: 'heading'},
          make('h3', {}, 'Timeline'),
          make(
            'div',
            {id: 'calls', class: 'chips', role: 'group', 'aria-label': 'Calls'},
            offered.map(each =>
              button(`call ${each.id}`, () => go({call: each.id}), callNumber(each), {
                'aria-pressed': each === call,
                title: `${quantity(each.duration, timed)}, in thread ${each.tid}`,
              }),
            ),
          ),
        ),
        timelines(view, slow, call),
      ),
  ];
}

/** @param {View} view @param {import('./view.js').Row} row */
export function durationSections(view, row) {
  const {run, names, timed, state} = view;
  if (row.whole === 0)
    return [make('section', {}, make('h3', {}, 'Durations'), hint('No call was seen from its start to its end.'))];
  const name = names[row.name][0];
  const slow = run.slow.find(each => each.function === name);
  const bar = bucketsOf(row).find(({least, calls}) => String(least) === state.bar && calls !== 0);
  const limit = bar && bar.least > 0 ? ['--slower-than', bar.least - 1 + (timed ? 'ns' : '')] : ['--explain'];
  const coarse = run.clock_note && row.median < READINGS_OF_DURATION * run.resolution;
  return [
    make(
      'section',
      {},
      make(
        'div',
        {class: 'heading'},
        make('h3', {}, `Durations of ${counted(row.whole, 'whole call')}`),
        make('span', {}, slow ? 'Click a bar for its calls and their causes.' : ''),
      ),
      histogram(row, timed, slow?.threshold ?? Infinity, bar),
      coarse && hint(`Take care: ${run.clock_note}.`),
      !slow &&
        row.whole > 1 &&
        hint(
          bar && `${bucketText(bar, timed)}. `,
          'The causes of its slow calls are not in this page: ',
          viewCommand(view, 'calls', '--function', name, ...limit),
        ),
    ),
    ...(slow ? explanation(view, slow, bar) : []),
  ];
}
