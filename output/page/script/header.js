// The top of the page: what it shows, and how far that can be trusted.
import {optionsText, runCommand} from './commands.js';
import {byId, fill, make} from './dom.js';
import {count, counted, duration, fileName, relativeChange} from './format.js';
import {wholeOf} from './view.js';

/** @typedef {import('./view.js').View} View */

const MOST_NOTICES_SHOWN = 3;

/** @param {string} value @param {string} label @param {string} [title] */
const fact = (value, label, title) =>
  make('div', {class: 'fact', title}, make('b', {}, value), make('span', {}, label));

/**
 * A function's total includes the time that was not traced, so the page's total must too.
 * @param {View} view
 */
function timeFact({costs, threads}) {
  const whole = wholeOf(costs, 'time');
  /** @type {[string, number][]} */
  const all = [
    ['traced', costs.duration],
    ['untraced', costs.untraced],
    ['off cpu', costs.off_cpu],
    ['lost', costs.lost],
  ];
  const parts = all
    .filter(([, time]) => time !== 0)
    .map(([name, time]) => ({name, time, kind: name.replace(' ', '-')}));
  const title =
    'Untraced time is in a kernel or other code that was not recorded. A function\u2019s total has all of these.';
  return make(
    'div',
    {class: 'fact time', title},
    make(
      'div',
      {},
      make('b', {}, duration(whole, true)),
      make('span', {}, threads.threads > 1 ? ' summed over threads' : ' in all'),
    ),
    make(
      'div',
      {class: 'parts'},
      parts.map(({kind, time}) => make('i', {class: kind, style: `flex-grow:${time / whole}`})),
    ),
    make(
      'div',
      {class: 'legend'},
      parts.map(({name, kind, time}) => make('span', {}, make('i', {class: kind}), `${duration(time, true)} ${name}`)),
    ),
  );
}

/** @param {View} view */
function runFacts(view) {
  const {costs, threads} = view;
  return [
    fact(count(costs.instructions), 'instructions'),
    fact(count(costs.calls), 'calls'),
    fact(count(threads.threads), threads.threads === 1 ? 'thread' : 'threads'),
    view.timed && costs.instructions !== 0 && timeFact(view),
  ];
}

/** @param {ChangeData} change */
function changeFacts({instructions, time, timed}) {
  return [
    fact(relativeChange(instructions), `instructions, ${instructions.map(count).join(' \u2192 ')}`),
    timed && fact(relativeChange(time), `time, ${time.map(each => duration(each, true)).join(' \u2192 ')}`),
  ];
}

/**
 * Several that have one remedy say it once.
 * @param {Notice} notice @param {number} index @param {Notice[]} all
 */
const noticeItem = ({subject, cause, remedy}, index, all) =>
  make(
    'li',
    {},
    subject && make('b', {}, subject + ': '),
    cause + '.',
    remedy && remedy !== all[index - 1]?.remedy && make('span', {class: 'remedy'}, ` Remedy: ${remedy}.`),
  );

/** @param {string} summary @param {Notice[]} notices */
const folded = (summary, notices) =>
  notices.length !== 0 && make('details', {}, make('summary', {}, summary), make('ul', {}, notices.map(noticeItem)));

/** @param {RunData} run @param {string} which */
function noticeBoxes(run, which) {
  const [binaries, losses, notes] = ['binary', 'loss', 'note'].map(kind =>
    run.notices.filter(each => each.kind === kind),
  );
  const empty = run.threads[0].real.instructions === 0;
  const troubles = [...binaries, ...losses];
  if (troubles.length === 0 && !empty) {
    return [
      notes.length !== 0 &&
        make('div', {class: 'notes'}, folded(`${counted(notes.length, 'note')} on ${which}`, notes)),
    ];
  }
  const missing = counted(binaries.length, 'binary is', 'binaries are') + ' missing or of another build';
  const effect = empty ? `nothing of ${which} could be shown` : `${which} is incomplete, and its counts are too low`;
  const sentence =
    binaries.length === 0 ? effect : losses.length === 0 && !empty ? missing : `${missing}, so ${effect}`;
  const shown = [...binaries.slice(0, MOST_NOTICES_SHOWN), ...losses.slice(0, MOST_NOTICES_SHOWN)];
  const rest = [...troubles.filter(each => !shown.includes(each)), ...notes];
  return [
    make(
      'div',
      {class: 'warning', role: 'alert'},
      make('h2', {}, sentence[0].toUpperCase() + sentence.slice(1)),
      make('ul', {}, shown.map(noticeItem)),
      troubles.length === 0 && make('p', {}, 'No instruction ran in the part that was chosen.'),
      folded(`${count(rest.length)} more`, rest),
      make('p', {}, 'All about it: ', runCommand(run, 'check')),
    ),
  ];
}

/** @param {View} view */
export function drawHeader(view) {
  const {page, run, change} = view;
  const runs = change ? page.runs : [run];
  const sameNames = new Set(runs.map(each => fileName(each.title))).size < runs.length;
  const title = runs.map(each => (sameNames ? each.title : fileName(each.title))).join(' \u2192 ');
  const scope = optionsText(change?.function ? [...run.scope, ['function', change.function]] : run.scope);
  const whole = runs.every(each => each.notices.every(({kind}) => kind !== 'loss'));
  document.title = `${title} \u2014 ptdecode`;
  fill(
    byId('title'),
    make('h1', {title: runs.map(each => each.title).join(' \u2192 ')}, title),
    make(
      'div',
      {class: 'tags'},
      make('span', {class: 'tag'}, run.format),
      make('span', {class: whole ? 'tag good' : 'tag bad'}, whole ? 'nothing lost' : 'incomplete'),
      !view.timed && make('span', {class: 'tag'}, 'no timestamps: durations are instructions'),
      scope && make('span', {class: 'tag scope'}, `only ${scope}`),
    ),
  );
  fill(byId('facts'), change ? changeFacts(change) : runFacts(view));
  const which = (/** @type {RunData} */ each) =>
    !page.change ? 'the trace' : `the ${each === page.runs[0] ? 'old' : 'new'} trace`;
  fill(
    byId('notices'),
    runs.flatMap(each => noticeBoxes(each, which(each))),
  );
}
