// The markup, style and script of the HTML page. Names reach the document only as text nodes.
#pragma once

#include <string_view>

namespace ptdecode::viewers {

inline constexpr std::string_view kPageBeforeData = R"html(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>ptdecode</title>
<style>
:root { color-scheme: light dark; --page: #f4f5f7; --card: #fff; --ink: #1c2330; --dim: #626c7d; --rule: #e3e6eb;
  --accent: #2f6bd8; --wash: #e6eefc; --bad: #c2410c; }
@media (prefers-color-scheme: dark) { :root { --page: #12151b; --card: #1b2029; --ink: #e4e8ef; --dim: #98a2b3;
  --rule: #2b323e; --accent: #7aa7f7; --wash: #23324d; --bad: #fb923c; } }
* { box-sizing: border-box; }
body { margin: 0 auto; padding: 20px 24px; max-width: 1600px; background: var(--page); color: var(--ink);
  font: 14px/1.4 system-ui, sans-serif; }
h1 { margin: 0; font-size: 22px; overflow-wrap: anywhere; }
h2 { margin: 0 auto 0 0; font-size: 15px; }
small, .dim, th { color: var(--dim); font-weight: 400; }
.bad { color: var(--bad); }
header, .bar { display: flex; flex-wrap: wrap; gap: 8px; align-items: center; margin-bottom: 10px; }
#facts { display: flex; flex-wrap: wrap; gap: 8px 32px; margin-left: auto; }
#facts b { display: block; font-size: 19px; }
section { margin-top: 14px; padding: 14px 16px; min-width: 0; background: var(--card); border: 1px solid var(--rule);
  border-radius: 10px; }
.pair { display: grid; grid-template-columns: 3fr 2fr; gap: 0 14px; }
@media (max-width: 900px) { .pair { grid-template-columns: 1fr; } }
button, input { padding: 5px 11px; font: inherit; color: inherit; background: none; border: 1px solid var(--rule);
  border-radius: 6px; }
button { cursor: pointer; }
button[aria-pressed=true] { color: var(--accent); background: var(--wash); border-color: var(--accent); }
.scroll { max-height: 400px; overflow: auto; }
#flame { position: relative; }
#flame div { position: absolute; height: 19px; overflow: hidden; font-size: 12px; line-height: 19px; color: #1c2330;
  text-indent: 5px; text-overflow: ellipsis; white-space: nowrap; cursor: pointer; border-radius: 3px;
  box-shadow: inset -1px 0 var(--card); }
#flame div:hover { filter: brightness(.9); }
#flame .faint { opacity: .3; }
#detail { margin-top: 8px; height: 20px; overflow: hidden; white-space: nowrap; text-overflow: ellipsis; }
table { width: 100%; border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; }
th, td { padding: 4px 8px; text-align: right; white-space: nowrap; border-bottom: 1px solid var(--rule); }
th { position: sticky; top: 0; z-index: 1; background: var(--card); }
th:first-child, td:first-child { width: 40%; max-width: 0; min-width: 160px; overflow: hidden; text-align: left;
  text-overflow: ellipsis; }
th[aria-sort] { color: var(--accent); font-weight: 600; }
#health td:first-child { width: 75%; }
#functions tr { cursor: pointer; }
tbody tr:hover { background: var(--wash); }
.histogram { display: flex; align-items: flex-end; gap: 1px; width: 170px; height: 18px; margin-left: auto; }
.histogram i { flex: 1; background: var(--accent); }
</style>
<header><div><h1 id="title"></h1><small id="subtitle"></small></div><div id="facts"></div></header>
<noscript>This page needs JavaScript.</noscript>
<section>
  <div class="bar">
    <h2>Flame graph</h2>
    <small id="matched" role="status"></small>
    <input id="search" type="search" placeholder="Search functions" aria-label="Search functions">
    <button id="instructions">Instructions</button><button id="time">Time</button><button id="reset">Zoom out</button>
  </div>
  <div class="scroll"><div id="flame"></div></div>
  <div id="detail" class="dim">Callers are above their callees. Click a frame to zoom in.</div>
</section>
<section>
  <div class="bar"><h2>Functions</h2><small id="listed"></small></div>
  <div class="scroll"><table id="functions"></table></div>
</section>
<div class="pair">
  <section><div class="bar"><h2>Hot source lines</h2></div><div class="scroll"><table id="lines"></table></div></section>
  <section><div class="bar"><h2>Health of the trace</h2></div><table id="health"></table><div id="notes"></div></section>
</div>
<script id="data" type="application/json">)html";

inline constexpr std::string_view kPageAfterData = R"html(</script>
<script>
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
                     width > 24 * narrowest ? frame.name : '');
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
    const line = row('td', [[each.function, aside(each.binary)], ...COLUMNS.map(([, key, show]) => show(each[key])),
                            histogram(each.histogram)]);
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
  $('lines').append(row('td', [make('span', {title: file}, `${file.split('/').pop()}:${line}`), data.names[id][0],
                               count(instructions), percent(instructions, calls.instructions)]));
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
</script>
</html>
)html";

}  // namespace ptdecode::viewers
