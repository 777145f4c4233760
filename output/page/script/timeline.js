// A slow call's frames over time, above those of a typical one.
import {runCommand} from './commands.js';
import {hint, make} from './dom.js';
import {count, counted, duration, quantity} from './format.js';
import {chooseFunction, colourOf, tintOf} from './names.js';
import {labelOf} from './view.js';

/** @typedef {import('./view.js').View} View */

const SLICE_HEIGHT = 19;

/** Past this ratio, the typical call could not be read on the slow one's scale. */
const MOST_ON_ONE_SCALE = 6;

/** @param {CallData} call */
export const callNumber = ({id}) => id.slice(id.lastIndexOf('#'));

/**
 * @param {View} view @param {CallData} call @param {number} span the duration of the full width
 * @param {string} caption @param {string} remark
 */
function lane({run, names, timed}, call, span, caption, remark) {
  const slices = [];
  let deepest = 0;
  for (let at = 0; at < call.slices.length; at += 4) {
    const [depth, index, start, length] = call.slices.slice(at, at + 4);
    const name = names[index];
    deepest = Math.max(deepest, depth);
    slices.push(
      make(
        'div',
        {
          class: name[1] ? 'slice' : 'slice absent',
          title: `${name[0]}: ${quantity(length, timed)}, from ${duration(start, timed)}`,
          style:
            `left:${(100 * start) / span}%;width:${(100 * length) / span}%;top:${depth * SLICE_HEIGHT}px;` +
            `background-color:${colourOf(tintOf(run, name))}`,
          onclick: name[1] ? () => chooseFunction(name) : undefined,
        },
        length > span / 25 && labelOf(name),
      ),
    );
  }
  const remarks = [
    remark,
    call.lost !== 0 && 'spans a gap, so it may be several calls',
    call.slices_left_out !== 0 && `${counted(call.slices_left_out, 'shorter frame')} left out`,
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
    make('div', {class: 'slices'}, make('div', {style: `height:${(deepest + 1) * SLICE_HEIGHT}px`}, slices)),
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
