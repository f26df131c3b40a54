import { type Command, Option } from 'commander';
import { taskTitle } from '../../../shared/src/task-rules.js';
import { type Applied, type ApplyOptions, applyTask } from '../apply/apply-task.js';
import { type Opened, openWorktree } from '../apply/worktree.js';
import { EXIT, UsageError } from '../exit-status.js';
import { positiveInteger } from '../flag-values.js';
import { addExamples, TASK_ID_HELP } from '../help.js';
import { addHubFlags, type HubOptions, withHub } from '../hub-access/connect.js';
import { taskWithWork } from '../hub-access/ids.js';
import { note, paint, present } from '../output/terminal.js';
import { counted, oneLine } from '../output/text.js';
import { shortId } from '../views/values.js';

type Options = HubOptions & ApplyOptions & { worktree?: string };

const FILES_LISTED = 50;

function appliedText({ task_id, status, files, added, deleted, conflicts, commits }: Applied): string[] {
  const id = shortId(task_id);
  if (status === 'no_changes') return [`${id} changed nothing, so there is nothing to apply`];
  if (status === 'already_there') return [`The work of ${id} is already there; nothing changed`];
  const conflicted = new Set(conflicts);
  const verbs = new Map([
    ...added.map((path) => [path, 'added'] as const),
    ...deleted.map((path) => [path, 'deleted'] as const),
  ]);
  const lines = [
    ...conflicts.map((path) => `${paint('red', 'conflict')}  ${oneLine(path)}`),
    ...files
      .filter((path) => !conflicted.has(path))
      .map((path) => `${(verbs.get(path) ?? 'changed').padEnd(10)}${oneLine(path)}`),
  ];
  const totals = [
    counted(files.length, 'file'),
    ...(commits.length > 0 ? [counted(commits.length, 'commit')] : []),
    ...(conflicts.length > 0 ? [counted(conflicts.length, 'conflict')] : []),
  ];
  return [
    ...commits.map(({ commit, subject }) => `${paint('yellow', commit.slice(0, 8))}  ${oneLine(subject)}`),
    ...lines.slice(0, FILES_LISTED),
    ...(lines.length > FILES_LISTED ? [`… and ${lines.length - FILES_LISTED} more`] : []),
    paint('bold', `${conflicts.length > 0 ? 'Partly applied' : 'Applied'} ${id}: ${totals.join(', ')}`),
  ];
}

function openedText({ task_id, worktree, commit }: Opened): string {
  return `Opened ${shortId(task_id)} in ${oneLine(worktree)}, at ${commit.slice(0, 12)}`;
}

export function define(command: Command): void {
  command
    .argument('<id>', TASK_ID_HELP)
    .option('--commit', 'as commits on HEAD, and not as edits to your files')
    .option('--whole', 'merge all of the work, even what was applied here before and then changed')
    .addOption(
      new Option('--worktree <dir>', 'open the work in this new folder, and leave yours alone').conflicts([
        'commit',
        'whole',
      ]),
    )
    .option('--generation <n>', 'this attempt, even if it is running or could not deliver all', positiveInteger);
  addHubFlags(command);
  command.addHelpText(
    'after',
    '\nRun it inside a clone. It merges the work with your commits and your uncommitted edits, and exits with 1 on a conflict.',
  );
  addExamples(command, 'muster apply last', 'muster apply 5e1f09c2 --commit', 'muster apply last --worktree ../try');
  command.action((given: string, options: Options) => {
    const { worktree, generation } = options;
    if (worktree === '') throw new UsageError('--worktree needs a folder');
    return withHub(options, async (client) => {
      const task = await taskWithWork(client, given, 'apply');
      if (worktree) return present(options, await openWorktree(client, task, worktree, generation), openedText);
      // A name or `last` may stand for another task than the user thinks.
      if (!task.id.includes(given))
        note(`${given} is ${shortId(task.id)}: ${taskTitle({ ...task.spec, name: undefined })}`);
      const { applied, advice } = await applyTask(client, task, options);
      if (applied.status === 'conflict') process.exitCode = EXIT.failed;
      present(options, applied, appliedText);
      for (const line of advice) note(line);
    });
  });
}
