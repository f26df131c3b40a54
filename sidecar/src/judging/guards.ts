// The checks that Muster makes itself. They compare trees, so it makes no difference what the agent has committed.
import type { CheckResult } from '../../../shared/src/result.js';
import type { TaskInput } from '../../../shared/src/task-spec.js';
import type { Git } from '../workspace/git.js';
import type { Snapshot } from '../workspace/snapshot.js';

export type Guard = 'must_change' | 'protect';
export type Judged = Pick<CheckResult, 'passed' | 'output'> & {
  /** What is wrong, briefly. */
  cause?: string[];
};

/** Each with the name that it has among the checks. */
export function guardsOf({ must_change, catch_up, protect = [] }: TaskInput): { guard: Guard; command: string }[] {
  return [
    ...(must_change && !catch_up ? [{ guard: 'must_change' as const, command: 'must_change' }] : []),
    ...(protect.length > 0 ? [{ guard: 'protect' as const, command: `protect ${protect.join(' ')}` }] : []),
  ];
}

/** Whether the task has changed a file so far, in this attempt or an earlier one. */
export async function hasChanged(git: Git, { start, agentTree }: Snapshot): Promise<boolean> {
  return (await git.treeOf(start)) !== agentTree;
}

export async function judgeChange(git: Git, snapshot: Snapshot): Promise<Judged> {
  if (await hasChanged(git, snapshot)) return { passed: true, output: '' };
  const output = 'This task must change a file, and none has changed. Files that git ignores do not count.';
  return { passed: false, output, cause: ['no file was changed'] };
}
