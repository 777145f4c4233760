// The script of the page. Names reach the document only as text nodes.
'use strict';
const $ = id => document.getElementById(id);
const data = JSON.parse($('data').textContent), {calls, health} = data, timed = calls.unit === 'ns';
const ROW_HEIGHT = 20, MOST_ROWS = 300;

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}
const row = (tag, cells) => make('tr', {}, ...cells.map(cell => make(tag, {}, ...[cell].flat())));
const aside = text => make('small', {}, ' ' + text);
const count = value => value.toLocaleString('en-US');
const percent = (part, whole) => (100 * part / (whole || 1)).toFixed(1) + '%';
function duration(value) {
  if (value === null) return '-';
  if (!timed) return count(value);
  const [scale, unit] = [[1e9, 's'], [1e6, 'ms'], [1e3, '\u00b5s']].find(([least]) => value >= least) ?? [];
  return scale ? `${(value / scale).toFixed(2)} ${unit}` : `${value} ns`;
}

// A long C++ name has a short form as its third element. Tooltips and the search use the whole name.
const shortNames = new Map(data.names.map(([name, , short]) => [name, short]));
const labelOf = name => shortNames.get(name) ?? name;

const path = [];
for (let at = 0; at < data.frames.length; at += 4) {
  const [depth, id, instructions, time] = data.frames.slice(at, at + 4);
  const [name, binary] = data.names[id] ?? ['all', ''];
  path[depth] = {depth, name, binary, instructions, time, parent: path[depth - 1], children: []};
  path[depth].parent?.children.push(path[depth]);
}
const root = path[0];
const view = {weight: data.weight, zoom: root, order: 'total'};
const matches = name => name.toLowerCase().includes($('search').value.toLowerCase());

// A hue for each binary, and a shade for each function.
const HUES = [28, 205, 140, 275, 52, 340, 175], binaries = [...new Set(calls.functions.map(each => each.binary))];
const selfOf = binary => calls.functions.reduce((sum, each) => sum + (each.binary === binary) * each.instructions, 0);
const ranked = binaries.map(binary => [binary, selfOf(binary)]).sort((a, b) => b[1] - a[1]).map(([binary]) => binary);
function colour({name, binary}) {
  if (!binary) return name === '[lost trace]' ? '#f4a3a3' : '#d5d9e0';
  const shade = [...name].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % 1009, 0) % 16;
  return `hsl(${HUES.at(ranked.indexOf(binary) % HUES.length) + shade - 8} 80% ${68 + shade * 0.8}%)`;
}

function drawFlame() {
  const {weight, zoom} = view, boxes = document.createDocumentFragment(), whole = zoom[weight] || 1;
  const narrowest = 1 / Math.max($('flame').clientWidth, 400);
  let deepest = 0;
  function add(frame, left, width) {
    const amount = weight === 'time' ? duration(frame.time) : count(frame.instructions) + ' instructions';
    const title = `${frame.name} \u2014 ${amount}, ${percent(frame[weight], root[weight])} ${frame.binary}`;
    const box = make('div', {title, className: matches(frame.name) ? '' : 'faint'},
                     width > 24 * narrowest ? labelOf(frame.name) : '');
    box.onclick = () => update({zoom: frame});
    box.onmouseenter = () => { $('detail').textContent = title; };
    Object.assign(box.style, {left: 100 * left + '%', width: 100 * width + '%', top: frame.depth * ROW_HEIGHT + 'px',
                              background: colour(frame)});
    boxes.append(box);
    deepest = Math.max(deepest, frame.depth);
  }
  for (let caller = zoom.parent; caller; caller = caller.parent) add(caller, 0, 1);
  for (const pending = [[zoom, 0]]; pending.length;) {
    let [frame, left] = pending.pop();
    add(frame, left, frame[weight] / whole);
    for (const child of frame.children) {
      if (child[weight] / whole >= narrowest) pending.push([child, left]);
      left += child[weight] / whole;
    }
  }
  $('flame').replaceChildren(boxes);
  $('flame').style.height = (deepest + 1) * ROW_HEIGHT + 'px';

  let matched = 0;
  for (const pending = [...root.children]; pending.length;) {
    const frame = pending.pop();
    if (matches(frame.name)) matched += frame[weight];
    else for (const child of frame.children) pending.push(child);
  }
  $('matched').textContent = $('search').value ? percent(matched, root[weight]) + ' matches' : '';
}

// All histograms share one logarithmic axis, with two bars for each doubling.
const barOf = value => value < 2 ? 0 : Math.round(2 * Math.log2(value));
const bars = barOf(calls.functions.reduce((most, each) => Math.max(most, each.max), 1)) + 1;
function histogram(buckets) {
  const most = Math.max(...buckets.map(bucket => bucket[2])), columns = Array.from({length: bars}, () => make('i', {}));
  for (const [least, greatest, number] of buckets.filter(bucket => bucket[2])) {
    const column = columns[barOf(least)];
    column.title = `${count(number)} calls from ${duration(least)} to ${duration(greatest)}`;
    column.style.height = 15 + 85 * number / most + '%';
  }
  return make('div', {className: 'histogram'}, ...columns);
}

const COLUMNS = [['Calls', 'calls', count], ['Instructions', 'instructions', count], ['Total', 'total', duration],
                 ['Self', 'self', duration], ['Median', 'median', duration], ['p99', 'p99', duration],
                 ['Max', 'max', duration]];
function drawFunctions() {
  const found = calls.functions.filter(each => matches(each.function)).sort((a, b) => b[view.order] - a[view.order]);
  const head = row('th', ['Function', ...COLUMNS.map(([label]) => label), 'Durations, log scale']);
  COLUMNS.forEach(([, order], index) => {
    const cell = head.cells[index + 1];
    cell.onclick = () => update({order});
    if (order === view.order) cell.setAttribute('aria-sort', 'descending');
  });
  const rows = found.slice(0, MOST_ROWS).map(each => {
    const line = row('td', [[labelOf(each.function), aside(each.binary)],
                            ...COLUMNS.map(([, key, show]) => show(each[key])), histogram(each.histogram)]);
    line.cells[0].title = each.function;
    line.onclick = () => { $('search').value = each.function; update(); };
    return line;
  });
  $('functions').replaceChildren(make('thead', {}, head), make('tbody', {}, ...rows));
  $('listed').textContent = `${count(rows.length)} of ${count(calls.functions.length)}`;
}

function update(change) {
  Object.assign(view, change);
  for (const weight of ['instructions', 'time']) $(weight).setAttribute('aria-pressed', weight === view.weight);
  drawFlame();
  drawFunctions();
}

const decoded = percent(health.bytes - health.lost_bytes, health.bytes);
document.title = ($('title').textContent = data.title || 'Trace') + ' \u2014 ptdecode';
$('subtitle').textContent = `${health.format}, decoded by ptdecode` +
    (timed ? '' : '. It has no timestamps, so durations are instructions.');
$('facts').append(...[
  [count(calls.instructions), 'instructions'],
  [count(calls.functions.reduce((sum, each) => sum + each.calls, 0)), 'calls'],
  ...timed ? [[duration(calls.duration), 'traced']] : [],
  [count(health.threads), health.threads === 1 ? 'thread' : 'threads'],
  [decoded, 'of the trace decoded'],
].map(([value, label]) => make('div', {}, make('b', {}, value), make('small', {}, label))));

$('lines').append(data.lines.length ? row('th', ['Line', 'Function', 'Instructions', 'Share'])
                                    : row('td', ['The binaries have no line tables.']));
for (const [file, line, id, instructions] of data.lines) {
  $('lines').append(row('td', [make('span', {title: file}, `${file.split('/').pop()}:${line}`),
                               labelOf(data.names[id][0]), count(instructions),
                               percent(instructions, calls.instructions)]));
}
$('health').append(...[
  ['Trace bytes', count(health.bytes)],
  ['Bytes that did not decode', count(health.lost_bytes)],
  ...timed ? [['Time untraced', duration(calls.untraced)], ['Time off cpu', duration(calls.off_cpu)],
              ['Time in gaps', duration(calls.lost)]] : [],
  ...health.errors.length ? health.errors.map(([name, number]) => [name, count(number)]) : [['Errors', 'none']],
].map(cells => row('td', cells)));
$('notes').append(...health.warnings.map(line => make('p', {className: 'bad'}, line)));

$('time').hidden = !timed;
for (const weight of ['instructions', 'time']) $(weight).onclick = () => update({weight});
$('reset').onclick = () => update({zoom: root});
$('search').oninput = () => update();
addEventListener('resize', drawFlame);
update();
