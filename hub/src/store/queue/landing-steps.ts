// The other tasks whose work a landing would bring along.
import type { Work } from '../../../../shared/src/checkpoint.js';
import { SPELLED_OUT } from '../../../../shared/src/git-names.js';
import { Refusal } from '../../../../shared/src/problem.js';
import type { Changes } from '../../../../shared/src/result.js';
import { pushesWork, taskBranch } from '../../../../shared/src/task-rules.js';
import { describeTask } from '../../core/dependencies.js';
import { rejectionOf } from '../../core/landing.js';
import type { AttemptId, AttemptRecord, Landing, TaskRecord, WorkId } from '../../core/model.js';
import { closedAttempt } from '../commit/rows.js';
import type { UnitOfWork } from '../commit/unit-of-work.js';
import { findManifest } from '../outputs/checkpoints.js';
import { earlierSteps, mergedSources } from './threads.js';

const MOST_ATTEMPTS = 1_000;

export interface Step {
  task: TaskRecord;
  /** The one that was built on. */
  attempt: AttemptRecord;
  /** A later attempt of the same task carried on from it. */
  isSuperseded: boolean;
  /** The refs that it was merged onto, on its way into the work. What such a ref had of it is in no patch. */
  mergedOnto: string[];
  /** The attempts that started from it. */
  heirs: AttemptRecord[];
}

async function sourcesOf(unit: UnitOfWork, { taskSeq, start }: AttemptRecord): Promise<WorkId[]> {
  if (start) return mergedSources(unit.sql, taskSeq, start);
  // Format 1 stored no start.
  const followed = await unit.loadTasks(await earlierSteps(unit.sql, taskSeq, 1));
  return followed.map(({ seq, state }) => ({ taskSeq: seq, generation: state.generation, hasPatch: true }));
}

export async function workOf({ sql }: UnitOfWork, id: AttemptId): Promise<Work | undefined> {
  return (await findManifest(sql, id))?.work ?? undefined;
}

/** The agent went back behind the work that it started from, and its patch has none of that work's files. */
async function wasDropped(unit: UnitOfWork, source: AttemptId, heir: Work | undefined): Promise<boolean> {
  if (!heir?.changes || !heir.asides.some(({ kind }) => kind === 'earlier')) return false;
  const theirs = await workOf(unit, source);
  const isListedWhole = ({ files, paths }: Changes): boolean => files === paths.length;
  if (!theirs?.changes || ![heir.changes, theirs.changes].every(isListedWhole)) return false;
  const kept = new Set(heir.changes.paths);
  return !theirs.changes.paths.some((path) => kept.has(path));
}

/** By what each attempt really started from, nearest first. `isWhole` is false if some are no longer kept. */
export async function stepsOf(unit: UnitOfWork, work: AttemptRecord): Promise<{ steps: Step[]; isWhole: boolean }> {
  const steps: Step[] = [];
  const reached = [{ attempt: work, mergedOnto: [] as string[] }];
  const heirsOf = new Map<string, AttemptRecord[]>();
  let isWhole = true;
  for (const { attempt: heir, mergedOnto: later } of reached) {
    const sources = (await sourcesOf(unit, heir)).filter(({ hasPatch }) => hasPatch);
    const made = sources.length > 0 ? await workOf(unit, heir) : undefined;
    const mergedOnto = heir.start?.ontoRef && made?.ref ? [made.ref.replace(SPELLED_OUT, ''), ...later] : later;
    for (const source of sources) {
      const key = `${source.taskSeq}.${source.generation}`;
      if (await wasDropped(unit, source, made)) continue;
      const heirs = heirsOf.get(key) ?? [];
      if (heirs.push(heir) > 1) continue;
      if (heirsOf.set(key, heirs).size > MOST_ATTEMPTS) {
        throw new Refusal('conflict', `The work builds on more than ${MOST_ATTEMPTS} attempts; use "muster apply"`);
      }
      const attempt = await closedAttempt(unit.sql, source);
      const [task] = await unit.loadTasks([source.taskSeq]);
      if (attempt && task) {
        reached.push({ attempt, mergedOnto });
        steps.push({ task, attempt, isSuperseded: source.taskSeq === heir.taskSeq, mergedOnto, heirs });
      } else isWhole = false;
    }
  }
  return { steps, isWhole };
}

/** `thread` holds the earlier steps of the work's own thread. The verdict on the work replaces one that they only inherited. */
export function whyStepIsRefused({ task, attempt, isSuperseded }: Step, thread: readonly number[]): string | undefined {
  if (isSuperseded) return undefined;
  const { review, finalRejections = 0 } = task.state;
  if (attempt.rejectedAfter !== undefined && attempt.rejectedAfter < finalRejections) {
    return `It builds on attempt ${attempt.generation} of ${describeTask(task)}, which was rejected and then retried. Submit it again, on the new work`;
  }
  const isReplaced = review?.through !== undefined && thread.includes(task.seq);
  return review?.verdict === 'rejected' && !isReplaced ? `Its earlier step ${rejectionOf(task)}` : undefined;
}

/** Work that was merged onto the branch which an earlier step had pushed has a patch without that step. */
export async function stepsLeftBehind(unit: UnitOfWork, steps: readonly Step[]): Promise<Map<Step, string>> {
  const branches = new Map<Step, string>();
  for (const step of steps.filter(({ mergedOnto }) => mergedOnto.length > 0)) {
    const { seq, id } = step.task;
    const spec = await unit.specOf(seq);
    unit.specs.delete(seq);
    const branch = spec.workspace?.branch ?? taskBranch(id);
    if (pushesWork(spec) && step.mergedOnto.includes(branch)) branches.set(step, branch);
  }
  return branches;
}

/** As a landing keeps them. */
export async function recordSteps(
  unit: UnitOfWork,
  steps: readonly Step[],
  work: Work | undefined,
): Promise<Landing['steps']> {
  const recorded: Landing['steps'] = [];
  const places = new Map(steps.map(({ attempt }, place) => [attempt, place]));
  for (const { task, attempt, heirs } of steps) {
    const { taskSeq, generation } = attempt;
    const id = { taskSeq, generation, heirs: heirs.flatMap((heir) => places.get(heir) ?? []) };
    const mayBeInBase = task.state.arrivals && (await workOf(unit, id))?.base_commit !== work?.base_commit;
    recorded.push(mayBeInBase ? { ...id, mayBeInBase } : id);
  }
  return recorded;
}
