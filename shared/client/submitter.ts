import { formatBytes, LIMITS } from '../src/limits.js';
import { type Problem, Refusal } from '../src/problem.js';
import type { Task } from '../src/task.js';
import type { TaskInput } from '../src/task-spec.js';
import type { Connection } from './connection.js';
import { badAnswer, errorOfProblem, HubError } from './hub-error.js';

interface Submission {
  body: string;
  repeatable: boolean;
  resolve(task: Task): void;
  reject(error: unknown): void;
}

/** In UTF-16 units, each three bytes at most, which keeps a request well under the hub's limit. */
const BULK_LENGTH = 1024 * 1024;

/** A hub hangs up on a body past its limit, often before its answer can be read, so the refusal is made here. */
export function encodeWithin(value: object, limitBytes: number, what: string): string {
  const body = JSON.stringify(value);
  if (body.length * 3 > limitBytes && new TextEncoder().encode(body).length > limitBytes) {
    throw errorOfProblem(
      new Refusal('too_large', `${what} is past the limit of ${formatBytes(limitBytes)}`).toProblem(),
    );
  }
  return body;
}

/**
 * Sends the submissions that are waiting as one request. With one request in flight at a time, tasks reach the
 * hub in the order of the calls, and requests grow with the load.
 */
export class Submitter {
  private readonly waiting: Submission[] = [];
  private busy = false;
  private groupLimit: number = LIMITS.bulkTasks;

  constructor(private readonly connection: Connection) {}

  submit(task: TaskInput): Promise<Task> {
    return new Promise((resolve, reject) => {
      const body = encodeWithin(task, LIMITS.taskRequestBytes, "a task's request");
      this.waiting.push({ body, repeatable: task.idempotency_key !== undefined, resolve, reject });
      if (this.busy) return;
      this.busy = true;
      queueMicrotask(() => void this.drain());
    });
  }

  private async drain(): Promise<void> {
    while (this.waiting.length > 0) {
      const group = this.takeGroup();
      try {
        await this.send(group);
      } catch (error) {
        for (const { reject } of group) reject(error);
        // Those behind it would each wait out a timeout of their own.
        if (error instanceof HubError && error.code === 'timed_out') {
          const unsent = new HubError('unreachable', `not sent: ${error.message}`, { cause: error });
          for (const { reject } of this.waiting.splice(0)) reject(unsent);
        }
      }
    }
    this.busy = false;
    this.groupLimit = LIMITS.bulkTasks;
  }

  private takeGroup(): Submission[] {
    let count = 0;
    let length = 0;
    for (const { body } of this.waiting) {
      length += body.length;
      if (count === this.groupLimit || (count > 0 && length > BULK_LENGTH)) break;
      count++;
    }
    return this.waiting.splice(0, count);
  }

  private async send(group: Submission[]): Promise<void> {
    const repeatable = group.every((each) => each.repeatable);
    const [first] = group;
    if (first && group.length === 1) {
      first.resolve(await this.connection.json({ method: 'POST', path: '/api/tasks', body: first.body, repeatable }));
      return;
    }
    const body = `{"tasks":[${group.map((each) => each.body).join(',')}]}`;
    let items: { task?: Task; problem?: Problem }[] | undefined;
    try {
      const call = { method: 'POST', path: '/api/tasks/bulk', body, repeatable } as const;
      ({ items } = await this.connection.json<{ items?: typeof items }>(call));
    } catch (error) {
      if (!(error instanceof HubError) || error.code !== 'too_large') throw error;
      // Follow-ups may inherit more than one request can hold. None of them was stored.
      this.groupLimit = Math.ceil(group.length / 4);
      this.waiting.unshift(...group);
      return;
    }
    for (const [index, { resolve, reject }] of group.entries()) {
      const { task, problem } = items?.[index] ?? {};
      if (task) resolve(task);
      else reject(problem ? errorOfProblem(problem) : badAnswer(this.connection.place, 200));
    }
  }
}
