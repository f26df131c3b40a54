// Where an attempt starts: from nothing, from an earlier attempt of its own task, or from the work of other tasks.
// The start is chosen once, when the attempt is assigned, and stored on it. All else only reads it.
import { isOnePatch, type Manifest } from '../../../shared/src/checkpoint.js';
import type { TaskResult } from '../../../shared/src/result.js';
import { SHELL_RUNNER } from '../../../shared/src/statuses.js';
import type { Change } from './change.js';
import type { AgentRecord, AttemptId, AttemptRecord, Start, TaskRecord, Terms, WorkId } from './model.js';

/** These say nothing against the work so far, so the next attempt carries on from it. */
const INTERRUPTIONS = new Set(['rate_limited', 'provider_error', 'timeout', 'released']);
/** An agent can find its place after these too. A command that began again on half of its output might not. */
const AGENT_INTERRUPTIONS = new Set(['agent_lost', 'wake_timeout', 'stalled', 'no_output', 'partial_pass']);

/** A closed attempt, with what the store holds of it. */
export interface Earlier {
  attempt: AttemptRecord;
  hasPatch: boolean;
  hasResult: boolean;
  checkpoint?: Manifest;
}

/** The attempt whose start is to be chosen. */
export interface Heir {
  runner: string;
  /** Its sidecar has the capability `checkpoints`. */
  takesCheckpoints: boolean;
  ontoRef?: true;
  freshAfter?: number;
  /** Its task has reached `max_cost_usd`, so it can make nothing to take the place of earlier work. */
  isBudgetSpent: boolean;
}

/** A task whose work the heir starts from. One that has none stands for its own sources, which are listed too. */
export interface SourceTask {
  seq: number;
  /** Newest first. */
  attempts: readonly Earlier[];
  /** The heir follows it, directly or through tasks that have no work. */
  isFollowed: boolean;
  ontoRef?: true;
}

export function takesCheckpoints(agent: AgentRecord): boolean {
  return agent.capabilities?.includes('checkpoints') === true;
}

export function leavesWork(result: Partial<TaskResult> | null | undefined): boolean {
  return Boolean(result?.base_commit || result?.session_id);
}

/** False for most first attempts, which spares them the search. */
export function mayHaveStart({ terms, state }: TaskRecord): boolean {
  return state.generation > 0 || terms.hasContext === true;
}

const idOf = ({ attempt: { taskSeq, generation } }: Earlier): AttemptId => ({ taskSeq, generation });
const workOf = (earlier: Earlier): WorkId => ({ ...idOf(earlier), hasPatch: earlier.hasPatch });

/** Why the heir carries on from an attempt of its own task, if it does. */
function interruptionOf({ attempt, checkpoint }: Earlier, heir: Heir): string | undefined {
  if (attempt.questionId !== undefined) return 'question';
  if (attempt.paused) return 'budget';
  if (attempt.escalated && attempt.outcome === 'partial_pass') return 'escalated';
  const reason = attempt.outcome === 'failed' ? attempt.failure?.code : attempt.outcome;
  if (reason === undefined || INTERRUPTIONS.has(reason) || heir.isBudgetSpent) return reason;
  if (heir.runner === SHELL_RUNNER || !(heir.takesCheckpoints || checkpoint)) return undefined;
  const failedLater = attempt.outcome === 'failed' && (attempt.iteration ?? 1) > 1;
  return failedLater || AGENT_INTERRUPTIONS.has(reason) ? reason : undefined;
}

function endedItsTask({ attempt: { outcome, stale } }: Earlier): boolean {
  return (outcome === 'completed' || outcome === 'partial_pass') && !stale;
}

/** A patch outranks a bare commit or session, so that an attempt which saved nothing loses no earlier work. */
function interruptedWork(own: readonly Earlier[], heir: Heir): Earlier | undefined {
  const remembered = own.filter(({ attempt }) => attempt.generation > (heir.freshAfter ?? 0));
  // A retry that does not carry on from a task's end starts afresh, so only the attempts since then count.
  const lastEnd = remembered.findIndex((each) => endedItsTask(each) && !interruptionOf(each, heir));
  const interrupted = (lastEnd < 0 ? remembered : remembered.slice(0, lastEnd)).filter((each) =>
    interruptionOf(each, heir),
  );
  return (
    interrupted.find(({ hasPatch }) => hasPatch) ??
    interrupted.find(({ attempt, checkpoint }) => attempt.leftWork || checkpoint) ??
    // Its work may lie in a shared folder, so the heir must learn that it is to run the checks first.
    interrupted.find(({ attempt }) => attempt.paused || attempt.escalated)
  );
}

const leftAnything = ({ hasPatch, hasResult, checkpoint }: Earlier): boolean => hasPatch || hasResult || !!checkpoint;

/** The attempt that holds a task's work. An older one's patch never stands in for the one that succeeded. */
export function finalWork(attempts: readonly Earlier[]): Earlier | undefined {
  return attempts.find((each) => each.hasPatch || endedItsTask(each));
}

const isRich = (earlier: Earlier | undefined): boolean =>
  Boolean(earlier?.checkpoint?.work && !isOnePatch(earlier.checkpoint.work));

/** `own` is newest first, and `sources` nearest first. */
export function chooseStart(heir: Heir, own: readonly Earlier[], sources: readonly SourceTask[]): Start {
  const worksOf = (tasks: readonly SourceTask[]): Earlier[] => tasks.flatMap((task) => finalWork(task.attempts) ?? []);
  const line = sources.filter(({ isFollowed }) => isFollowed);
  const answer = line.flatMap(({ attempts }) => attempts).find(leftAnything);
  const followed = answer && idOf(answer);
  const inheritsPatch = worksOf(sources).some(({ hasPatch }) => hasPatch);
  const carried = interruptedWork(own, heir);
  // Its own patch holds all that it started from.
  if (carried && (carried.hasPatch || !inheritsPatch)) {
    const from = { ...workOf(carried), interruption: interruptionOf(carried, heir) };
    return { followed, from, needsCheckpoints: isRich(carried) || undefined };
  }
  const continued = inheritsPatch ? worksOf(line)[0] : answer;
  const merged = worksOf(sources.filter(({ isFollowed }) => !isFollowed));
  if (!continued && merged.length === 0) return { followed };
  const ontoRef = heir.ontoRef ?? line.find((task) => task.ontoRef && !finalWork(task.attempts))?.ontoRef;
  return {
    followed,
    from: continued && workOf(continued),
    merged: merged.length > 0 ? merged.map(workOf) : undefined,
    ontoRef,
    needsCheckpoints: ontoRef || merged.length > 0 || isRich(continued) || undefined,
  };
}

export function sourceIds({ from, merged = [] }: Start): WorkId[] {
  return from ? [from, ...merged] : merged;
}

/** Whether a start owes nothing to other tasks, since the task's own patch holds their work already. */
export function isSelfContained({ from }: Start): boolean {
  return from?.interruption !== undefined && from.hasPatch;
}

/** Stores the start on the attempt. The tasks that it comes from must be loaded. */
export function fixStart(change: Change, attempt: AttemptRecord, start: Start): void {
  attempt.start = start;
  change.task(attempt.taskSeq).state.needsCheckpoints = start.needsCheckpoints;
  for (const { taskSeq, generation } of sourceIds(start)) {
    const source = change.task(taskSeq);
    if (taskSeq === attempt.taskSeq || generation <= (source.state.inheritedUpTo ?? 0)) continue;
    source.state.inheritedUpTo = generation;
    change.writes.tasks.add(source);
  }
}

/** Whether the sidecar has anything to fetch before it begins. */
export function hasContext(terms: Terms, { start }: AttemptRecord): boolean {
  return terms.hasContext === true || start?.from !== undefined;
}

/** Whether another attempt may have started from what `attempt` had saved when it closed, which must then stay. */
export function isCheckpointLate({ state }: TaskRecord, { outcome, generation }: AttemptRecord): boolean {
  return outcome !== undefined && (generation < state.generation || generation <= (state.inheritedUpTo ?? 0));
}
