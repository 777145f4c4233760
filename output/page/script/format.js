// Numbers as text. Durations read as they do in `ptdecode calls`.

const GROUPED = new Intl.NumberFormat('en-US');
const COMPACT = new Intl.NumberFormat('en-US', {notation: 'compact', maximumSignificantDigits: 3});

/** @param {number} value */
export const count = value => GROUPED.format(value);

/**
 * Such as 12.3K.
 * @param {number} value
 */
export const compact = value => COMPACT.format(value);

/** @param {number} value @param {string} noun @param {string} several */
export const counted = (value, noun, several = noun + 's') => `${count(value)} ${value === 1 ? noun : several}`;

/**
 * Only nothing is 0%, and only the whole is 100%.
 * @param {number} part @param {number} whole
 */
export function percent(part, whole) {
  const share = (100 * part) / (whole || 1);
  if (share > 0 && share < 0.05) return '<0.1%';
  return share < 100 && share >= 99.95 ? '>99.9%' : share.toFixed(1) + '%';
}

/** @param {number} value @param {boolean} timed @param {number} decimals */
export function duration(value, timed, decimals = 2) {
  if (!timed) return count(value);
  if (value < 999.5) return `${Math.round(value)} ns`;
  const [scale, unit] = value < 999995 ? [1e3, '\u00b5s'] : value < 999995e3 ? [1e6, 'ms'] : [1e9, 's'];
  return `${(value / scale).toFixed(decimals)} ${unit}`;
}

/**
 * With its unit in any case.
 * @param {number} value @param {boolean} timed
 */
export const quantity = (value, timed) => (timed ? duration(value, true) : counted(value, 'instruction'));

/** @param {number} value @param {Weight} weight */
export const amount = (value, weight) => duration(value, weight === 'time');

/** @param {number} value @param {(size: number) => string} show */
export const signed = (value, show) => (value === 0 ? '0' : (value > 0 ? '+' : '\u2212') + show(Math.abs(value)));

/** @param {Pair} pair */
export function relativeChange([before, after]) {
  if (before === after) return 'same';
  if (before === 0 || after === 0) return after === 0 ? 'gone' : 'new';
  return signed(after - before, size => percent(size, before));
}

/** @param {string} path */
export const fileName = path => path.slice(path.lastIndexOf('/') + 1);
