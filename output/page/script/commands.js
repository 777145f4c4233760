// The command lines that show what the page does not.
import {make} from './dom.js';

/** @typedef {import('./view.js').View} View */

/** @param {string} word */
const shellWord = word => (/^[\w/.,:+@%=-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** @param {OptionData[]} options */
const optionWords = options => options.flatMap(([name, value]) => ['--' + name, value]);

/** @param {string[]} words */
const commandElement = words => make('code', {class: 'command'}, ['ptdecode', ...words].map(shellWord).join(' '));

/** @param {OptionData[]} options */
export const optionsText = options => optionWords(options).map(shellWord).join(' ');

/**
 * On the whole recording.
 * @param {RunData} run @param {string} subcommand @param {string[]} words
 */
export const runCommand = (run, subcommand, ...words) =>
  commandElement([subcommand, run.path, ...optionWords(run.input), ...words]);

/**
 * On the part that the page was made of.
 * @param {RunData} run @param {string} subcommand @param {string[]} words
 */
export const scopeCommand = (run, subcommand, ...words) =>
  runCommand(run, subcommand, ...optionWords(run.scope), ...words);

/**
 * On the threads and frames that are chosen.
 * @param {View} view @param {string} subcommand @param {string[]} words
 */
export function viewCommand({run, threads, inlines}, subcommand, ...words) {
  const scope = new Map(run.scope);
  if (threads.kind === 'process') scope.set('pid', String(threads.pid));
  if (threads.kind === 'thread') scope.set('tid', String(threads.tid));
  const frames = inlines && subcommand !== 'annotate' ? ['--inline'] : [];
  return runCommand(run, subcommand, ...optionWords([...scope]), ...frames, ...words);
}

/** @param {PageData} page @param {string[]} words */
export function diffCommand({runs: [before, after], inlines}, ...words) {
  const [oldRoot, newRoot] = [before, after].map(run => new Map(run.input).get('symfs') ?? '/');
  const options = optionWords([...after.input, ...after.scope]);
  if (oldRoot !== newRoot) options.push('--old-symfs', oldRoot);
  return commandElement(['diff', before.path, after.path, ...options, ...(inlines ? ['--inline'] : []), ...words]);
}
