import { isTaskId } from '../../../../../shared/src/batch-plan.js';
import { invalidRequest, Refusal } from '../../../../../shared/src/problem.js';
import type { PageQuery } from '../../../../../shared/src/queries.js';
import { grants } from '../../../../../shared/src/roles.js';
import {
  SCHEDULE_LIMITS,
  type ScheduleChange,
  type ScheduleInput,
  type ScheduleSummary,
  type ScheduleTemplate,
} from '../../../../../shared/src/schedule.js';
import type { Page } from '../../../../../shared/src/task.js';
import type { StoreContext } from '../../commit/context.js';
import type { UnitOfWork } from '../../commit/unit-of-work.js';
import { pageOf } from '../../db/page.js';
import type { Transaction } from '../../db/sql.js';
import type { Actor, ScheduleStore } from './contract.js';
import { checkedTiming } from './cron-times.js';
import { fireDue, Overtaken, type Plan, submitRun } from './firing.js';
import { halt, startCounting, whyBusy } from './history.js';
import {
  deleteSchedule,
  findSchedule,
  loadTemplate,
  querySchedules,
  requireSchedule,
  type ScheduleRecord,
  type StoredRun,
  saveSchedule,
  whyOwnerLapsed,
} from './rows.js';
import { loadStatuses } from './run-status.js';
import { checkedTemplate, type Queue, titleOf } from './template.js';
import { showRuns, showSchedule, summarize } from './views.js';

const RUN_NOW_TRIES = 5;
/** A page is built in one turn at the store. */
const MOST_IN_PAGE = 50;

function requireRole(schedule: ScheduleRecord, by: Actor): ScheduleRecord {
  const { owner } = schedule.state;
  if (grants(by.role, owner.role)) return schedule;
  throw new Refusal(
    'forbidden',
    `The schedule ${schedule.name} belongs to "${owner.name}", so this needs a token with the role "${owner.role}"; yours has the role "${by.role}"`,
  );
}

/** The schedule, if `by` is at least as strong as its owner. */
async function requireOwn(sql: Transaction, nameOrId: string, by: Actor): Promise<ScheduleRecord> {
  return requireRole(await requireSchedule(sql, nameOrId), by);
}

function takeOver(schedule: ScheduleRecord, { name, role, tokenHash }: Actor): void {
  schedule.tokenHash = tokenHash;
  schedule.state.owner = { name, role };
}

async function requireFreeName(sql: Transaction, name: string): Promise<void> {
  if (await findSchedule(sql, name)) throw new Refusal('conflict', `There is a schedule named ${name} already`);
}

async function add(unit: UnitOfWork, id: string, input: ScheduleInput, by: Actor): Promise<ScheduleRecord> {
  const { sql } = unit;
  const { name, cron, timezone = 'UTC', overlap = false, ...template } = input;
  const timing = checkedTiming({ cron, timezone }, sql.now);
  await requireFreeName(sql, name);
  const [{ total = 0 } = {}] = await sql.all<{ total: number }>('SELECT count(*) AS total FROM schedules');
  if (total >= SCHEDULE_LIMITS.schedules) {
    throw new Refusal(
      'conflict',
      `The hub is at its limit of ${SCHEDULE_LIMITS.schedules} schedules; remove one first`,
    );
  }
  const owner = { name: by.name, role: by.role };
  const state = {
    ...timing,
    overlap,
    owner,
    title: titleOf(template),
    createdAt: sql.now,
    revision: 0,
    runs: 0,
    tries: [],
  };
  const schedule: ScheduleRecord = { id, name, nextAt: null, countedTo: sql.now, tokenHash: by.tokenHash, state };
  startCounting(schedule, sql.now);
  await saveSchedule(unit, schedule, template);
  return schedule;
}

async function applyChange(
  { sql }: UnitOfWork,
  schedule: ScheduleRecord,
  change: ScheduleChange,
  by: Actor,
): Promise<void> {
  const { state, nextAt } = requireRole(schedule, by);
  const { name = schedule.name, cron = state.cron, timezone = state.timezone, overlap = state.overlap } = change;
  if (name !== schedule.name) await requireFreeName(sql, name);
  schedule.name = name;
  Object.assign(state, checkedTiming({ cron, timezone }, sql.now), { overlap });
  // A time that is due already still fires.
  if (nextAt !== null && nextAt > sql.now) startCounting(schedule, sql.now);
  // Otherwise the caller's choices would run in another token's name.
  takeOver(schedule, by);
  // The reason named a token that is no longer its own.
  state.stoppedBecause &&= 'it has not been resumed after its earlier token lapsed';
}

async function pause(unit: UnitOfWork, schedule: ScheduleRecord, by: Actor): Promise<void> {
  requireRole(schedule, by);
  await halt(unit, schedule, 'the schedule was paused before the run could start');
  schedule.state.stoppedBecause = undefined;
}

/** One that has lost its owner is anyone's to take. */
async function resume({ sql }: UnitOfWork, schedule: ScheduleRecord, by: Actor): Promise<void> {
  if (schedule.state.stoppedBecause !== undefined || (await whyOwnerLapsed(sql, schedule))) takeOver(schedule, by);
  else requireRole(schedule, by);
  schedule.state.stoppedBecause = undefined;
  if (schedule.nextAt === null) startCounting(schedule, sql.now);
}

async function planRun(unit: UnitOfWork, nameOrId: string, by: Actor): Promise<Plan> {
  const schedule = await requireOwn(unit.sql, nameOrId, by);
  const busy = await whyBusy(unit, schedule);
  if (busy) throw new Refusal('conflict', `Not run, since ${busy}. Wait for it, cancel it, or let runs overlap`);
  return { schedule, template: await loadTemplate(unit.sql, schedule) };
}

async function runNow({ committer }: StoreContext, queue: Queue, nameOrId: string, by: Actor): Promise<StoredRun> {
  for (let tries = 1; ; tries++) {
    try {
      return await submitRun(queue, await committer.write((unit) => planRun(unit, nameOrId, by)), by);
    } catch (error) {
      if (!(error instanceof Overtaken) || tries === RUN_NOW_TRIES) throw error;
    }
  }
}

async function list(sql: Transaction, { cursor, limit }: PageQuery): Promise<Page<ScheduleSummary>> {
  if (cursor !== undefined && !isTaskId(cursor)) {
    throw invalidRequest([{ path: 'cursor', message: 'must be the next_cursor of an earlier page' }]);
  }
  const most = Math.min(limit, MOST_IN_PAGE);
  const found = await (cursor === undefined
    ? querySchedules(sql, 'ORDER BY id DESC LIMIT ?', most + 1)
    : querySchedules(sql, 'WHERE id < ? ORDER BY id DESC LIMIT ?', cursor, most + 1));
  const page = pageOf(found, most, (schedule) => schedule);
  const items: ScheduleSummary[] = [];
  for (const schedule of page.items) items.push(await summarize(sql, schedule));
  return { ...page, items };
}

export function createScheduleStore(context: StoreContext, queue: Queue): ScheduleStore {
  const { committer, database } = context;
  const show = ({ sql }: UnitOfWork, schedule: ScheduleRecord): ReturnType<ScheduleStore['get']> =>
    showSchedule(sql, schedule);
  const edit = (
    nameOrId: string,
    by: Actor,
    apply: (unit: UnitOfWork, schedule: ScheduleRecord, by: Actor) => Promise<void>,
    template?: ScheduleTemplate,
  ): ReturnType<ScheduleStore['get']> =>
    committer.write(async (unit) => {
      const schedule = await requireSchedule(unit.sql, nameOrId);
      await apply(unit, schedule, by);
      if (template) schedule.state.title = titleOf(template);
      await saveSchedule(unit, schedule, template);
      return show(unit, schedule);
    });
  return {
    async create({ task, batch, ...settings }, by) {
      const template = await checkedTemplate(queue, settings.name, { task, batch }, by);
      const id = context.newId();
      return committer.write(async (unit) => show(unit, await add(unit, id, { ...settings, ...template }, by)));
    },
    async change(nameOrId, change, by) {
      const { task, batch } = change;
      const apply = (unit: UnitOfWork, schedule: ScheduleRecord): Promise<void> =>
        applyChange(unit, schedule, change, by);
      if (!task && !batch) return edit(nameOrId, by, apply);
      const { id, name, stored } = await database.snapshot(async (sql) => {
        const schedule = await requireOwn(sql, nameOrId, by);
        return { ...schedule, stored: await loadTemplate(sql, schedule) };
      });
      return edit(id, by, apply, await checkedTemplate(queue, name, { task, batch }, by, stored));
    },
    pause: (nameOrId, by) => edit(nameOrId, by, pause),
    resume: (nameOrId, by) => edit(nameOrId, by, resume),
    async runNow(nameOrId, by) {
      const run = await runNow(context, queue, nameOrId, by);
      return (await loadStatuses(database.read, [run]))(run);
    },
    remove: (nameOrId, by) =>
      committer.write(async (unit) => deleteSchedule(unit, await requireOwn(unit.sql, nameOrId, by))),
    list: (page) => database.snapshot((sql) => list(sql, page)),
    get: (nameOrId) => database.snapshot(async (sql) => showSchedule(sql, await requireSchedule(sql, nameOrId))),
    runs: (nameOrId, page) =>
      database.snapshot(async (sql) => showRuns(sql, await requireSchedule(sql, nameOrId), page)),
    fireDue: (options) => fireDue(context, queue, options),
  };
}
