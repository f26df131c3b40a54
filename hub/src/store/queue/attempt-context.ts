import { linkedTasks } from '../../../../shared/src/chains.js';
import { type CheckpointPart, partsOf } from '../../../../shared/src/checkpoint.js';
import type { Clock } from '../../../../shared/src/clock.js';
import { LIMITS } from '../../../../shared/src/limits.js';
import type { AttemptContext, Source } from '../../../../shared/src/messages.js';
import { Refusal } from '../../../../shared/src/problem.js';
import type { TaskResult } from '../../../../shared/src/result.js';
import { PATCH_ARTIFACT } from '../../../../shared/src/statuses.js';
import { pushesWork } from '../../../../shared/src/task-rules.js';
import type { TaskSpec } from '../../../../shared/src/task-spec.js';
import { sourceIds } from '../../core/lineage.js';
import type { AttemptId, AttemptRecord, Start, WorkId } from '../../core/model.js';
import type { HeldAttempt } from '../../core/revival.js';
import { fillResult } from '../../core/views.js';
import { Pace } from '../../memory/pace.js';
import { encodeJson, parseResult, parseSpec } from '../../memory/packed-json.js';
import { ANY_ROOM, LOADED_WEIGHT, type Room } from '../../memory/room.js';
import { findStart } from '../commit/starts.js';
import type { Database } from '../db/sql.js';
import { ArtifactRecords, type ArtifactRow } from '../outputs/artifacts.js';
import { findCheckpoints, findManifest, findPart } from '../outputs/checkpoints.js';
import { findLocalChanges } from '../outputs/local-changes.js';
import { fitting, SizeRecords } from '../outputs/sizes.js';
import type { TaskStore } from '../store.js';
import { branchStoryOf } from './branch-story.js';
import type { Recalls } from './full-text/recalls.js';
import { landedWith, storyOf } from './story.js';

/** A closed attempt, with its task's name and prompt, and its own result. */
interface EarlierWork {
  attempt: AttemptRecord;
  name: string | null;
  prompt: string;
  result: Partial<TaskResult>;
}

/** All of the dependencies' results together. Those that do not fit are marked `truncated`. */
const RESULTS_BYTES = 32 * 1024 * 1024;
/** What is left of those has this much room. Past it they lose their paths and names too. */
const REMAINS_BYTES = 4 * 1024 * 1024;
const STEP = { tasks: 200, bytes: 4 * 1024 * 1024 };
/** A kept byte is a value, then the text of the answer, then that as bytes. */
const KEPT_WEIGHT = 3;
const ATTEMPTS_RECALLED = 50;

const bytesOf = (value: unknown): number => Buffer.byteLength(encodeJson(value));

function withoutBulk(result: TaskResult): TaskResult {
  return { ...result, output: '', data: null, verification: null, warnings: [], truncated: true };
}

/** What an attempt builds on: its dependencies' results, and earlier work to carry on from. */
export class AttemptContexts {
  private readonly sizes: SizeRecords;

  constructor(
    private readonly database: Database,
    private readonly tasks: TaskStore,
    private readonly recalls: Recalls,
    private readonly clock: Clock,
  ) {
    this.sizes = new SizeRecords(database.read);
  }

  async get(attempt: HeldAttempt, room: Room = ANY_ROOM): Promise<AttemptContext> {
    await room.resize((await this.sizes.ofTask(attempt.taskId)) * LOADED_WEIGHT);
    const spec = await this.specOf(attempt.taskSeq);
    const links = linkedTasks(spec);
    const start = await this.startOf(attempt);
    const { from } = start;
    await room.resize(room.bytes + (await this.weightOf(start)));
    const pace = new Pace(this.clock);
    const previous = from && (await this.workOf(from));
    const followed = start.followed && (await this.workOf(start.followed));
    const sources: Source[] = [];
    for (const id of sourceIds(start)) {
      if (sources.length > 0) await pace.rest();
      sources.push(await this.sourceOf(id, id === from));
    }
    return {
      story: await this.storyFor(attempt, spec, start, room),
      own_commits: pushesWork(spec) && !spec.land ? await this.earlierCommits(attempt) : undefined,
      pending_push: start.pendingPush,
      landed: start.landed,
      dependencies: await this.dependencies(links, room, pace),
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
      followed: followed ? await this.exchangeOf(followed, room) : null,
      sources,
      onto_ref: start.ontoRef,
      recalled: spec.recall ? await this.recalls.forAttempt(attempt, spec.recall, room) : undefined,
    };
  }

  /** A part of the source at `index` of the attempt's context. Only one that may go on gets the session it continues. */
  async part(
    attempt: HeldAttempt,
    index: number,
    part: CheckpointPart,
    room: Room = ANY_ROOM,
  ): Promise<ArtifactRow | undefined> {
    const start = await this.startOf(attempt);
    const source = sourceIds(start)[index];
    const isWithheld = part === 'session' && (source !== start.from || !attempt.mayGoOn);
    if (!source || isWithheld) return undefined;
    await room.resize((await this.sizes.ofWork(source)).manifests * LOADED_WEIGHT);
    const manifest = await findManifest(this.database.read, source);
    if (!manifest && part === 'patch' && source.hasPatch) {
      return new ArtifactRecords(this.database).find(source.taskSeq, source.generation, PATCH_ARTIFACT);
    }
    const sha256 = manifest && partsOf(manifest).get(part);
    return sha256 ? findPart(this.database.read, source, sha256) : undefined;
  }

  async localChanges({ taskSeq }: AttemptRecord): Promise<ArtifactRow | undefined> {
    const { local_changes } = await this.specOf(taskSeq);
    return local_changes && findLocalChanges(this.database.read, local_changes.bundle);
  }

  private async exchangeOf({ attempt, prompt, result }: EarlierWork, room: Room): Promise<AttemptContext['followed']> {
    const bytes = await this.sizes.ofMessages(attempt.taskId);
    if (bytes > 0) await room.resize(room.bytes + bytes * KEPT_WEIGHT);
    const messages = bytes > 0 ? await this.tasks.messages(attempt.taskId) : undefined;
    return { prompt, output: result.output ?? '', messages };
  }

  private async storyFor(own: AttemptId, spec: TaskSpec, start: Start, room: Room): Promise<AttemptContext['story']> {
    const { read } = this.database;
    const { branch } = spec.workspace ?? {};
    const isTold = pushesWork(spec) && (spec.follow_up_of !== undefined || branch !== undefined);
    const work = (spec.land && start.merged?.[0]) ?? (isTold ? own : undefined);
    // A pull request belongs to one thread, whose first task names its branch.
    const chain = spec.land && branch === undefined ? await landedWith(read, own.taskSeq) : [];
    const story = work && (await storyOf(read, work.taskSeq, chain, room));
    if (!story || branch === undefined) return story;
    return { ...story, ...(await branchStoryOf(read, work, { branch, start, isLanding: work !== own }, room)) };
  }

  /** An attempt that was assigned under format 1 has none stored, and may still be running after the upgrade. */
  private async startOf(attempt: AttemptRecord): Promise<Start> {
    if (attempt.start) return attempt.start;
    const heir = { runner: attempt.runner, takesCheckpoints: false, isBudgetSpent: false };
    return (await findStart(this.database.read, attempt, heir, await this.specOf(attempt.taskSeq))).start;
  }

  /** Every source's manifest is kept. Of specs and results only two are, and the others are read one at a time. */
  private async weightOf(start: Start): Promise<number> {
    let manifests = 0;
    let largest = 0;
    for (const id of [...sourceIds(start), ...(start.followed ? [start.followed] : [])]) {
      const sizes = await this.sizes.ofWork(id);
      manifests += sizes.manifests;
      largest = Math.max(largest, sizes.bodies);
    }
    return manifests * KEPT_WEIGHT + largest * LOADED_WEIGHT;
  }

  /** By these a push tells the task's own commits from a person's. Their manifests are read one at a time. */
  private async earlierCommits({ taskSeq, generation }: AttemptId): Promise<string[]> {
    const commits: string[] = [];
    for (let earlier = Math.max(1, generation - ATTEMPTS_RECALLED); earlier < generation; earlier++) {
      const saved = await findCheckpoints(this.database.read, taskSeq, earlier);
      commits.push(...saved.flatMap(({ manifest }) => manifest.work?.commit ?? []));
    }
    return commits;
  }

  private async sourceOf(id: WorkId, isContinued: boolean): Promise<Source> {
    const earlier = await this.workOf(id);
    if (!earlier) throw new Refusal('not_found', 'the work that the attempt starts from has been removed');
    const manifest = await findManifest(this.database.read, id);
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
    return { attempt: JSON.parse(row.state), name, prompt, result: parseResult(row.result ?? '{}') };
  }

  private async dependencies(ids: readonly string[], room: Room, pace: Pace): Promise<AttemptContext['dependencies']> {
    const seqs = await this.seqsOf(ids);
    const dependencies: AttemptContext['dependencies'] = [];
    const heldBefore = room.bytes;
    let wholeBytes = 0;
    let remainsBytes = 0;
    const cutToFit = (result: TaskResult): TaskResult => {
      const bytes = bytesOf(result);
      if (wholeBytes + bytes <= RESULTS_BYTES) {
        wholeBytes += bytes;
        return result;
      }
      const remains = withoutBulk(result);
      const left = bytesOf(remains);
      if (remainsBytes + left > REMAINS_BYTES) return fillResult({ exit_code: result.exit_code, truncated: true });
      remainsBytes += left;
      return remains;
    };
    for (let next = 0; next < seqs.length; await pace.rest()) {
      const step = fitting(await this.sizes.ofTasks(seqs.slice(next, next + STEP.tasks)), STEP.bytes);
      next += step.keys.length;
      const weight = heldBefore + (wholeBytes + remainsBytes + step.bytes) * KEPT_WEIGHT;
      await room.resize(Math.min(weight, LIMITS.requestMemoryBytes));
      for (const { task } of await this.tasks.getMany(step.keys, {
        brief: false,
        maxBytes: Number.POSITIVE_INFINITY,
      })) {
        const { id, spec, status, result } = task;
        dependencies.push({ id, name: spec.name ?? null, status, result: result && cutToFit(result) });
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
    return parseSpec(row.spec);
  }
}
