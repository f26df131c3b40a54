// Accepts a task's result, and makes the task that lands it.

import { type Choices, choicesOf } from '../../../../shared/client/landing-text.js';
import type { Work } from '../../../../shared/src/checkpoint.js';
import { parseDuration } from '../../../../shared/src/duration.js';
import type { LandInput } from '../../../../shared/src/landing.js';
import { invalidRequest, Refusal } from '../../../../shared/src/problem.js';
import { UNDELIVERED } from '../../../../shared/src/result.js';
import { fullStep } from '../../../../shared/src/setup-steps.js';
import { isEnded, LANDING_RUNNER, PATCH_ARTIFACT } from '../../../../shared/src/statuses.js';
import { taskBranch, taskTitle } from '../../../../shared/src/task-rules.js';
import type { TaskInput, TaskSpec } from '../../../../shared/src/task-spec.js';
import { isGivenUp, refuseUnlessAsSeen } from '../../core/attention.js';
import { describeTask } from '../../core/dependencies.js';
import { rejectionOf, settleFailure, tasksStillAt } from '../../core/landing.js';
import type { Arrival, AttemptId, AttemptRecord, RuleSettings, TaskRecord } from '../../core/model.js';
import { fillSpec } from '../../core/terms.js';
import { closedAttempt } from '../commit/rows.js';
import type { UnitOfWork } from '../commit/unit-of-work.js';
import { addOutline, draftOf, storeSpec } from './intake.js';
import { recordSteps, type Step, stepsLeftBehind, stepsOf, whyStepIsRefused, workOf } from './landing-steps.js';
import { storeOne, storeVerdict } from './review-task.js';
import { earlierSteps } from './threads.js';

/** A person is waiting for it, and it costs no money. */
const PRIORITY = 100;

type Workspace = NonNullable<TaskInput['workspace']>;

export interface LandOrder {
  input: LandInput;
  /** The name of the caller's token. */
  by: string;
  newId(): string;
}

/** Those that are turned on, in one order. */
function turnedOn(given: Choices): Choices {
  return Object.fromEntries(Object.entries(choicesOf(given)).filter(([, value]) => value));
}

function refuseContradictions({ pull_request, fix, force }: LandInput): void {
  const path = (fix && 'fix') || (force && 'force');
  if (pull_request && path)
    throw invalidRequest([{ path, message: 'is not for a pull request, which runs no checks' }]);
}

function whyNoResult({ id, status, state }: TaskRecord, spec: TaskSpec): string | undefined {
  if (spec.land)
    return `Task ${id} is itself a landing. Retry it, or land its work, which is task ${spec.land.task_id}`;
  if (!spec.workspace) return `Task ${id} has no workspace, so it has no change to land`;
  if (!isEnded(status)) return `Task ${id} is still ${status}; only work that has ended can land`;
  if (status !== 'completed' && status !== 'partial_pass') {
    return `Task ${id} ended as ${status}, so its work is unfinished. Retry it or follow it up, and land that`;
  }
  const isUndelivered = state.doubts?.some((code) => UNDELIVERED.includes(code));
  return isUndelivered
    ? `The hub has only a part of the work of task ${id}; its warnings say where the rest is`
    : undefined;
}

/** A sidecar of the first release left only a patch, and no `work`. */
async function whyNoChange(
  { sql }: UnitOfWork,
  { taskSeq, taskId, generation }: AttemptRecord,
  { work, steps, input }: { work: Work | undefined; steps: readonly Step[]; input: LandInput },
): Promise<string | undefined> {
  if (work?.conflict?.paths.length) return `The work of task ${taskId} still has conflict markers; follow it up first`;
  // Work that undoes a step which has landed has an empty patch.
  if ((input.local_changes && work?.local) || steps.some(({ task }) => task.state.arrivals)) return undefined;
  const query = 'SELECT id FROM artifacts WHERE task_seq = ? AND generation = ? AND name = ? AND size_bytes > 0';
  const patches = await sql.all(query, taskSeq, generation, PATCH_ARTIFACT);
  return patches.length > 0 ? undefined : `Task ${taskId} changed nothing, so there is nothing to land`;
}

/** The landing that answers this request already, if there is one. Refuses where a second one must not be made. */
async function earlierLanding(unit: UnitOfWork, task: TaskRecord, input: LandInput): Promise<TaskRecord | undefined> {
  const { landingId, arrivals = [], generation } = task.state;
  const latest = await unit.findTask(landingId);
  if (latest && !isEnded(latest.status)) {
    const { land = {} } = await unit.specOf(latest.seq);
    if (JSON.stringify(turnedOn(land)) === JSON.stringify(turnedOn(input))) return latest;
    const message = `Task ${task.id} has the landing ${latest.id}, with other options. Wait for it, or cancel it`;
    throw new Refusal('conflict', message);
  }
  if (latest?.state.lands?.pending) {
    const message = `It is not known whether the landing ${latest.id} pushed its commit. Retry that landing, which looks first`;
    throw new Refusal('conflict', message);
  }
  const fix = input.fix ? await unit.findTask(latest?.state.lands?.fixId) : undefined;
  if (fix && !isGivenUp(fix)) {
    throw new Refusal(
      'conflict',
      `The work of task ${task.id} is back with its agent already, as ${fix.id}; land that`,
    );
  }
  const isAsAsked = (each: Arrival): boolean =>
    each.generation === generation &&
    (input.onto === undefined ? each.byDefault === true : each.branch === input.onto) &&
    (each.withLocalChanges === true || !input.local_changes);
  const arrival = input.force ? undefined : arrivals.find(isAsAsked);
  if (!arrival) return undefined;
  const done = input.pull_request ? undefined : await unit.findTask(arrival.landingId);
  if (done) return done;
  throw new Refusal('conflict', `The work of task ${task.id} has landed on ${arrival.branch}, as ${arrival.commit}`);
}

function checksOf({ setup, verify, env, requires, concurrency }: TaskSpec): TaskInput {
  return { setup: setup?.map((step) => fullStep(step).run), verify, env, requires, concurrency };
}

function landingSpec(
  of: { spec: TaskSpec; attempt: AttemptRecord; work: Work | undefined; threadId: string },
  input: LandInput,
  settings: RuleSettings,
): TaskSpec {
  const { spec, attempt, work, threadId } = of;
  const { repo, ref = work?.ref ?? undefined, submodules, branch = taskBranch(threadId) } = spec.workspace as Workspace;
  const isLonger = parseDuration(spec.timeout) > parseDuration(settings.agentic_timeout);
  const task: TaskInput = {
    ...(!input.pull_request && checksOf(spec)),
    ...(input.requires && { requires: input.requires }),
    name: `land ${taskTitle(spec)}`.toWellFormed(),
    runner: LANDING_RUNNER,
    labels: spec.labels,
    priority: PRIORITY,
    timeout: input.timeout ?? (isLonger ? spec.timeout : settings.agentic_timeout),
    retry_backoff: spec.retry_backoff,
    stuck_after: spec.stuck_after,
    workspace: input.pull_request ? { repo, ref, branch } : { repo, ref, submodules },
  };
  const { taskId: task_id, generation, runner, sandbox } = attempt;
  return { ...fillSpec(task, settings), land: { task_id, generation, runner, sandbox, ...turnedOn(input) } };
}

/** The steps of a chain land with it, so they leave the review list too. */
async function accept(unit: UnitOfWork, task: TaskRecord, steps: AttemptId[], { input, by }: LandOrder): Promise<void> {
  const { review } = task.state;
  const isAccepted = review?.verdict === 'accepted' && review.through === undefined && input.note === undefined;
  if (!isAccepted) await storeVerdict(unit, task, { verdict: 'accepted', note: input.note }, by);
  for (const step of tasksStillAt(unit.change, steps)) {
    const own = step.state.review;
    if (own?.verdict !== 'accepted') await storeOne(unit, step, { verdict: 'accepted', by, through: task.id });
  }
}

function refuseRejected(task: TaskRecord, steps: readonly Step[], thread: readonly number[]): void {
  if (task.state.review?.verdict === 'rejected') throw new Refusal('conflict', `Task ${rejectionOf(task)}`);
  const obstacle = steps.map((step) => whyStepIsRefused(step, thread)).find(Boolean);
  if (obstacle) throw new Refusal('conflict', `Task ${describeTask(task)} cannot land. ${obstacle}`);
}

function refuseDoubts({ id }: TaskRecord, isWhole: boolean, leftBehind: ReadonlyMap<Step, string>): void {
  if (!isWhole) {
    const doubt = 'builds on a task that is no longer kept, which may have been rejected or have landed';
    throw new Refusal('conflict', `Task ${id} ${doubt}. If its whole diff will do, land it with --force`);
  }
  const [step, branch] = [...leftBehind].at(-1) ?? [];
  if (!step) return;
  const lack = `was merged onto ${branch}, which has ${describeTask(step.task)} already, so its diff lacks that step`;
  throw new Refusal('conflict', `Task ${id} ${lack}. Use a pull request for the whole, or --force for that diff alone`);
}

export async function landTask(
  unit: UnitOfWork,
  task: TaskRecord,
  order: LandOrder,
): Promise<{ landing: TaskRecord; created: boolean }> {
  const { change } = unit;
  const { input } = order;
  refuseContradictions(input);
  await unit.flush();
  const spec = await unit.specOf(task.seq);
  const obstacle = whyNoResult(task, spec);
  if (obstacle) throw new Refusal('conflict', obstacle);
  refuseUnlessAsSeen(task, input.generation);
  if (input.fix && spec.command !== undefined) {
    throw new Refusal('conflict', `Task ${task.id} is a command, so it has no agent to fix it; land it without "fix"`);
  }
  const earlier = await earlierLanding(unit, task, input);
  if (earlier) return { landing: earlier, created: false };
  const workId = { taskSeq: task.seq, generation: task.state.generation };
  const attempt = (await closedAttempt(unit.sql, workId)) as AttemptRecord;
  const work = await workOf(unit, workId);
  const thread = await earlierSteps(unit.sql, task.seq);
  const { steps, isWhole } = await stepsOf(unit, attempt);
  const lack = await whyNoChange(unit, attempt, { work, steps, input });
  if (lack) throw new Refusal('conflict', lack);
  refuseRejected(task, steps, thread);
  const leftBehind = input.pull_request ? new Map<Step, string>() : await stepsLeftBehind(unit, steps);
  if (!input.force && !input.pull_request) refuseDoubts(task, isWhole, leftBehind);
  const [first = task] = await unit.loadTasks(thread.slice(-1));
  const draft = draftOf(
    order.newId(),
    landingSpec({ spec, attempt, work, threadId: first.id }, input, change.settings),
  );

  const stepIds = await recordSteps(
    unit,
    steps.filter((step) => !leftBehind.has(step)),
    work,
  );
  await accept(unit, task, stepIds, order);
  const replaced = [task, ...steps.map((step) => step.task)].flatMap(({ state }) => state.landingId ?? []);
  for (const each of (await unit.loadTasksById(replaced)).values()) settleFailure(change, each);
  const landing = addOutline(unit, draft, order.by, new Map([[task.id, task]]));
  landing.state.lands = { work: workId, steps: stepIds };
  storeSpec(unit, draft, landing.seq);
  task.state.landingId = landing.id;
  // Its checkpoint then stays as it was shown.
  task.state.inheritedUpTo = workId.generation;
  change.writes.tasks.add(task);
  return { landing, created: true };
}
