import { setImmediate as nextTurn } from 'node:timers/promises';
import type { AttemptContext } from '../../../../shared/src/messages.js';
import { Refusal } from '../../../../shared/src/problem.js';
import type { TaskResult } from '../../../../shared/src/result.js';
import type { TaskSpec } from '../../../../shared/src/task-spec.js';
import type { AttemptId, AttemptRecord, Start } from '../../core/model.js';
import { findStart } from '../commit/starts.js';
import type { Database } from '../db/sql.js';
import type { TaskStore } from '../store.js';

/** A closed attempt, with its task's prompt and its own result. */
interface EarlierWork {
  attempt: AttemptRecord;
  prompt: string;
  result: Partial<TaskResult>;
}

/** All of the dependencies' results together. Those that do not fit are marked `truncated`. */
const RESULTS_BYTES = 32 * 1024 * 1024;
const STEP = { tasks: 200, bytes: 4 * 1024 * 1024 };

/** What an attempt builds on: its dependencies' results, and earlier work to carry on from. */
export class AttemptContexts {
  constructor(
    private readonly database: Database,
    private readonly tasks: TaskStore,
  ) {}

  async get(attempt: AttemptRecord): Promise<AttemptContext> {
    const spec = await this.specOf(attempt.taskSeq);
    const { from, followed: followedId } = await this.startOf(attempt);
    const previous = from && (await this.workOf(from));
    const followed = followedId && (await this.workOf(followedId));
    return {
      dependencies: await this.dependencies(spec.depends_on ?? []),
      previous: previous
        ? {
            kind: from.interruption ? 'interrupted' : 'follow_up',
            task_id: previous.attempt.taskId,
            generation: from.generation,
            agent: previous.attempt.agent,
            runner: previous.attempt.runner,
            reason: from.interruption ?? null,
            prompt: previous.prompt,
            output: previous.result.output ?? '',
            base_commit: previous.result.base_commit ?? null,
            session_id: previous.result.session_id ?? null,
            has_patch: from.hasPatch,
          }
        : null,
      followed: followed ? { prompt: followed.prompt, output: followed.result.output ?? '' } : null,
    };
  }

  /** An attempt that was assigned under format 1 has none stored, and may still be running after the upgrade. */
  async startOf(attempt: AttemptRecord): Promise<Start> {
    return attempt.start ?? findStart(this.database.read, attempt, (await this.specOf(attempt.taskSeq)).follow_up_of);
  }

  private async workOf({ taskSeq, generation }: AttemptId): Promise<EarlierWork | undefined> {
    const [row] = await this.database.read.all<{ state: string; result: string | null }>(
      'SELECT state, result FROM attempts WHERE task_seq = ? AND generation = ?',
      taskSeq,
      generation,
    );
    if (!row) return undefined;
    const { prompt = '' } = await this.specOf(taskSeq);
    return { attempt: JSON.parse(row.state), prompt, result: JSON.parse(row.result ?? '{}') };
  }

  private async dependencies(ids: readonly string[]): Promise<AttemptContext['dependencies']> {
    const seqs = await this.seqsOf(ids);
    const dependencies: AttemptContext['dependencies'] = [];
    let room = RESULTS_BYTES;
    for (let next = 0; next < seqs.length; await nextTurn()) {
      const asked = seqs.slice(next, next + STEP.tasks);
      const found = await this.tasks.getMany(asked, { brief: false, maxBytes: STEP.bytes });
      const last = found.at(-1);
      next += last ? asked.indexOf(last.seq) + 1 : asked.length;
      for (const { task } of found) {
        let { result } = task;
        const bytes = Buffer.byteLength(JSON.stringify(result));
        if (bytes <= room) room -= bytes;
        else result &&= { ...result, output: '', data: null, verification: null, warnings: [], truncated: true };
        dependencies.push({ id: task.id, name: task.spec.name ?? null, status: task.status, result });
      }
    }
    return dependencies;
  }

  /** In the order given, without those that are gone. */
  private async seqsOf(ids: readonly string[]): Promise<number[]> {
    if (ids.length === 0) return [];
    const rows = await this.database.read.all<{ id: string; seq: number }>(
      'SELECT task_id AS id, task_seq AS seq FROM task_ids WHERE task_id = ANY(?)',
      ids,
    );
    const seqs = new Map(rows.map(({ id, seq }) => [id, seq]));
    return [...new Set(ids)].flatMap((id) => seqs.get(id) ?? []);
  }

  private async specOf(taskSeq: number): Promise<TaskSpec> {
    const [row] = await this.database.read.all<{ spec: string }>('SELECT spec FROM specs WHERE task_seq = ?', taskSeq);
    if (!row) throw new Refusal('not_found', 'the task has been removed');
    return JSON.parse(row.spec);
  }
}
