import { setImmediate as nextTurn } from 'node:timers/promises';
import type { AttemptContext } from '../../../../shared/src/messages.js';
import { Refusal } from '../../../../shared/src/problem.js';
import type { TaskResult } from '../../../../shared/src/result.js';
import { PATCH_ARTIFACT } from '../../../../shared/src/statuses.js';
import type { TaskSpec } from '../../../../shared/src/task-spec.js';
import type { AttemptRecord } from '../../core/model.js';
import { PAST_THE_END } from '../db/page.js';
import type { Database } from '../db/sql.js';
import type { TaskStore } from '../store.js';

interface Earlier {
  attempt: AttemptRecord;
  hasPatch: boolean;
  hasResult: boolean;
}

/** An earlier attempt, with its task's prompt and its own result. */
interface Work extends Earlier {
  prompt: string;
  result: Partial<TaskResult>;
}

interface Lineage {
  interrupted?: Work;
  followed?: Work;
}

const INTERRUPTIONS = new Set(['rate_limited', 'provider_error', 'timeout', 'released']);
const ATTEMPTS_SEARCHED = 2_000;
/** All of the dependencies' results together. Those that do not fit are marked `truncated`. */
const RESULTS_BYTES = 32 * 1024 * 1024;
const STEP = { tasks: 200, bytes: 4 * 1024 * 1024 };

function interruptionOf({ outcome, failure }: AttemptRecord): string | null {
  const reason = outcome === 'released' ? outcome : failure?.code;
  return reason !== undefined && INTERRUPTIONS.has(reason) ? reason : null;
}

/** A patch outranks a bare commit or session, so that an attempt which saved nothing loses no earlier work. */
function startingPoint({ interrupted, followed }: Lineage): Work | undefined {
  return followed?.hasPatch && !interrupted?.hasPatch ? followed : (interrupted ?? followed);
}

/** What an attempt builds on: its dependencies' results, and earlier work to carry on from. */
export class AttemptContexts {
  constructor(
    private readonly database: Database,
    private readonly tasks: TaskStore,
  ) {}

  async get(taskSeq: number, generation: number): Promise<AttemptContext> {
    const spec = await this.specOf(taskSeq);
    const lineage = await this.lineage(taskSeq, generation, spec);
    const start = startingPoint(lineage);
    const isFollowUp = start === lineage.followed;
    return {
      dependencies: await this.dependencies(spec.depends_on ?? []),
      previous: start
        ? {
            kind: isFollowUp ? 'follow_up' : 'interrupted',
            task_id: start.attempt.taskId,
            generation: start.attempt.generation,
            agent: start.attempt.agent,
            runner: start.attempt.runner,
            reason: isFollowUp ? null : interruptionOf(start.attempt),
            prompt: start.prompt,
            output: start.result.output ?? '',
            base_commit: start.result.base_commit ?? null,
            session_id: start.result.session_id ?? null,
            has_patch: start.hasPatch,
          }
        : null,
      followed: lineage.followed
        ? { prompt: lineage.followed.prompt, output: lineage.followed.result.output ?? '' }
        : null,
    };
  }

  /** The attempt that `previous` describes. */
  async previous(taskSeq: number, generation: number): Promise<AttemptRecord | undefined> {
    return startingPoint(await this.lineage(taskSeq, generation, await this.specOf(taskSeq)))?.attempt;
  }

  private async lineage(taskSeq: number, generation: number, spec: TaskSpec): Promise<Lineage> {
    return {
      interrupted: await this.interrupted(taskSeq, generation, spec),
      followed: spec.follow_up_of === undefined ? undefined : await this.followed(spec.follow_up_of),
    };
  }

  private async interrupted(taskSeq: number, generation: number, spec: TaskSpec): Promise<Work | undefined> {
    const candidates = (await this.earlier(taskSeq, generation)).filter(({ attempt }) => interruptionOf(attempt));
    const patched = candidates.find(({ hasPatch }) => hasPatch);
    if (patched) return this.workOf(patched, spec);
    for (const candidate of candidates.filter(({ hasResult }) => hasResult)) {
      const work = await this.workOf(candidate, spec);
      if (work.result.base_commit || work.result.session_id) return work;
    }
    return undefined;
  }

  private async followed(id: string): Promise<Work | undefined> {
    const [seq] = await this.seqsOf([id]);
    if (seq === undefined) return undefined;
    const useful = (await this.earlier(seq, PAST_THE_END)).filter(({ hasPatch, hasResult }) => hasPatch || hasResult);
    const latest = useful.find(({ attempt }) => !attempt.stale) ?? useful[0];
    return latest && this.workOf(latest, await this.specOf(seq));
  }

  /** Closed attempts, newest first. */
  private async earlier(taskSeq: number, before: number): Promise<Earlier[]> {
    const rows = await this.database.read.all<{ state: string; has_result: number; patches: number }>(
      `SELECT state, CASE WHEN result IS NULL THEN 0 ELSE 1 END AS has_result, (
         SELECT COUNT(*) FROM artifacts WHERE task_seq = attempts.task_seq AND generation = attempts.generation
         AND name = ? AND sha256 IS NOT NULL
       ) AS patches FROM attempts WHERE task_seq = ? AND generation < ? ORDER BY generation DESC LIMIT ?`,
      PATCH_ARTIFACT,
      taskSeq,
      before,
      ATTEMPTS_SEARCHED,
    );
    return rows.map((row) => ({
      attempt: JSON.parse(row.state),
      hasPatch: row.patches > 0,
      hasResult: row.has_result > 0,
    }));
  }

  private async workOf(earlier: Earlier, spec: TaskSpec): Promise<Work> {
    const [row] = await this.database.read.all<{ result: string | null }>(
      'SELECT result FROM attempts WHERE task_seq = ? AND generation = ?',
      earlier.attempt.taskSeq,
      earlier.attempt.generation,
    );
    return { ...earlier, prompt: spec.prompt ?? '', result: JSON.parse(row?.result ?? '{}') };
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
