// A run is decided on in one transaction, and its tasks are drafted outside any. A second transaction stores them, records
// the run and moves the schedule on, if nothing has written to the schedule in between. So a due time has one run, or is
// still due.
import { Refusal } from '../../../../../shared/src/problem.js';
import type { ScheduleTemplate } from '../../../../../shared/src/schedule.js';
import type { StoreContext } from '../../commit/context.js';
import type { UnitOfWork } from '../../commit/unit-of-work.js';
import type { Actor, FiringOptions } from './contract.js';
import type { Due } from './cron-times.js';
import { addRun, CLOCK_CORRECTION_MS, dueNow, halt, type Outcome, startCounting, whyBusy } from './history.js';
import {
  findSchedule,
  loadTemplate,
  type ScheduleRecord,
  type StoredRun,
  saveSchedule,
  whyOwnerLapsed,
} from './rows.js';
import { type Queue, submitTemplate } from './template.js';

export interface Plan {
  schedule: ScheduleRecord;
  template: ScheduleTemplate;
  /** Left out for a run that someone asked for. */
  due?: Due;
}

/** The schedule was written to after the run was planned. */
export class Overtaken extends Refusal {
  constructor() {
    super('conflict', 'The schedule changed or ran at the same moment; try again');
  }
}

const ACTIVE = 'FROM schedules LEFT JOIN tokens USING (token_hash) WHERE next_at IS NOT NULL';
const NEEDING_WORK_QUERY = `SELECT schedules.id ${ACTIVE} AND (next_at <= ? OR counted_to > ?
  OR (schedules.token_hash IS NOT NULL AND (tokens.id IS NULL OR has_expired = 1 OR expires_at <= ?))) ORDER BY next_at`;

async function record(unit: UnitOfWork, { schedule: planned, due }: Plan, outcome: Outcome): Promise<StoredRun> {
  const schedule = await findSchedule(unit.sql, planned.id);
  if (schedule?.state.revision !== planned.state.revision) throw new Overtaken();
  if (due && (await whyOwnerLapsed(unit.sql, schedule))) throw new Overtaken();
  const run = await addRun(unit, schedule, due, outcome);
  await saveSchedule(unit, schedule);
  return run;
}

export async function submitRun(queue: Queue, plan: Plan, by: Actor): Promise<StoredRun> {
  const { schedule, template } = plan;
  let run: StoredRun | undefined;
  await submitTemplate(queue, schedule.name, template, by, async (unit, id) => {
    run = await record(unit, plan, { outcome: 'ran', ...(template.batch ? { batch_id: id } : { task_id: id }) });
  });
  if (!run) throw new Error(`a run of ${schedule.name} was submitted, and not recorded`);
  return run;
}

/** Does all that needs no submission. */
async function decide(unit: UnitOfWork, id: string): Promise<Plan | undefined> {
  const { sql } = unit;
  const schedule = await findSchedule(sql, id);
  if (!schedule || schedule.nextAt === null) return undefined;
  const lapse = await whyOwnerLapsed(sql, schedule);
  if (lapse) {
    await halt(unit, schedule, lapse);
    schedule.state.stoppedBecause = lapse;
  } else if (schedule.countedTo > sql.now + CLOCK_CORRECTION_MS) startCounting(schedule, sql.now);
  else {
    const due = dueNow(schedule, sql.now);
    if (!due) return undefined;
    const reason = await whyBusy(unit, schedule);
    if (!reason) return { schedule, due, template: await loadTemplate(sql, schedule) };
    await addRun(unit, schedule, due, { outcome: 'skipped', reason });
  }
  await saveSchedule(unit, schedule);
  return undefined;
}

async function fire({ committer }: StoreContext, queue: Queue, id: string): Promise<void> {
  const plan = await committer.write((unit) => decide(unit, id));
  if (!plan) return;
  const { state, tokenHash } = plan.schedule;
  await submitRun(queue, plan, { ...state.owner, tokenHash })
    .catch((error: unknown) => {
      // A fault of the hub's own leaves the time due.
      if (!(error instanceof Refusal) || error instanceof Overtaken || error.toProblem().status >= 500) throw error;
      return committer.write((unit) => record(unit, plan, { outcome: 'refused', reason: error.message }));
    })
    .catch((error: unknown) => {
      if (!(error instanceof Overtaken)) throw error;
    });
}

export async function fireDue(
  context: StoreContext,
  queue: Queue,
  options?: FiringOptions,
): Promise<number | undefined> {
  const { database } = context;
  // A hub with no schedules pays for this alone.
  if ((await database.read.all('SELECT id FROM schedules WHERE next_at IS NOT NULL LIMIT 1')).length === 0)
    return undefined;
  const needingWork = await database.snapshot((sql) =>
    sql.all<{ id: string }>(NEEDING_WORK_QUERY, sql.now, sql.now + CLOCK_CORRECTION_MS, sql.now),
  );
  const faulty = new Set<string>();
  for (const { id } of needingWork) {
    if (options?.isStopped()) return undefined;
    await fire(context, queue, id).catch((error: unknown) => {
      if (!options) throw error;
      faulty.add(id);
      options.onFault(error);
    });
  }
  return database.snapshot(async (sql) => {
    // Those with a fault are still due, and wait for the next sweep that comes anyway.
    const query = 'SELECT id, next_at FROM schedules WHERE next_at IS NOT NULL ORDER BY next_at LIMIT ?';
    const next = (await sql.all<{ id: string; next_at: number }>(query, faulty.size + 1)).find(
      ({ id }) => !faulty.has(id),
    );
    return next && Math.max(0, next.next_at - sql.now);
  });
}
