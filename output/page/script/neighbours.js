// A function's callers and callees. They are summed over all its frames, also those that the graph leaves out.
import {barStyle, hint, make} from './dom.js';
import {amount, count, percent} from './format.js';
import {nameButton} from './names.js';

/** @typedef {import('./view.js').View} View */

const MOST_NEIGHBOURS_SHOWN = 4;
const MOST_NEIGHBOURS_FOLDED = 40;

/** @param {View} view @param {'Callers' | 'Callees'} side @param {number} total the function's */
function neighbourList(view, side, total) {
  const {
    costs: {edges, edge_count: edgeCount},
    chosen,
    weight,
  } = view;
  const [own, other] = side === 'Callers' ? [1, 0] : [0, 1];
  const found = [];
  for (let at = 0; at < edges.length; at += 4) {
    const cost = edges[at + (weight === 'time' ? 3 : 2)];
    if (edges[at + own] === chosen && cost !== 0) found.push({name: edges[at + other], cost});
  }
  found.sort((a, b) => b.cost - a.cost);
  const items = found
    .slice(0, MOST_NEIGHBOURS_FOLDED)
    .map(({name, cost}) =>
      make(
        'li',
        {style: barStyle(cost, total), title: total ? `${percent(cost, total)} of its total` : undefined},
        nameButton(view, name, side, view.names[name][1] !== view.names[chosen][1]),
        make('span', {}, amount(cost, weight)),
      ),
    );
  const more = found.length - MOST_NEIGHBOURS_SHOWN;
  const unlisted = found.length - items.length;
  return make(
    'div',
    {id: side.toLowerCase()},
    make('h3', {}, side),
    found.length === 0 && hint(edgeCount > edges.length / 4 ? 'None in this page.' : 'None.'),
    make('ul', {}, items.slice(0, MOST_NEIGHBOURS_SHOWN)),
    more > 0 &&
      make(
        'details',
        {},
        make('summary', {}, `${count(more)} more`),
        make('ul', {}, items.slice(MOST_NEIGHBOURS_SHOWN)),
        unlisted > 0 && hint(`and ${count(unlisted)} that cost less`),
      ),
  );
}

/** @param {View} view @param {number} total the chosen function's */
export const neighbourSection = (view, total) =>
  make('section', {class: 'neighbours'}, neighbourList(view, 'Callers', total), neighbourList(view, 'Callees', total));
