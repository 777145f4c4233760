// A function's source or disassembly, with what each line cost.
import {scopeCommand} from './commands.js';
import {barStyle, button, hint, make} from './dom.js';
import {amount, count, counted, fileName} from './format.js';
import {table} from './table.js';
import {switcher} from './toolbar.js';
import {labelOf} from './view.js';

/** @typedef {import('./view.js').View} View */
/**
 * @typedef {{place: string, title: string, runs: number, cost: number, depth: number, text: string, remark: string}}
 * CodeRow
 */

/** A long function is shown around its hottest row, and grows on request. */
const CODE_ROWS_AT_ONCE = 40;

/** @param {View} view @param {SourceData} source @returns {CodeRow[]} */
function sourceRows({run, names, weight, inlines}, {lines}) {
  const ownFile = lines.find(line => line[3] !== 0)?.[2];
  return lines
    .filter(([depth]) => inlines || depth === 0)
    .map(([depth, owner, file, line, runs, instructions, time, text]) => ({
      place: line === 0 ? '' : String(line),
      title: `${run.files[file]}:${line}`,
      runs,
      cost: weight === 'time' ? time : instructions,
      depth,
      text: line === 0 ? '(no line)' : ((depth === 0 ? text : text?.trim()) ?? ''),
      remark: [depth !== 0 && labelOf(names[owner]), (file !== ownFile || text === null) && fileName(run.files[file])]
        .filter(Boolean)
        .join(', '),
    }));
}

/** @param {View} view @param {SourceData} source @returns {CodeRow[]} */
function assemblyRows({run, weight}, {code, lines}) {
  return code.map(([address, line, runs, time, text, remark], index) => {
    const place =
      line >= 0 && line !== code[index - 1]?.[1] ? `${fileName(run.files[lines[line][2]])}:${lines[line][3]}` : '';
    return {
      place: address,
      title: address,
      runs,
      cost: weight === 'time' ? time : runs,
      depth: 0,
      text,
      remark: [remark, place].filter(Boolean).join('; '),
    };
  });
}

/** @param {CodeRow[]} rows @param {Weight} weight @param {number} most */
function codeTable(rows, weight, most) {
  const hottest = rows.reduce((best, row, index) => (row.cost > rows[best].cost ? index : best), 0);
  const first = Math.max(0, Math.min(hottest - most / 2, rows.length - most));
  const box = make(
    'div',
    {id: 'source', class: 'code', tabindex: 0, role: 'region', 'aria-label': 'Annotated code'},
    table(
      [
        {label: 'Runs', cell: row => row.runs !== 0 && count(row.runs)},
        {
          label: 'Self',
          unit: weight,
          kind: 'share slow',
          cell: row => row.cost !== 0 && amount(row.cost, weight),
          style: row => barStyle(row.cost, rows[hottest].cost),
        },
        {label: '', kind: 'number', cell: row => make('span', {title: row.title}, row.place)},
        {
          label: '',
          kind: 'listing',
          style: row => `--depth:${row.depth}`,
          cell: row => [
            make('code', {class: row.cost === 0 && row.runs === 0 ? 'unrun' : undefined}, row.text),
            make('small', {}, row.remark),
          ],
        },
      ],
      rows.slice(first, first + most),
    ),
  );
  if (rows.length <= most) return box;
  const whole = make(
    'div',
    {},
    box,
    hint(
      `The ${count(most)} rows around the hottest, of ${count(rows.length)}. `,
      button(
        'all code',
        () => {
          whole.replaceChildren(codeTable(rows, weight, Infinity));
          whole.querySelector('div')?.focus({preventScroll: true});
        },
        'Show all',
      ),
    ),
  );
  return whole;
}

/** @param {View} view */
export function sourceSection(view) {
  const {run, chosen, names, weight, state, threads} = view;
  const command = scopeCommand(run, 'annotate', '--function', names[chosen][0]);
  const own = run.sources.find(each => each.function === chosen);
  // A function that ran only inlined has its lines in its hosts.
  const source = own ?? run.sources.find(each => each.lines.some(line => line[1] === chosen));
  if (!source) {
    const why = run.with_source
      ? 'Only the hottest functions have theirs in this page: '
      : 'This page was made without it: ';
    return make('section', {}, make('h3', {}, 'Source'), hint(why, command));
  }
  const hasLines = source.lines.length !== 0;
  const assembly = !hasLines || (state.code === 'assembly' && source.code.length !== 0);
  const rows = assembly ? assemblyRows(view, source) : sourceRows({...view, inlines: view.inlines || !own}, source);
  const remarks = [
    !own && `As inlined in ${labelOf(names[source.function])}.`,
    threads.kind !== 'all' && 'Of all threads.',
    !hasLines && 'There is no line table.',
    hasLines &&
      !assembly &&
      source.lines.every(line => line[7] === null) &&
      (run === view.page.runs.at(-1)
        ? 'The source file was not found; --source DIR finds it.'
        : 'Only the new build has source text.'),
    assembly && source.code_left_out !== 0 && `${counted(source.code_left_out, 'colder instruction')} left out.`,
  ];
  return make(
    'section',
    {},
    make(
      'div',
      {class: 'heading'},
      make('h3', {}, assembly ? 'Instructions that ran' : 'Source'),
      make('span', {}, remarks.filter(Boolean).join(' ')),
      hasLines &&
        source.code.length !== 0 &&
        switcher('Code', 'code', assembly ? 'assembly' : '', [
          ['', 'Source'],
          ['assembly', 'Assembly'],
        ]),
    ),
    rows.length !== 0 && codeTable(rows, weight, CODE_ROWS_AT_ONCE),
    hint('With loops and all branches: ', command),
  );
}
