import type { PlannedTask } from '../../../shared/src/batch-plan.js';
import { DEFAULT_RUNNER, SHELL_RUNNER } from '../../../shared/src/statuses.js';
import { listOf, taskTitle } from '../../../shared/src/task-rules.js';
import type { TaskInput } from '../../../shared/src/task-spec.js';
import { table } from '../output/table.js';

function runners({ runner, fallback, command, follow_up_of }: TaskInput): string {
  const implied = command !== undefined ? SHELL_RUNNER : follow_up_of ? 'as before' : DEFAULT_RUNNER;
  return [listOf(runner).join(',') || implied, ...listOf(fallback)].join(', then ');
}

function conditions({ depends_on, delay, run_at, concurrency }: TaskInput): string {
  const key = concurrency && `the key ${concurrency.key}`;
  return [...(depends_on ?? []), delay, run_at, key].filter(Boolean).join(', ');
}

export function planTable(plan: readonly PlannedTask[]): string[] {
  return table(plan, [
    { title: '#', text: ({ index }) => index + 1 },
    { title: 'NAME', text: ({ input }) => input.name, maxWidth: 40 },
    { title: 'RUNNER', text: ({ input }) => runners(input) },
    { title: 'WAITS FOR', text: ({ input }) => conditions(input), maxWidth: 60 },
    { title: 'TASK', text: ({ input }) => taskTitle({ ...input, name: undefined }), maxWidth: 100 },
  ]);
}
