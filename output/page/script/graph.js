// A flame graph as arrays by frame. Frames are numbered from the root, each before its children.

export const ROOT_FRAME = -1;

/** The function of a frame that stands for siblings which are not in the page. */
export const LEFT_OUT_FRAME = -2;

export class Graph {
  /**
   * @param {GraphData} data @param {Weight} weight @param {boolean} isChange
   * @param {number[]} [order] the frames of the data to take, if not all in their own order
   */
  constructor(data, weight, isChange, order) {
    const stride = isChange ? 6 : 4;
    const column = weight === 'time' ? stride / 2 + 1 : 2;
    const size = order?.length ?? data.frames.length / stride;
    /** Its place in the data, by which a URL names it. */
    this.id = new Int32Array(size);
    this.deepest = 0;
    this.depth = new Int32Array(size);
    this.name = new Int32Array(size);
    this.parent = new Int32Array(size).fill(-1);
    /** The frame after its last descendant. */
    this.end = new Int32Array(size);
    /** Of a change, the sum of old and new, so that what has gone shows too. */
    this.width = new Float64Array(size);
    this.left = new Float64Array(size);
    /** Of a change, the old part of the width. */
    this.before = isChange ? new Float64Array(size) : null;

    const path = [0];
    const filled = new Float64Array(size);
    for (let frame = 0; frame < size; ++frame) {
      const id = order ? order[frame] : frame;
      this.id[frame] = id;
      const at = id * stride;
      const depth = data.frames[at];
      this.depth[frame] = depth;
      this.name[frame] = data.frames[at + 1];
      this.width[frame] = data.frames[at + column] + (isChange ? data.frames[at + column + 1] : 0);
      if (this.before) this.before[frame] = data.frames[at + column];
      path[depth] = frame;
      this.deepest = Math.max(this.deepest, depth);
      if (depth === 0) continue;
      const parent = path[depth - 1];
      this.parent[frame] = parent;
      this.left[frame] = this.left[parent] + filled[parent];
      filled[parent] += this.width[frame];
    }
    for (let frame = size - 1; frame >= 0; --frame) {
      this.end[frame] ||= frame + 1;
      if (frame !== 0) this.end[this.parent[frame]] ||= this.end[frame];
    }
  }

  /**
   * Those that have a width.
   * @param {number} frame
   */
  children(frame) {
    const all = [];
    for (let child = frame + 1; child < this.end[frame]; child = this.end[child]) {
      if (this.width[child] !== 0) all.push(child);
    }
    return all;
  }

  /** An order of the frames in which the widest of siblings comes first. */
  widestFirst() {
    const order = [];
    for (let pending = [0], frame; (frame = pending.pop()) !== undefined;) {
      order.push(this.id[frame]);
      for (const child of this.children(frame).sort((a, b) => this.width[a] - this.width[b] || b - a))
        pending.push(child);
    }
    return order;
  }

  /** @param {number} frame */
  self(frame) {
    return this.children(frame).reduce((rest, child) => rest - this.width[child], this.width[frame]);
  }

  /**
   * The root first.
   * @param {number} frame
   */
  ancestors(frame) {
    const all = [];
    for (let at = this.parent[frame]; at >= 0; at = this.parent[at]) all.push(at);
    return all.reverse();
  }

  /**
   * -1 if there is none with a width.
   * @param {number[]} frames
   */
  widest(frames) {
    return frames.reduce((best, frame) => (this.width[frame] > (this.width[best] ?? 0) ? frame : best), -1);
  }

  /**
   * Of those at and below `top`, the ones that have a width.
   * @param {number} name @param {number} top
   */
  framesOf(name, top = 0) {
    const all = [];
    for (let frame = top; frame < this.end[top]; ++frame) {
      if (this.name[frame] === name && this.width[frame] !== 0) all.push(frame);
    }
    return all;
  }
}
