import type { BatchInput } from '../../../shared/src/batch.js';
import { parseDuration } from '../../../shared/src/duration.js';
import { emptyCounts, isEnded } from '../../../shared/src/statuses.js';
import type { TaskSpec } from '../../../shared/src/task-spec.js';
import type { Change } from './change.js';
import { awaitDependencies, awaitStop, isUnsettled } from './dependencies.js';
import type { BatchRecord, TaskRecord, Terms } from './model.js';
import { readyIfDue, startBatchClock } from './transitions.js';

export interface Submission {
  id: string;
  /** For a task of a batch, whose seqs are set aside. */
  seq?: number;
  spec: Pick<TaskSpec, 'name' | 'priority' | 'run_at' | 'delay'>;
  terms: Terms;
  submittedBy: string;
  /** The tasks of `depends_on` and `starts_from`. */
  dependencies: readonly TaskRecord[];
  followed?: TaskRecord;
}

function startTime(spec: Submission['spec'], now: number): number | undefined {
  if (spec.run_at !== undefined) return Date.parse(spec.run_at);
  return spec.delay === undefined ? undefined : now + parseDuration(spec.delay);
}

export function addTask(change: Change, submission: Submission): TaskRecord {
  const { id, spec, terms, submittedBy, dependencies, followed } = submission;
  const task: TaskRecord = {
    seq: submission.seq ?? ++change.meta.lastTaskSeq,
    id,
    status: 'queued',
    priority: spec.priority,
    routeKey: null,
    dueAt: null,
    agent: null,
    runner: null,
    resultGeneration: null,
    attention: null,
    createdAt: change.now,
    finishedAt: null,
    terms,
    state: {
      name: spec.name,
      submittedBy,
      generation: 0,
      retryCount: 0,
      history: [],
      notBefore: startTime(spec, change.now),
    },
  };
  change.tasks.set(task.seq, task);
  change.writes.newTasks.add(task);
  change.meta.counts.queued++;
  change.taskEvent(task, 'submitted');
  const awaited = followed && !isEnded(followed.status) ? [...new Set([...dependencies, followed])] : dependencies;
  // It may follow a task that has ended in any way, but a cancelled attempt's work may still be on its way.
  if (followed && isEnded(followed.status) && isUnsettled(change, followed)) awaitStop(change, task, followed);
  if (awaited.length > 0) awaitDependencies(change, task, awaited);
  else readyIfDue(change, task);
  return task;
}

/** Its tasks must be added next, with the seqs from `firstSeq` on. They are counted here. */
export function addBatch(
  change: Change,
  id: string,
  input: BatchInput,
  submittedBy: string,
  reservedSeq?: number,
): BatchRecord {
  const total = input.tasks.length;
  const batch: BatchRecord = {
    firstSeq: reservedSeq ?? change.meta.lastTaskSeq + 1,
    id,
    dueAt: null,
    finishedAt: null,
    state: {
      name: input.name ?? null,
      submittedBy,
      createdAt: change.now,
      maxConcurrent: input.max_concurrent ?? null,
      maxCostUsd: input.max_cost_usd,
      timeout: input.timeout ?? null,
      timedOut: false,
      total,
      counts: { ...emptyCounts(), queued: total },
      attention: 0,
      runTimeMs: 0,
      retries: 0,
      fallbacks: 0,
      earlyTerminations: 0,
    },
  };
  if (reservedSeq === undefined) change.meta.lastTaskSeq += total;
  startBatchClock(change, batch);
  change.batches.set(id, batch);
  change.writes.batches.add(batch);
  return batch;
}
