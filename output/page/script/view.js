// What a state selects of the page's data. The drawing modules read only this.
import {Graph} from './graph.js';

/**
 * @typedef {object} Row A function's calls, as `ptdecode calls` lists them.
 * @property {number} name
 * @property {number} calls
 * @property {Record<Weight, number>} self
 * @property {Record<Weight, number>} total
 * @property {number} whole the calls that the rest is about
 * @property {number} median
 * @property {number} p99
 * @property {number} max
 * @property {number[]} numbers
 */
/** @typedef {{least: number, most: number, calls: number}} Bucket */
/** @typedef {ReturnType<typeof viewOf>} View */

/** @type {WeakMap<object, Map<string, any>>} */
const memories = new WeakMap();

/**
 * Computes a value just once for a part of the data.
 * @template T
 * @param {object} owner @param {string} key @param {() => T} compute
 * @returns {T}
 */
export function remembered(owner, key, compute) {
  const memory = memories.get(owner) ?? new Map();
  memories.set(owner, memory);
  if (!memory.has(key)) memory.set(key, compute());
  return memory.get(key);
}

/**
 * By function.
 * @param {CostsData} costs
 * @returns {Map<number, Row>}
 */
export const rowsOf = costs =>
  remembered(
    costs,
    'rows',
    () =>
      new Map(
        costs.rows.map(numbers => {
          const [name, calls, selfInstructions, totalInstructions, selfTime, totalTime, whole, median, p99, max] =
            numbers;
          return [
            name,
            {
              name,
              calls,
              self: {instructions: selfInstructions, time: selfTime},
              total: {instructions: totalInstructions, time: totalTime},
              whole,
              median,
              p99,
              max,
              numbers,
            },
          ];
        }),
      ),
  );

/**
 * There are two for each doubling.
 * @param {Row} row
 * @returns {Bucket[]}
 */
export function bucketsOf(row) {
  let next = row.numbers[10];
  return row.numbers.slice(11).map(calls => {
    const least = next;
    next += least < 4 ? 1 : 2 ** (least.toString(2).length - 2);
    return {least, most: next - 1, calls};
  });
}

/**
 * All the instructions or time of some threads, traced or not.
 * @param {CostsData} costs @param {Weight} weight
 */
export const wholeOf = (costs, weight) =>
  weight === 'time' ? costs.duration + costs.untraced + costs.off_cpu + costs.lost : costs.instructions;

/** @param {ThreadsData} threads */
export const threadsKey = ({kind, pid, tid}) => ({all: '', process: `p${pid}`, thread: `t${tid}`})[kind];

/** @param {NameData} name */
export const labelOf = name => name[2] ?? name[0];

/**
 * Of the name in that binary or, failing that, in any; -1 if there is none.
 * @param {NameData[]} names @param {string} name @param {string} binary
 */
export function findName(names, name, binary) {
  const exact = names.findIndex(each => each[0] === name && each[1] === binary);
  return exact >= 0 ? exact : names.findIndex(each => each[0] === name);
}

/**
 * By function, 1 if the search fits its name.
 * @param {NameData[]} names @param {string} search in lower case
 */
function matchesOf(names, search) {
  const texts = remembered(names, 'texts', () =>
    names.map(([name, , label = '']) => `${name}\n${label}`.toLowerCase()),
  );
  return Uint8Array.from(texts, text => Number(text.includes(search)));
}

/**
 * Whatever is wrong in a URL gives way to the default.
 * @param {PageData} page @param {import('./state.js').State} state
 */
export function viewOf(page, state) {
  const run = page.runs[state.run === 'old' ? 0 : page.runs.length - 1];
  const change = state.run === 'old' || state.run === 'new' ? null : page.change;
  const threads = (!change && run.threads.find(each => threadsKey(each) === state.threads)) || run.threads[0];
  const inlines = threads.inlined !== null && (state.inline && !change ? state.inline === 'on' : page.inlines);
  const costs = (inlines && threads.inlined) || threads.real;
  const timed = (change ?? run).timed;
  /** @type {Weight} */
  const weight = timed && (state.weight || page.weight) === 'time' ? 'time' : 'instructions';
  const bottomUp = !change && state.graph === 'up';
  const graphData = change?.graph ?? (bottomUp ? costs.bottom_up : costs.top_down);
  const graph = remembered(graphData, weight, () => {
    const plain = new Graph(graphData, weight, change !== null);
    return bottomUp ? new Graph(graphData, weight, false, plain.widestFirst()) : plain;
  });
  const zoom = graph.id.indexOf(Number(state.zoom));
  const names = (change ?? run).names;
  const search = state.search.trim().toLowerCase();
  return {
    page,
    state,
    run,
    change,
    threads,
    inlines,
    costs,
    timed,
    weight,
    bottomUp,
    graphData,
    graph,
    names,
    search,
    zoom: graph.width[zoom] > 0 ? zoom : 0,
    matches: search ? matchesOf(names, search) : null,
    chosen: state.function ? findName(names, state.function, state.binary) : -1,
  };
}
