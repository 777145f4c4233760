// Histograms of durations. Both axes are logarithmic, so that a few slow calls show beside a million quick ones.
import {button, make} from './dom.js';
import {compact, counted, duration, quantity} from './format.js';
import {go} from './state.js';
import {bucketsOf} from './view.js';

/** @typedef {import('./view.js').Row} Row */
/** @typedef {import('./view.js').Bucket} Bucket */

/**
 * From 0 to 1. One call is as high as each further power of ten.
 * @param {number} calls @param {number} most
 */
const barHeight = (calls, most) => (calls === 0 ? 0 : (1 + Math.log10(calls)) / (1 + Math.log10(most)));

/** @param {Bucket[]} buckets */
const mostCalls = buckets => Math.max(...buckets.map(bucket => bucket.calls));

/**
 * All of a table share one axis of durations.
 * @param {Row} row @param {number} longest
 */
export function sparkline(row, longest) {
  const columnOf = (/** @type {number} */ value) => (value < 2 ? value : Math.round(2 * Math.log2(value)));
  const buckets = bucketsOf(row);
  const most = mostCalls(buckets);
  const picture = document.createElementNS('http://www.w3.org/2000/svg', 'svg');
  const path = picture.appendChild(document.createElementNS('http://www.w3.org/2000/svg', 'path'));
  picture.setAttribute('viewBox', `0 0 ${columnOf(longest) + 1} 1`);
  picture.setAttribute('preserveAspectRatio', 'none');
  picture.setAttribute('aria-hidden', 'true');
  path.setAttribute(
    'd',
    buckets.map(({least, calls}) => `M${columnOf(least)} 1v-${barHeight(calls, most).toFixed(2)}h1V1z`).join(''),
  );
  return picture;
}

/** @param {Bucket} bucket @param {boolean} timed */
export const bucketText = ({least, most, calls}, timed) =>
  `${counted(calls, 'call')} of ${least === most ? '' : duration(least, timed) + ' to '}${quantity(most, timed)}`;

/**
 * @param {Row} row @param {boolean} timed @param {number} slowAbove the duration past which bars are marked
 * @param {Bucket | null | undefined} chosen null if none can be
 */
export function histogram(row, timed, slowAbove, chosen) {
  const buckets = bucketsOf(row);
  const most = mostCalls(buckets);
  const tickEvery = Math.ceil(buckets.length / 6);
  const bars = buckets.map((bucket, index) => {
    const {least, calls} = bucket;
    const isChosen = least === chosen?.least;
    const tick =
      index % tickEvery === 0 &&
      index + tickEvery / 2 <= buckets.length &&
      make('span', {class: 'tick'}, timed ? duration(least, true, 1) : compact(least));
    const content = [
      calls !== 0 && make('i', {style: `height:${100 * barHeight(calls, most)}%`}, make('b', {}, compact(calls))),
      tick,
    ];
    if (calls === 0) return make('div', {class: 'bar'}, content);
    const label = bucketText(bucket, timed);
    const attributes = {class: bucket.most > slowAbove ? 'bar slow' : 'bar', title: label, 'aria-label': label};
    if (chosen === null) return make('div', {...attributes, role: 'img'}, content);
    return button(`bar ${least}`, () => go({bar: isChosen ? '' : String(least)}), content, {
      ...attributes,
      'aria-pressed': isChosen,
    });
  });
  const levels = [];
  const step = most >= 1e4 ? 100 : 10;
  for (let calls = 1; calls <= most; calls *= step) {
    levels.push(
      make('div', {class: 'level', style: `bottom:${100 * barHeight(calls, most)}%`}, make('span', {}, compact(calls))),
    );
  }
  return make(
    'div',
    {class: buckets.length > 20 ? 'histogram crowded' : 'histogram', role: 'group', 'aria-label': 'Calls by duration'},
    levels,
    bars,
  );
}
