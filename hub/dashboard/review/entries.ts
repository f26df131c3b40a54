// The reader's list. It follows the hub's, except that a row keeps its place and stays once it has been dealt with.

import { isEnded, type Task } from '../../../shared/client/index.js';
import { isAsking } from '../../../shared/client/questions.js';

const MOST_ENTRIES = 1_000;

export type Outcome = 'accepted' | 'rejected' | 'followed_up' | 'retried' | 'dismissed' | 'sent_to_land' | 'answered';

export interface Entry {
  task: Task;
  /** Whether the hub still lists it, as far as is known. */
  isListed: boolean;
  /** Its failure code when it was last listed, which keeps it in its group through a retry. */
  cause: string;
  /** What the reader did with this result. It counts before an answer of the hub, which may be older. */
  outcome?: Outcome;
  /** With the outcome `sent_to_land`. */
  landingId?: string;
}

export interface Listed {
  tasks: Task[];
  /** If not, a task may be missing from `tasks` only because newer ones have come. */
  isWhole: boolean;
}

export function waits({ task, isListed, outcome }: Entry): boolean {
  return isListed && !outcome && !task.review && (isEnded(task.status) || isAsking(task));
}

/** Changes when a task ends again. One that is cancelled for a dependency twice has no new generation. */
export function resultKey({ assignment_generation, finished_at }: Task): string {
  return `${assignment_generation} ${finished_at}`;
}

function entryOf(task: Task, isListed: boolean): Entry {
  return { task, isListed, cause: task.failure?.code ?? 'other' };
}

function updated(entry: Entry, task: Task): Entry {
  const hasNewResult = isEnded(task.status) && resultKey(task) !== resultKey(entry.task);
  const hasNewQuestion = (task.question_id ?? 0) > (entry.task.messages ?? 0);
  return { ...entry, task, outcome: hasNewResult || hasNewQuestion ? undefined : entry.outcome };
}

export function withListed(entries: readonly Entry[], { tasks, isWhole }: Listed): Entry[] {
  const unseen = new Map(tasks.map((task) => [task.id, task]));
  const kept = entries.map((entry): Entry => {
    const task = unseen.get(entry.task.id);
    unseen.delete(entry.task.id);
    return task
      ? { ...updated(entry, task), ...entryOf(task, true) }
      : { ...entry, isListed: entry.isListed && !isWhole };
  });
  // At the bound, the oldest rows that were dealt with make room.
  let excess = kept.length + unseen.size - MOST_ENTRIES;
  const staying = kept.filter((entry) => waits(entry) || excess-- <= 0);
  return [...staying, ...[...unseen.values()].map((task) => entryOf(task, true))].slice(0, MOST_ENTRIES);
}

/** Takes in the task that is on the screen. A link may name one that is not in the list. */
export function withShown(entries: readonly Entry[], shown: Task): Entry[] {
  // A row needs no megabytes of prompt and output.
  const spec = { ...shown.spec, prompt: shown.spec.prompt?.slice(0, 1_000), input: undefined };
  const result = shown.result && { ...shown.result, output: '', data: null, verification: null };
  const task = { ...shown, spec, result };
  if (!entries.some((entry) => entry.task.id === task.id)) return [entryOf(task, false), ...entries];
  return entries.map((entry) => (entry.task.id === task.id ? updated(entry, task) : entry));
}

export function withOutcome(entries: readonly Entry[], id: string, outcome: Outcome, landingId?: string): Entry[] {
  return entries.map((entry) => (entry.task.id === id ? { ...entry, outcome, landingId } : entry));
}

/** The rows of each failure code together. The codes, and the rows of each, keep their order. */
export function byCause(entries: readonly Entry[]): Map<string, Entry[]> {
  const groups = new Map<string, Entry[]>();
  for (const entry of entries) {
    const group = groups.get(entry.cause) ?? [];
    group.push(entry);
    groups.set(entry.cause, group);
  }
  return groups;
}
