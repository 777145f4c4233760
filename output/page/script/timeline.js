// A slow call's frames over time, above those of a typical one.
import {runCommand} from './commands.js';
import {hint, make} from './dom.js';
import {count, counted, duration, quantity} from './format.js';
import {chooseFunction, colourOf, tintOf} from './names.js';
import {labelOf} from './view.js';

/** @typedef {import('./view.js').View} View */

const SLICE_HEIGHT = 19;

/** Those that a lane shows before it is scrolled. */
const FIRST_SLICE_ROWS = 8;

/** Of the full width: about a pixel. */
const NARROWEST_SLICE = 1 / 500;

/** Past this ratio, the typical call could not be read on the slow one's scale. */
const MOST_ON_ONE_SCALE = 6;

/** @param {CallData} call */
export const callNumber = ({id}) => id.slice(id.lastIndexOf('#'));

/**
 * @param {View} view @param {CallData} call @param {number} span the duration of the full width
 * @param {string} caption @param {string} remark
 */
function lane({run, names, timed}, call, span, caption, remark) {
  const all = Array.from({length: call.slices.length / 4}, (_, index) => call.slices.slice(4 * index, 4 * index + 4));
  const slices = all.filter(([, , , length]) => length >= span * NARROWEST_SLICE);
  const leftOut = call.slices_left_out + all.length - slices.length;
  const rows = slices.reduce((most, [depth]) => Math.max(most, depth + 1), 1);
  /** @param {number} first @param {number} end */
  const drawRows = (first, end) =>
    slices
      .filter(([depth]) => depth >= first && depth < end)
      .map(([depth, index, start, length]) =>
        make(
          'div',
          {
            class: names[index][1] ? 'slice' : 'slice absent',
            title: `${names[index][0]}: ${quantity(length, timed)}, from ${duration(start, timed)}`,
            style:
              `left:${(100 * start) / span}%;width:${(100 * length) / span}%;top:${depth * SLICE_HEIGHT}px;` +
              `background-color:${colourOf(tintOf(run, names[index]))}`,
            onclick: names[index][1] ? () => chooseFunction(names[index]) : undefined,
          },
          length > span / 25 && labelOf(names[index]),
        ),
      );
  const extent = make('div', {style: `height:${rows * SLICE_HEIGHT}px`}, drawRows(0, FIRST_SLICE_ROWS));
  const scroller = make('div', {class: 'slices'}, extent);
  scroller.addEventListener('scroll', () => extent.append(...drawRows(FIRST_SLICE_ROWS, rows)), {once: true});
  const remarks = [
    remark,
    call.lost !== 0 && 'spans a gap, so it may be several calls',
    leftOut !== 0 && `${counted(leftOut, 'shorter frame')} left out`,
  ];
  return make(
    'figure',
    {class: 'lane'},
    make(
      'figcaption',
      {},
      make('b', {}, `${caption} ${callNumber(call)}`),
      make('b', {}, quantity(call.duration, timed)),
      make('span', {}, remarks.filter(Boolean).join('; ')),
    ),
    scroller,
  );
}

/** @param {View} view @param {SlowData} slow @param {CallData} call */
export function timelines(view, slow, call) {
  const typical = slow.calls[slow.typical];
  const [shorter, longer] = [call.duration, typical.duration].sort((a, b) => a - b).map(each => Math.max(each, 1));
  const oneScale = longer <= MOST_ON_ONE_SCALE * shorter;
  /** @param {CallData} each @param {string} caption */
  const draw = (each, caption) =>
    oneScale || each.duration === longer
      ? lane(view, each, longer, caption, '')
      : lane(view, each, shorter, caption, `magnified ${count(Math.round(longer / shorter))} times`);
  return make(
    'div',
    {id: 'timelines'},
    call !== typical && draw(call, call.duration > slow.threshold ? 'Slow call' : 'Call'),
    draw(typical, 'Typical call'),
    hint('Every step: ', runCommand(view.run, 'script', '--call', call.id, '--call-trace')),
  );
}
