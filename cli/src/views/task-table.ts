import { stripVTControlCharacters } from 'node:util';
import type { Task } from '../../../shared/client/index.js';
import { isAsking } from '../../../shared/client/questions.js';
import {
  changesText,
  explainAttention,
  failureOf,
  listedChanges,
  offlineText,
  reviewText,
  whyPartial,
} from '../../../shared/client/result-text.js';
import { doubtsOn } from '../../../shared/src/attention.js';
import { isEnded } from '../../../shared/src/statuses.js';
import { listOf, taskTitle } from '../../../shared/src/task-rules.js';
import { type Column, table } from '../output/table.js';
import { landingDetail } from './landing-lines.js';
import { ago, cost, elapsed, shortId, statusStyle } from './values.js';

/** Why a task waits, or why it did not complete. */
export function taskDetail(task: Task): string | undefined {
  const { waiting, status } = task;
  if (isAsking(task)) return `question: ${task.question}`;
  if (waiting) return `${waiting.reason}: ${waiting.message}`;
  if (task.agent_offline) return offlineText(task);
  if (status === 'partial_pass') return whyPartial(task);
  const failure = failureOf(task);
  if (!failure) return undefined;
  return isEnded(status) ? `${failure.code}: ${stripVTControlCharacters(failure.message)}` : `after ${failure.code}`;
}

/** A message of several lines quotes a program, whose cause comes last. Muster's own begin with the cause. */
function endsWithOutput(task: Task): boolean {
  return isEnded(task.status) && (failureOf(task)?.message.includes('\n') ?? false);
}

/** That, with its landing, and the verdict or the warnings that put its work in doubt. */
function fullDetail(task: Task, listed: ReadonlyMap<string, Task>): string {
  const detail = taskDetail(task);
  const doubtful = doubtsOn(task.result);
  const doubts = explainAttention(task)
    .filter(({ reason, message }) => doubtful.includes(reason) && message !== detail)
    .map(({ reason, message }) => `${reason}: ${message}`);
  const reasons = endsWithOutput(task) ? [...doubts, detail] : [detail, ...doubts];
  const parts = [landingDetail(task, listed), task.review && reviewText(task.review), ...reasons].flatMap(
    (part) => part || [],
  );
  return parts.map((part, index) => (index < parts.length - 1 ? part.trimEnd().replace(/\.$/, '') : part)).join('; ');
}

function changesOf(task: Task): string | undefined {
  const changes = listedChanges(task);
  return changes && changesText(changes);
}

/** A follow-up inherits its name, so beside the task that it follows it is better known by what it asks. */
function titleOf({ spec }: Task, names: ReadonlyMap<string, string | undefined>): string {
  const { follow_up_of = '', name } = spec;
  if (!names.has(follow_up_of)) return taskTitle(spec);
  return `↳ ${taskTitle(names.get(follow_up_of) === name ? { ...spec, name: undefined } : spec)}`;
}

function columnsFor(tasks: readonly Task[], landings: readonly Task[]): Column<Task>[] {
  const names = new Map(tasks.map(({ id, spec }) => [id, spec.name]));
  const listed = new Map([...tasks, ...landings].map((task) => [task.id, task]));
  const changes: Column<Task>[] = tasks.some(changesOf) ? [{ title: 'CHANGES', text: changesOf }] : [];
  return [
    { title: 'ID', text: ({ id }) => shortId(id) },
    { title: 'STATUS', text: ({ status }) => status, style: statusStyle },
    { title: 'RUNNER', text: ({ runner, spec }) => runner ?? listOf(spec.runner).join(',') },
    { title: 'SIDECAR', text: ({ agent }) => agent },
    { title: 'SUBMITTED', text: ({ created_at }) => ago(created_at) },
    { title: 'TIME', text: ({ started_at, finished_at }) => elapsed(started_at, finished_at) },
    { title: 'COST', text: ({ usage }) => cost(usage) },
    ...changes,
    { title: 'TASK', text: (task) => titleOf(task, names), maxWidth: 48 },
    { title: 'DETAIL', text: (task) => fullDetail(task, listed), maxWidth: 200, share: 2, keepsEnd: endsWithOutput },
  ];
}

/** With their `landings`, a row can say whether its landing is open or has failed. */
export function taskTable(tasks: readonly Task[], landings: readonly Task[] = []): string[] {
  return table(tasks, columnsFor(tasks, landings));
}

/** With fewer columns, which leaves a terminal's width to the reasons. */
export function attentionTable(tasks: readonly Task[], landings: readonly Task[] = []): string[] {
  const omitted = ['RUNNER', 'SIDECAR', 'SUBMITTED', 'TIME'];
  return table(
    tasks,
    columnsFor(tasks, landings).filter(({ title }) => !omitted.includes(title)),
  );
}
