// Where an attempt starts: from nothing, from an interrupted attempt of its own task, or from the task that it follows.
// The start is chosen once, when the attempt is assigned, and stored on it. All else only reads it.
import type { TaskResult } from '../../../shared/src/result.js';
import { isEnded, type TaskStatus } from '../../../shared/src/statuses.js';
import { inheritedFields } from '../../../shared/src/task-fields.js';
import { withDefaults } from '../../../shared/src/task-rules.js';
import type { TaskInput, TaskSpec } from '../../../shared/src/task-spec.js';
import type { AttemptId, AttemptRecord, Start, Terms } from './model.js';

/** These say nothing against the work so far, so the next attempt carries on from it. */
const INTERRUPTIONS = new Set(['rate_limited', 'provider_error', 'timeout', 'released']);

/** A closed attempt, with what the store holds of it. */
export interface Earlier {
  attempt: AttemptRecord;
  hasPatch: boolean;
  hasResult: boolean;
}

export function whyNotFollowable(id: string, status: TaskStatus | undefined): string | undefined {
  if (status === undefined) return `there is no task ${JSON.stringify(id)}`;
  return isEnded(status) ? undefined : `task ${id} is still ${status}`;
}

export function followUp(earlier: TaskSpec, input: TaskInput): TaskInput {
  return withDefaults(inheritedFields(earlier, input), input);
}

export function leavesWork(result: Partial<TaskResult> | null | undefined): boolean {
  return Boolean(result?.base_commit || result?.session_id);
}

/** False for most first attempts, which spares them the search. */
export function mayHaveStart(terms: Terms, { generation }: AttemptId): boolean {
  return generation > 1 || terms.hasContext === true;
}

const idOf = ({ attempt: { taskSeq, generation } }: Earlier): AttemptId => ({ taskSeq, generation });

function interruptionOf({ attempt: { outcome, failure } }: Earlier): string | undefined {
  const reason = outcome === 'released' ? outcome : failure?.code;
  return reason !== undefined && INTERRUPTIONS.has(reason) ? reason : undefined;
}

function endedItsTask({ attempt: { outcome, stale } }: Earlier): boolean {
  return (outcome === 'completed' || outcome === 'partial_pass') && !stale;
}

/** A retry of a task that has run to its end starts afresh, so only the attempts since then count. */
function interruptedWork(own: readonly Earlier[]): Earlier | undefined {
  const lastEnd = own.findIndex(endedItsTask);
  const interrupted = (lastEnd < 0 ? own : own.slice(0, lastEnd)).filter(interruptionOf);
  return interrupted.find(({ hasPatch }) => hasPatch) ?? interrupted.find(({ attempt }) => attempt.leftWork);
}

function followedWork(attempts: readonly Earlier[]): Earlier | undefined {
  const useful = attempts.filter(({ hasPatch, hasResult }) => hasPatch || hasResult);
  return useful.find(({ attempt }) => !attempt.stale) ?? useful[0];
}

/**
 * `own` are the task's earlier attempts, and `ofFollowed` those of the task that it follows, each newest first.
 * A patch outranks a bare commit or session, so that an attempt which saved nothing loses no earlier work.
 */
export function chooseStart(own: readonly Earlier[], ofFollowed: readonly Earlier[]): Start {
  const interrupted = interruptedWork(own);
  const followed = followedWork(ofFollowed);
  const from = followed?.hasPatch && !interrupted?.hasPatch ? followed : (interrupted ?? followed);
  const interruption = from && from === interrupted ? interruptionOf(from) : undefined;
  return {
    from: from && { ...idOf(from), hasPatch: from.hasPatch, interruption },
    followed: followed && idOf(followed),
  };
}

/** Whether the sidecar has anything to fetch before it begins. */
export function hasContext(terms: Terms, { start }: AttemptRecord): boolean {
  return terms.hasContext === true || start?.from !== undefined;
}
