import type { TaskInput } from '../../../shared/client/index.js';
import { PROJECT_FILE } from '../../../shared/src/statuses.js';
import { pushesOwnCommits, pushesWork } from '../../../shared/src/task-rules.js';
import type { Edit, Unpushed } from '../clone/unpushed.js';
import { note } from '../output/terminal.js';
import { counted, someOf } from '../output/text.js';

const named = (edits: readonly Edit[]): string => someOf(edits.map(({ path }) => path));

function describe(commits: number, edits: readonly Edit[]): string {
  const added = edits.filter(({ kind }) => kind === 'new');
  const changed = edits.filter(({ kind }) => kind !== 'new');
  const parts = [
    commits > 0 && counted(commits, 'unpushed commit'),
    changed.length > 0 && `uncommitted edits to ${named(changed)}`,
    added.length > 0 && `${counted(added.length, 'untracked file')} (${named(added)})`,
  ];
  return parts.filter(Boolean).join('; ');
}

export function sayWhatIsLeftOut({ commits, edits }: Unpushed, ref: string | undefined): void {
  // The task has what that file says, whether or not it is committed.
  const others = edits.filter(({ path }) => path !== PROJECT_FILE);
  const lacking = describe(commits, others);
  if (!lacking) return;
  note(
    `the task starts from ${ref?.replace(/^([0-9a-f]{12})[0-9a-f]{28,}$/, '$1') ?? 'the default branch'}, and leaves out: ${lacking}. --local-changes sends them`,
  );
}

export function sayWhatIsSent({ commits, edits }: Unpushed, tasks: readonly TaskInput[]): void {
  const inner = edits.filter(({ kind }) => kind === 'inner');
  const sent = edits.filter(({ kind }) => kind !== 'inner');
  note(`local changes: ${describe(commits, sent) || 'none, so the task starts from your HEAD'}`);
  if (inner.length > 0) note(`changes in a submodule or a nested repository are left out: ${named(inner)}`);
  const pushing = tasks.filter((task) => task.local_changes && pushesWork(task));
  if (pushing.some(pushesOwnCommits)) note('the branch that the task pushes will hold these local changes too');
  if (!pushing.every(pushesOwnCommits)) {
    note(
      'a named branch or a pull request leaves these local changes out; "muster land --pr --local-changes" adds them',
    );
  }
}
