import type { PlannedTask } from '../../../shared/src/batch-plan.js';
import { linkedTasks, mergesOntoRef, workSources } from '../../../shared/src/chains.js';
import { DEFAULT_RUNNER, SHELL_RUNNER } from '../../../shared/src/statuses.js';
import { listOf, taskTitle } from '../../../shared/src/task-rules.js';
import type { TaskInput } from '../../../shared/src/task-spec.js';
import { table } from '../output/table.js';

function runners({ input, resolved }: PlannedTask): string {
  const { runner, fallback, command, follow_up_of } = resolved ?? input;
  const forPrompt = follow_up_of !== undefined && !resolved ? 'as before' : DEFAULT_RUNNER;
  const implied = command === undefined ? forPrompt : SHELL_RUNNER;
  return [listOf(runner).join(',') || implied, ...listOf(fallback)].join(', then ');
}

function conditions(task: TaskInput): string {
  const { delay, run_at, concurrency } = task;
  const key = concurrency && `the key ${concurrency.key}`;
  return [...linkedTasks(task), delay, run_at, key].filter(Boolean).join(', ');
}

function start({ input, resolved }: PlannedTask): string | undefined {
  if (resolved && !resolved.workspace) return undefined;
  return workSources(input).join(' + ') + (mergesOntoRef(input) ? ` onto ${input.workspace?.ref}` : '');
}

export function planTable(plan: readonly PlannedTask[]): string[] {
  return table(plan, [
    { title: '#', text: ({ index }) => index + 1 },
    { title: 'NAME', text: ({ input, resolved = input }) => resolved.name, maxWidth: 40 },
    { title: 'RUNNER', text: runners },
    { title: 'WAITS FOR', text: ({ input, resolved = input }) => conditions(resolved), maxWidth: 60 },
    { title: 'STARTS FROM', text: start, maxWidth: 60 },
    {
      title: 'TASK',
      text: ({ input, resolved = input }) => taskTitle({ ...resolved, name: undefined }),
      maxWidth: 100,
    },
  ]);
}
