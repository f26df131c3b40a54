import type { Client, Task, TaskFilter, Waiting } from '../../../shared/client/index.js';
import { type AskingTask, askingTasks, isAsking } from '../../../shared/client/questions.js';
import { LINK_FIELDS, linksIn } from '../../../shared/src/chains.js';
import { systemClock } from '../../../shared/src/clock.js';
import { taskTitle } from '../../../shared/src/task-rules.js';
import { note } from '../output/terminal.js';
import { answerCommand, questionLines } from '../views/dialogue-lines.js';
import { shortId } from '../views/values.js';

/** The reasons that do not pass as the queue moves, or that the submitter did not ask for. */
const OBSTACLES: readonly Waiting['reason'][] = ['no_agent', 'circuit_open', 'budget', 'paused', 'question'];
const SAMPLED_TASKS = 200;
const SEARCH_GAP_MS = 3_000;

export function isStuck({ waiting }: Task): boolean {
  return waiting !== null && OBSTACLES.includes(waiting.reason);
}

export function noteQuestion(task: AskingTask): void {
  note(`task ${shortId(task.id)} (${taskTitle(task.spec)}) waits for an answer:`, questionLines(task));
}

/** For under a table, whose last column has room for the start of a question at best. */
export function noteHowToAnswer(listed: readonly Task[]): void {
  const asking = listed.filter(isAsking);
  const [first] = asking;
  if (!first) return;
  const how = `read it with muster show ${shortId(first.id)}, and answer with ${answerCommand(first)}`;
  note(
    asking.length > 1
      ? `${asking.length} tasks have a question; for the first, ${how}`
      : `1 task has a question; ${how}`,
  );
}

/** Says why tasks wait, once for each reason and for each question. It is advice, so a failure to get it is no error. */
export class WaitingNotes {
  private readonly said = new Set<string>();
  private nextSearchAt = 0;

  tell(task: Task): void {
    if (isAsking(task)) {
      if (this.isNew(`${task.id} ${task.question_id}`)) noteQuestion(task);
    } else if (task.waiting) {
      const { reason, message } = task.waiting;
      const key = `${task.assignment_generation} ${reason} ${reason === 'no_agent' ? message : ''}`;
      if (this.isNew(key)) note(`waiting (${reason}): ${message}`);
    }
  }

  async tellOfBatch(client: Client, batchId: string): Promise<void> {
    const queued = client.tasks({ batch_id: batchId, status: 'queued', brief: true });
    const page = await queued.page({ limit: SAMPLED_TASKS }).catch(() => undefined);
    for (const task of page?.items.filter(isStuck) ?? []) this.tell(task);
  }

  /** For tasks that are not being watched themselves. However often it is called, it asks the hub every few seconds. */
  async tellOfQuestions(client: Client, filter: TaskFilter, ids?: readonly string[]): Promise<void> {
    if (systemClock.monotonic() < this.nextSearchAt) return;
    this.nextSearchAt = Number.POSITIVE_INFINITY;
    const asking = await askingTasks(client, filter, SAMPLED_TASKS).catch(() => []);
    this.nextSearchAt = systemClock.monotonic() + SEARCH_GAP_MS;
    for (const task of asking.toReversed()) if (ids?.includes(task.id) ?? true) this.tell(task);
  }

  /** A task also stands still while one that it waits for has a question. `others` are awaited as well. */
  tellOfQuestionsAround(client: Client, { spec, question, waiting }: Task, others: readonly string[] = []): void {
    const awaited = waiting?.reason === 'dependency' ? LINK_FIELDS.flatMap((field) => linksIn(spec, field)) : [];
    const hubKnowsQuestions = question !== undefined;
    if (hubKnowsQuestions && awaited.length + others.length > 0) {
      void this.tellOfQuestions(client, {}, [...awaited, ...others]);
    }
  }

  private isNew(key: string): boolean {
    const isNew = !this.said.has(key);
    this.said.add(key);
    return isNew;
  }
}
