// Where an attempt starts: from nothing, from an earlier attempt of its own task, or from the work of other tasks.
// The start is chosen once, when the attempt is assigned, and stored on it. All else only reads it.
import { isOnePatch, type Manifest } from '../../../shared/src/checkpoint.js';
import type { TaskResult } from '../../../shared/src/result.js';
import { SHELL_RUNNER } from '../../../shared/src/statuses.js';
import type { Change } from './change.js';
import type { AgentRecord, AttemptId, AttemptRecord, Start, TaskRecord, Terms, WorkId } from './model.js';
import { takeUsage } from './spend.js';
import { readyIfDue } from './transitions.js';

/** These say nothing against the work so far, so the next attempt carries on from it. */
const INTERRUPTIONS = new Set(['rate_limited', 'provider_error', 'timeout', 'released']);
/** An agent can find its place after these too. A command that began again on half of its output might not. */
const AGENT_INTERRUPTIONS = new Set(['agent_lost', 'stalled', 'no_output', 'partial_pass']);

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

/** Lists of attempts are newest first. */
export interface Ancestry {
  own: readonly Earlier[];
  /** The attempts of the task that it follows. */
  followed: readonly Earlier[];
  /** The attempts of each task whose work it starts from. */
  sources: readonly (readonly Earlier[])[];
}

export function takesCheckpoints(agent: AgentRecord): boolean {
  return agent.capabilities?.includes('checkpoints') === true;
}

export function leavesWork(result: Partial<TaskResult> | null | undefined): boolean {
  return Boolean(result?.base_commit || result?.session_id);
}

/** False for most first attempts, which spares them the search. */
export function mayHaveStart(terms: Terms, { generation }: AttemptId): boolean {
  return generation > 1 || terms.hasContext === true;
}

const idOf = ({ attempt: { taskSeq, generation } }: Earlier): AttemptId => ({ taskSeq, generation });
const workOf = (earlier: Earlier): WorkId => ({ ...idOf(earlier), hasPatch: earlier.hasPatch });

/** Why the heir carries on from an attempt of its own task, if it does. */
function interruptionOf({ attempt, checkpoint }: Earlier, heir: Heir): string | undefined {
  const reason = attempt.failure?.code ?? attempt.outcome;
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
    interrupted.find(({ attempt, checkpoint }) => attempt.leftWork || checkpoint)
  );
}

const leftAnything = ({ hasPatch, hasResult, checkpoint }: Earlier): boolean => hasPatch || hasResult || !!checkpoint;

/** The attempt that stands for a task's work. An older one's patch never stands in for the one that succeeded. */
export function finalWork(attempts: readonly Earlier[]): Earlier | undefined {
  return attempts.find((each) => each.hasPatch || endedItsTask(each)) ?? attempts.find(leftAnything);
}

export function chooseStart(heir: Heir, { own, followed, sources }: Ancestry): Start {
  // Routing keeps such work from an old sidecar, unless the followed task has run again since.
  const isUsable = ({ checkpoint }: Earlier): boolean =>
    heir.takesCheckpoints || !checkpoint?.work || isOnePatch(checkpoint.work);
  const answer = followed.find(leftAnything);
  const interrupted = interruptedWork(own.filter(isUsable), heir);
  const start: Start = { followed: answer && idOf(answer) };
  const carried = interrupted && { ...workOf(interrupted), interruption: interruptionOf(interrupted, heir) };
  // Its own work holds all that it started from.
  if (carried?.hasPatch) return { ...start, from: carried };
  const works = sources.flatMap((attempts) => finalWork(attempts.filter(isUsable)) ?? []);
  const [first] = works;
  if (!first || (carried && !works.some(({ hasPatch }) => hasPatch))) return { ...start, from: carried };
  const isFollowed =
    first.attempt.taskSeq === answer?.attempt.taskSeq || (works.length === 1 && !heir.takesCheckpoints);
  const merged = works.slice(isFollowed ? 1 : 0).map(workOf);
  return {
    ...start,
    from: isFollowed ? workOf(first) : undefined,
    merged: merged.length > 0 ? merged : undefined,
    ontoRef: heir.ontoRef,
  };
}

/** Whether the sidecar has anything to fetch before it begins. */
export function hasContext(terms: Terms, { start }: AttemptRecord): boolean {
  return terms.hasContext === true || start?.from !== undefined;
}

/** Whether another attempt may have started from what `attempt` had saved when it closed, which must then stay. */
export function isCheckpointLate({ state }: TaskRecord, attempt: AttemptRecord): boolean {
  return attempt.outcome !== undefined && (state.generation > attempt.generation || state.hasDependents === true);
}

/** What a new checkpoint changes in the queue. */
export function noteCheckpoint(change: Change, task: TaskRecord, attempt: AttemptRecord, manifest: Manifest): void {
  if (manifest.usage && !attempt.reported) {
    takeUsage(change, task, attempt, manifest.usage);
    if (attempt.outcome === undefined) change.writes.agents.add(change.fleet.agentOf(attempt));
    else change.writes.attempts.set(attempt, undefined);
  }
  const isRich = manifest.work !== null && !isOnePatch(manifest.work);
  if (!isRich || task.state.needsCheckpoints || isCheckpointLate(task, attempt)) return;
  task.state.needsCheckpoints = true;
  change.writes.tasks.add(task);
  if (task.routeKey !== null) readyIfDue(change, task);
}
