// A landing pushes once or not at all. The hub records each commit before its push, and from then on no cancel, timeout
// or lost sidecar ends the landing: an attempt must look at the remote first.

import type { LandedSource, PendingPush } from '../../../shared/src/landing.js';
import { LIMITS } from '../../../shared/src/limits.js';
import { Refusal } from '../../../shared/src/problem.js';
import { isEnded } from '../../../shared/src/statuses.js';
import { clearAttention, raiseAttention } from './attention.js';
import type { Change } from './change.js';
import { describeTask } from './dependencies.js';
import type { Arrival, AttemptId, AttemptRecord, Landing, Start, TaskRecord } from './model.js';
import { isRevivable } from './revival.js';

const ARRIVALS_KEPT = 16;

/** The tasks of `ids` that are loaded, and whose result is still that attempt's. */
export function tasksStillAt({ tasks }: Change, ids: readonly AttemptId[]): TaskRecord[] {
  return ids.flatMap(({ taskSeq, generation }) => {
    const task = tasks.get(taskSeq);
    return task && isEnded(task.status) && task.state.generation === generation ? task : [];
  });
}

export function rejectionOf(task: TaskRecord): string {
  return `${describeTask(task)} has been rejected. To land it all the same, run "muster review ${task.id} --accept" first`;
}

/** Why the work that was accepted may no longer land. Its task and its steps must be loaded, if they are kept. */
export function whyNoLongerWanted(change: Change, { work, steps }: Landing): string | undefined {
  const [task] = tasksStillAt(change, [work]);
  if (!task?.state.review) return 'The task that made the work has been retried or sent back since it was accepted';
  const rejected = [task, ...tasksStillAt(change, steps)].find(({ state }) => state.review?.verdict === 'rejected');
  return rejected && rejectionOf(rejected);
}

/** `push` is null when the remote has shown that the commit on record cannot arrive. */
export function recordPush(change: Change, task: TaskRecord, attempt: AttemptRecord, push: PendingPush | null): void {
  const { lands } = task.state;
  if (!lands) throw new Refusal('conflict', `Task ${task.id} is no landing`);
  if (isRevivable(task, attempt)) {
    throw new Refusal(
      'link_down',
      `Attempt ${attempt.generation} of the landing waits for its sidecar to connect again`,
    );
  }
  if (attempt.outcome !== undefined || attempt.cancelReason) {
    throw new Refusal('conflict', `Attempt ${attempt.generation} of the landing has been closed or cancelled`);
  }
  const { pending } = lands;
  if (push && push.commit === pending?.commit) return;
  // The same change may be on its way already, so it is too late to refuse it.
  const isRepeat = push?.parent === pending?.parent && push?.tree === pending?.tree;
  const obstacle = push && !isRepeat && whyNoLongerWanted(change, lands);
  if (obstacle) throw new Refusal('conflict', obstacle);
  lands.pending = push ?? undefined;
  change.writes.tasks.add(task);
  if (push) change.taskEvent(task, 'pushing', { branch: push.branch, commit: push.commit });
}

export function markLanded(change: Change, { work, steps }: Landing, arrival: Omit<Arrival, 'generation'>): void {
  const { landingId: landing_id, branch, commit } = arrival;
  for (const id of [work, ...steps.filter(({ mayBeInBase }) => !mayBeInBase)]) {
    const task = change.tasks.get(id.taskSeq);
    if (!task) continue;
    const { arrivals = [] } = task.state;
    const isKnown = (each: Arrival): boolean =>
      each.generation === id.generation && each.commit === commit && each.branch === branch;
    if (arrivals.some(isKnown)) continue;
    task.state.arrivals = [...arrivals, { ...arrival, generation: id.generation }].slice(-ARRIVALS_KEPT);
    change.writes.tasks.add(task);
    const hasLandedItself = id !== work && task.state.landed?.branch === branch;
    if (hasLandedItself || tasksStillAt(change, [id]).length === 0) continue;
    task.state.landed = { landing_id, branch, commit, at: change.now };
    change.taskEvent(task, 'landed', { branch, commit });
  }
}

/** The places of the steps that were built on the one at `place`, directly or not. */
function laterSteps(steps: Landing['steps'], place: number): Set<number> {
  const later = new Set(steps[place]?.heirs);
  for (const each of later) for (const heir of steps[each]?.heirs ?? []) later.add(heir);
  return later;
}

/** The work, and what of it has landed before, which must not be merged a second time. Their tasks must be loaded. */
export function startOfLanding({ tasks }: Change, { work, steps, pending }: Landing): Start {
  const arrivalsOf = ({ taskSeq, generation }: AttemptId): Arrival[] =>
    tasks.get(taskSeq)?.state.arrivals?.filter((each) => each.generation === generation) ?? [];
  const parts = steps
    .flatMap((id, place) => (arrivalsOf(id).length > 0 ? { id, place } : []))
    .slice(0, LIMITS.startsFrom)
    .map((part, index) => ({ ...part, source: index + 1, later: laterSteps(steps, part.place) }));
  const landedAs = (id: AttemptId, source: number, held: typeof parts): LandedSource[] =>
    arrivalsOf(id).map(({ commit, withLocalChanges }) => ({
      source,
      commit,
      builds_on: held.map((part) => part.source),
      local_changes: withLocalChanges,
    }));
  const ofSteps = parts.flatMap(({ id, place, source }) =>
    landedAs(
      id,
      source,
      parts.filter(({ later }) => later.has(place)),
    ),
  );
  const merged = [work, ...parts.map(({ id }) => id)].map(({ taskSeq, generation }) => ({
    taskSeq,
    generation,
    hasPatch: true,
  }));
  return { merged, landed: [...landedAs(work, 0, parts), ...ofSteps], pendingPush: pending };
}

/** A landing that failed needs nobody once its work has gone on in another way. */
export function settleFailure(change: Change, landing: TaskRecord): void {
  if (landing.state.lands?.pending) return;
  clearAttention(change, landing);
  change.writes.tasks.add(landing);
}

/** The work returns to review with its follow-up, whose verdict then passes to it. */
export function handToFix(change: Change, landing: TaskRecord, lands: Landing, fixId: string): void {
  lands.fixId = fixId;
  settleFailure(change, landing);
  const work = change.task(lands.work.taskSeq);
  const covered = tasksStillAt(change, lands.steps).filter(({ state }) => state.review?.through === work.id);
  for (const task of [work, ...covered.filter(({ state }) => !state.landed)]) {
    task.state.review = undefined;
    raiseAttention(change, task);
    change.writes.tasks.add(task);
  }
}

/** The task of its work must be loaded, if that is kept. */
export function whyNoLandingAgain(change: Change, { id }: TaskRecord, lands: Landing): string | undefined {
  if (lands.pending) return undefined;
  if (lands.fixId) return `Landing ${id} gave its work to the follow-up ${lands.fixId}; land that instead`;
  const latest = change.tasks.get(lands.work.taskSeq)?.state.landingId;
  if (latest !== undefined && latest !== id) return `Landing ${id} has been replaced by the landing ${latest}`;
  return whyNoLongerWanted(change, lands);
}
