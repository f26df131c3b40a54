import type { Task } from '../../../shared/client/index.js';
import { listOf, taskTitle } from '../../../shared/src/task-rules.js';
import { table } from '../output/table.js';
import { ago, cost, elapsed, STATUS_STYLES, shortId } from './values.js';

/** Why a task waits, or why it did not complete. */
export function taskDetail({ waiting, failure, status, result }: Task): string | undefined {
  if (waiting) return `${waiting.reason}: ${waiting.message}`;
  if (status === 'partial_pass') {
    const failed = result?.verification?.checks.find((check) => !check.passed);
    return failed ? `this check still fails: ${failed.command}` : 'it reached a limit before it had passed';
  }
  if (!failure) return undefined;
  return status === 'assigned' || status === 'running'
    ? `after ${failure.code}`
    : `${failure.code}: ${failure.message}`;
}

export function taskTable(tasks: readonly Task[]): string[] {
  return table(tasks, [
    { title: 'ID', text: ({ id }) => shortId(id) },
    { title: 'STATUS', text: ({ status }) => status, style: ({ status }) => STATUS_STYLES[status] },
    { title: 'RUNNER', text: ({ runner, spec }) => runner ?? listOf(spec.runner).join(',') },
    { title: 'SIDECAR', text: ({ agent }) => agent },
    { title: 'SUBMITTED', text: ({ created_at }) => ago(created_at) },
    { title: 'TIME', text: ({ started_at, finished_at }) => elapsed(started_at, finished_at) },
    { title: 'COST', text: ({ usage }) => cost(usage) },
    { title: 'TASK', text: ({ spec }) => taskTitle(spec), maxWidth: 48 },
    { title: 'DETAIL', text: taskDetail, maxWidth: 200 },
  ]);
}
