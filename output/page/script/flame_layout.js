// Where the frames of a graph go, at one zoom and width.

/**
 * @typedef {{frame: number, x: number, width: number, elided?: number}} Box `elided` counts the callers that it stands
 * for
 */

/** The rows above the frame that is zoomed to. More callers than this are folded, so that it stays in view. */
const MOST_CALLER_ROWS = 4;

const NARROWEST_BOX = 1;

/** A lit frame is at least so wide, however small its share. */
const LIT_MARK = 3;

/**
 * The boxes of each row, from the left.
 * @param {import('./graph.js').Graph} graph @param {number} zoom @param {number} width in pixels
 * @param {((frame: number) => boolean) | null} isLit
 */
export function layOut(graph, zoom, width, isLit) {
  /** @type {Box[][]} */
  const rows = graph.ancestors(zoom).map(frame => [{frame, x: 0, width}]);
  const elided = rows.length - MOST_CALLER_ROWS + 1;
  if (elided > 1) rows.splice(1, elided, [{...rows[elided][0], elided}]);

  const shift = rows.length - graph.depth[zoom];
  const scale = width / (graph.width[zoom] || 1);
  for (let frame = zoom; frame < graph.end[zoom];) {
    const box = graph.width[frame] * scale;
    const narrow = box < NARROWEST_BOX;
    if (box === 0 || (narrow && !isLit)) {
      frame = graph.end[frame];
      continue;
    }
    const lit = isLit?.(frame);
    if (lit || !narrow) {
      const row = (rows[graph.depth[frame] + shift] ??= []);
      const x = Math.min((graph.left[frame] - graph.left[zoom]) * scale, width - NARROWEST_BOX);
      const last = row.at(-1);
      const isCovered = narrow && last && last.width === LIT_MARK && x < last.x + LIT_MARK;
      if (!isCovered) row.push({frame, x, width: lit ? Math.max(box, LIT_MARK) : box});
    }
    ++frame;
  }
  return Array.from(rows, row => row ?? []);
}
