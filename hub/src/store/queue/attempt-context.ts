import { linkedTasks } from '../../../../shared/src/chains.js';
import { type CheckpointPart, type Manifest, partsOf } from '../../../../shared/src/checkpoint.js';
import type { Clock } from '../../../../shared/src/clock.js';
import type { AttemptContext, Source } from '../../../../shared/src/messages.js';
import { Refusal } from '../../../../shared/src/problem.js';
import type { TaskResult } from '../../../../shared/src/result.js';
import { PATCH_ARTIFACT } from '../../../../shared/src/statuses.js';
import type { TaskSpec } from '../../../../shared/src/task-spec.js';
import { sourceIds } from '../../core/lineage.js';
import type { AttemptId, AttemptRecord, Start, WorkId } from '../../core/model.js';
import { findStart } from '../commit/starts.js';
import type { Database } from '../db/sql.js';
import { ArtifactRecords, type ArtifactRow } from '../outputs/artifacts.js';
import { findCheckpoints, findPart } from '../outputs/checkpoints.js';
import type { TaskStore } from '../store.js';

/** A closed attempt, with its task's name and prompt, and its own result. */
interface EarlierWork {
  attempt: AttemptRecord;
  name: string | null;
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
    private readonly clock: Clock,
  ) {}

  async get(attempt: AttemptRecord): Promise<AttemptContext> {
    const spec = await this.specOf(attempt.taskSeq);
    const start = await this.startOf(attempt);
    const { from } = start;
    const previous = from && (await this.workOf(from));
    const followed = start.followed && (await this.workOf(start.followed));
    const sources: Source[] = [];
    for (const id of sourceIds(start)) sources.push(await this.sourceOf(id, id === from));
    return {
      dependencies: await this.dependencies(linkedTasks(spec)),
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
            base_commit: sources[0]?.base_commit ?? null,
            session_id: previous.result.session_id ?? sources[0]?.checkpoint?.session?.id ?? null,
            has_patch: from.hasPatch,
          }
        : null,
      followed: followed ? { prompt: followed.prompt, output: followed.result.output ?? '' } : null,
      sources,
      onto_ref: start.ontoRef,
    };
  }

  /** A part of the source at `index` of the attempt's context. Only an open attempt gets the session it continues. */
  async part(attempt: AttemptRecord, index: number, part: CheckpointPart): Promise<ArtifactRow | undefined> {
    const start = await this.startOf(attempt);
    const source = sourceIds(start)[index];
    const isWithheld = part === 'session' && (source !== start.from || attempt.outcome !== undefined);
    if (!source || isWithheld) return undefined;
    const manifest = await this.manifestOf(source);
    if (!manifest && part === 'patch' && source.hasPatch) {
      return new ArtifactRecords(this.database).find(source.taskSeq, source.generation, PATCH_ARTIFACT);
    }
    const sha256 = manifest && partsOf(manifest).get(part);
    return sha256 ? findPart(this.database.read, source, sha256) : undefined;
  }

  /** An attempt that was assigned under format 1 has none stored, and may still be running after the upgrade. */
  private async startOf(attempt: AttemptRecord): Promise<Start> {
    if (attempt.start) return attempt.start;
    const heir = { runner: attempt.runner, takesCheckpoints: false, isBudgetSpent: false };
    return (await findStart(this.database.read, attempt, heir, await this.specOf(attempt.taskSeq))).start;
  }

  private async manifestOf({ taskSeq, generation }: AttemptId): Promise<Manifest | undefined> {
    return (await findCheckpoints(this.database.read, taskSeq, generation)).find(({ isLate }) => !isLate)?.manifest;
  }

  private async sourceOf(id: WorkId, isContinued: boolean): Promise<Source> {
    const earlier = await this.workOf(id);
    if (!earlier) throw new Refusal('not_found', 'the work that the attempt starts from has been removed');
    const manifest = await this.manifestOf(id);
    return {
      task_id: earlier.attempt.taskId,
      name: earlier.name,
      generation: id.generation,
      base_commit: manifest?.work?.base_commit ?? earlier.result.base_commit ?? null,
      has_patch: id.hasPatch,
      checkpoint: manifest ? { ...manifest, session: isContinued ? manifest.session : null } : null,
    };
  }

  private async workOf({ taskSeq, generation }: AttemptId): Promise<EarlierWork | undefined> {
    const [row] = await this.database.read.all<{ state: string; result: string | null }>(
      'SELECT state, result FROM attempts WHERE task_seq = ? AND generation = ?',
      taskSeq,
      generation,
    );
    if (!row) return undefined;
    const { name = null, prompt = '' } = await this.specOf(taskSeq);
    return { attempt: JSON.parse(row.state), name, prompt, result: JSON.parse(row.result ?? '{}') };
  }

  private async dependencies(ids: readonly string[]): Promise<AttemptContext['dependencies']> {
    const seqs = await this.seqsOf(ids);
    const dependencies: AttemptContext['dependencies'] = [];
    let room = RESULTS_BYTES;
    for (let next = 0; next < seqs.length; await new Promise<void>((resume) => this.clock.defer(resume))) {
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
