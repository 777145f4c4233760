// The flame graph. It is painted on a canvas the size of its window, so its cost does not grow with its depth.
import {button, byId, fill, make} from './dom.js';
import {layOut} from './flame_layout.js';
import {amount, counted, percent, quantity, relativeChange} from './format.js';
import {LEFT_OUT_FRAME} from './graph.js';
import {choiceOf, colourOf, nameOfFrame, tintOf} from './names.js';
import {go} from './state.js';
import {switcher} from './toolbar.js';
import {labelOf} from './view.js';

/** @typedef {import('./view.js').View} View */
/** @typedef {import('./flame_layout.js').Box} Box */

const FRAME_HEIGHT = 20;

/**
 * Red for more and green for less, the stronger the greater the change.
 * @param {number} before @param {number} after
 */
function changeColour(before, after) {
  const strength = Math.sqrt(Math.abs(after - before) / Math.max(before, after, 1));
  if (strength === 0) return colourOf({hue: 220, saturation: 0.15, shade: 0});
  return colourOf({hue: after > before ? 4 : 160, saturation: 0.35 + 0.75 * strength, shade: 1.6 * strength - 0.2});
}

/**
 * The line below the graph.
 * @param {View} view @param {Box} box
 */
function describeBox({graph, names, weight, bottomUp}, {frame, elided}) {
  if (elided)
    return [make('b', {}, counted(elided, 'more frame')), make('span', {}, 'Click to zoom out to the last of them.')];
  const [name, binary] = nameOfFrame(names, graph.name[frame]);
  const width = graph.width[frame];
  const share = `${quantity(width, weight === 'time')} (${percent(width, graph.width[0])})`;
  let text = `Total ${share}, self ${amount(graph.self(frame), weight)}`;
  if (graph.before) {
    const [before, after] = [graph.before[frame], width - graph.before[frame]];
    const change = `${amount(before, weight)} \u2192 ${quantity(after, weight === 'time')}`;
    text = `Total ${change} (${relativeChange([before, after])})`;
  } else if (graph.name[frame] === LEFT_OUT_FRAME) {
    text = `${share} in frames that are too narrow or too deep to be in this page`;
  } else if (bottomUp && frame !== 0) {
    text = graph.depth[frame] === 1 ? `Self ${share}` : `${share} of the top function\u2019s self came through here`;
  }
  return [make('b', {}, name, ' ', make('small', {}, binary)), make('span', {}, text)];
}

export class Flame {
  /** @param {View} view */
  constructor(view) {
    this.view = view;
    this.canvas = /** @type {HTMLCanvasElement} */ (byId('flame'));
    this.window = byId('flame-window');
    /** @type {Box[][]} */
    this.rows = [];
    /** The frame that the arrow keys move. */
    this.cursor = 0;
    /** @type {Box | undefined} */
    this.hovered = undefined;

    this.window.addEventListener('scroll', () => this.paint());
    new ResizeObserver(() => this.arrange()).observe(this.window);
    this.canvas.addEventListener('mousemove', event => this.hover(this.boxAt(event)));
    this.canvas.addEventListener('mouseleave', () => this.hover(undefined));
    this.canvas.addEventListener('click', event => this.open(this.boxAt(event)?.frame ?? -1));
    this.canvas.addEventListener('keydown', event => this.press(event));
    for (const change of ['focus', 'blur']) this.canvas.addEventListener(change, () => this.paint());
  }

  /** @param {View} view */
  draw(view) {
    const before = this.view;
    const moved = view.graph !== before.graph || view.zoom !== before.zoom;
    this.view = view;
    this.hovered = undefined;
    if (moved || view === before) this.cursor = view.zoom;
    fill(
      byId('flame-choices'),
      button('zoom out', () => go({zoom: ''}), 'Zoom out', {'aria-disabled': view.zoom === 0}),
      !view.change &&
        switcher('Direction', 'graph', view.bottomUp ? 'up' : '', [
          ['', 'Top-down', 'Callers above their callees'],
          ['up', 'Bottom-up', 'Functions by self, above their callers'],
        ]),
    );
    this.window.style.maxHeight = `${(view.graph.deepest + 1) * FRAME_HEIGHT}px`;
    if (moved) this.window.scrollTop = 0;
    this.arrange();
    if (view.zoom === 0 && (moved || view.chosen !== before.chosen || view === before))
      this.reveal(this.widestChosen());
  }

  widestChosen() {
    const {graph, chosen, zoom} = this.view;
    return chosen < 0 ? -1 : graph.widest(graph.framesOf(chosen, zoom));
  }

  /** @param {number} frame */
  rowOf(frame) {
    const {graph, zoom} = this.view;
    return this.rows.findIndex(row => row[0]?.frame === zoom) + graph.depth[frame] - graph.depth[zoom];
  }

  /** @param {number} frame -1 for none */
  reveal(frame) {
    const top = this.rowOf(frame) * FRAME_HEIGHT;
    const {scrollTop, clientHeight} = this.window;
    if (frame >= 0 && (top < scrollTop || top + FRAME_HEIGHT > scrollTop + clientHeight)) {
      this.window.scrollTop = top - clientHeight / 2;
      this.paint();
    }
  }

  arrange() {
    const {graph, zoom, chosen, matches} = this.view;
    const isLit = (/** @type {number} */ frame) =>
      graph.name[frame] >= 0 && (graph.name[frame] === chosen || matches?.[graph.name[frame]] === 1);
    this.rows = layOut(graph, zoom, this.window.clientWidth, chosen >= 0 || matches ? isLit : null);
    byId('flame-extent').style.height = `${this.rows.length * FRAME_HEIGHT}px`;
    this.paint();
  }

  /** @param {Box} box @param {CSSStyleDeclaration} style @returns {[fill: string, ink: string, lit?: boolean]} */
  coloursOf({frame, elided}, style) {
    const {graph, run, names, chosen, matches} = this.view;
    const name = elided ? -1 : graph.name[frame];
    const variable = (/** @type {string} */ key) => style.getPropertyValue(key);
    if (name >= 0 && name === chosen) return [variable('--accent'), variable('--card'), true];
    if (matches?.[name]) return [variable('--match'), variable('--card'), true];
    if (name < 0 && !(graph.before && frame === 0)) return [variable('--rule'), variable('--dim')];
    const before = graph.before?.[frame];
    const colour =
      before === undefined ? colourOf(tintOf(run, names[name])) : changeColour(before, graph.width[frame] - before);
    return [colour, variable('--ink')];
  }

  paint() {
    const {canvas, view} = this;
    const {clientWidth: width, scrollTop} = this.window;
    const height = Math.min(this.window.clientHeight, this.rows.length * FRAME_HEIGHT);
    Object.assign(canvas, {width: width * devicePixelRatio, height: height * devicePixelRatio});
    Object.assign(canvas.style, {width: `${width}px`, height: `${height}px`});
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
    const style = getComputedStyle(canvas);
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, {font: `12px ${style.fontFamily}`, textBaseline: 'middle', lineWidth: 2});
    pen.strokeStyle = style.getPropertyValue('--ink');
    const focused = canvas.matches(':focus-visible');

    for (let row = Math.floor(scrollTop / FRAME_HEIGHT); row * FRAME_HEIGHT < scrollTop + height; ++row) {
      const y = row * FRAME_HEIGHT - scrollTop;
      const boxes = (this.rows[row] ?? []).map(box => ({box, colours: this.coloursOf(box, style)}));
      boxes.sort((a, b) => Number(a.colours[2] ?? 0) - Number(b.colours[2] ?? 0)); // lit marks may overlap others
      for (const {
        box,
        colours: [colour, ink],
      } of boxes) {
        const inner = box.width > 4 ? box.width - 1 : box.width;
        pen.fillStyle = colour;
        pen.fillRect(box.x, y, inner, FRAME_HEIGHT - 1);
        pen.fillStyle = ink;
        const text = box.elided
          ? `\u22ef ${counted(box.elided, 'more frame')}`
          : labelOf(nameOfFrame(view.names, view.graph.name[box.frame]));
        if (inner > 28) pen.fillText(fitted(pen, text, inner - 8), box.x + 5, y + FRAME_HEIGHT / 2);
        if (box === this.hovered || (focused && box.frame === this.cursor)) {
          pen.strokeRect(box.x + 1, y + 1, Math.max(inner - 2, 1), FRAME_HEIGHT - 3);
        }
      }
    }
    const shown = this.hovered ?? (focused || view.zoom !== 0 ? {frame: this.cursor, x: 0, width: 0} : undefined);
    fill(byId('flame-detail'), shown ? describeBox(view, shown) : this.legend());
  }

  legend() {
    const {weight, bottomUp, change} = this.view;
    const meaning = change
      ? `Width is old plus new ${weight}. Red has grown, and green has shrunk.`
      : bottomUp
        ? `The top row is self ${weight}, with callers below.`
        : `Width is total ${weight}, with callees.`;
    return [
      make('b', {}, meaning),
      make('span', {}, 'Click a frame to zoom in and choose it, or use the arrow keys and Enter.'),
    ];
  }

  /** @param {MouseEvent} event */
  boxAt({offsetX, offsetY}) {
    const row = this.rows[Math.floor((offsetY + this.window.scrollTop) / FRAME_HEIGHT)] ?? [];
    return row.find(({x, width}) => offsetX >= x && offsetX < x + width);
  }

  /** @param {Box | undefined} box */
  hover(box) {
    if (box === this.hovered) return;
    this.hovered = box;
    this.canvas.style.cursor = box ? 'pointer' : '';
    this.paint();
  }

  /** @param {number} frame -1 for none */
  open(frame) {
    if (frame < 0) return;
    const name = nameOfFrame(this.view.names, this.view.graph.name[frame]);
    go({zoom: String(this.view.graph.id[frame] || ''), ...(name[1] ? choiceOf(name) : {})});
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const {graph, zoom} = this.view;
    const {cursor} = this;
    const below = graph.widest(graph.children(cursor));
    const row = this.rows[this.rowOf(cursor)].map(box => box.frame);
    /** @param {number | undefined} frame */
    const move = frame => {
      if (frame === undefined || frame < 0) return;
      this.cursor = frame;
      this.hovered = undefined;
      this.reveal(frame);
      this.paint();
    };
    /** @type {Record<string, () => void>} */
    const actions = {
      ArrowDown: () => move(this.rows[this.rowOf(cursor) + 1] ? below : -1),
      ArrowUp: () => (cursor === zoom ? this.open(graph.parent[zoom]) : move(graph.parent[cursor])),
      ArrowLeft: () => move(row.filter(frame => frame < cursor).at(-1)),
      ArrowRight: () => move(row.find(frame => frame > cursor)),
      Enter: () => this.open(cursor === zoom ? below : cursor),
      Escape: () => go({zoom: ''}),
    };
    if (!Object.hasOwn(actions, event.key) || event.altKey || event.metaKey) return;
    event.preventDefault();
    actions[event.key]();
  }
}

/**
 * Cut, if it is wider than `width`.
 * @param {CanvasRenderingContext2D} pen @param {string} text @param {number} width
 */
function fitted(pen, text, width) {
  const whole = pen.measureText(text).width;
  if (whole <= width) return text;
  let length = Math.floor((text.length * width) / whole);
  while (length > 1 && pen.measureText(text.slice(0, length) + '\u2026').width > width) --length;
  return text.slice(0, length) + '\u2026';
}
