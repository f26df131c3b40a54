// What a run does to its schedule.
import { shortId } from '../../../../../shared/client/short-id.js';
import { isEnded } from '../../../../../shared/src/statuses.js';
import { isoTime, isoTimeOrNull } from '../../../core/views.js';
import type { UnitOfWork } from '../../commit/unit-of-work.js';
import { countDue, type Due, nextTime } from './cron-times.js';
import { type ScheduleRecord, type StoredRun, saveRun } from './rows.js';
import { loadStatuses } from './run-status.js';

/** Enough to see a row of failures behind a few runs that are unfinished. */
const TRIES_KEPT = 8;
const LONGEST_REASON = 500;
/** After a smaller step back, a schedule waits for the clock. After a larger, the clock was wrong before. */
export const CLOCK_CORRECTION_MS = 86_400_000;

export type Outcome = Pick<StoredRun, 'outcome'> & Partial<Pick<StoredRun, 'reason' | 'task_id' | 'batch_id'>>;

export function dueNow({ nextAt, state }: ScheduleRecord, now: number): Due | undefined {
  return nextAt !== null && nextAt <= now ? countDue(state, nextAt, now) : undefined;
}

/** Makes it due at its first time from now on that has not been dealt with. */
export function startCounting(schedule: ScheduleRecord, now: number): void {
  const isCorrected = schedule.countedTo > now + CLOCK_CORRECTION_MS;
  schedule.countedTo = isCorrected ? now : Math.max(now, schedule.countedTo);
  schedule.nextAt = nextTime(schedule.state, schedule.countedTo);
}

/** Why no run may start now, if none may. */
export async function whyBusy(unit: UnitOfWork, { state }: ScheduleRecord): Promise<string | undefined> {
  if (state.overlap) return undefined;
  await unit.flush();
  const open = state.tries
    .map(await loadStatuses(unit.sql, state.tries))
    .find(({ status }) => status && !isEnded(status));
  if (!open) return undefined;
  return `the last run is unfinished (${open.task_id ? 'task' : 'batch'} ${shortId(open.task_id ?? open.batch_id ?? '')})`;
}

/** Without `due`, someone asked for it. The caller saves the schedule. */
export async function addRun(
  { sql }: UnitOfWork,
  schedule: ScheduleRecord,
  due: Due | undefined,
  { outcome, reason: wholeReason, task_id = null, batch_id = null }: Outcome,
): Promise<StoredRun> {
  const { state } = schedule;
  const reason = wholeReason?.slice(0, LONGEST_REASON) ?? null;
  if (due) {
    schedule.nextAt = due.nextAt;
    schedule.countedTo = due.countedTo;
  }
  if (outcome === 'skipped')
    state.skips = { count: (state.skips?.count ?? 0) + 1, since: state.skips?.since ?? sql.now };
  else {
    const earlier = state.tries.slice(0, TRIES_KEPT - 1);
    const seen = earlier.map(await loadStatuses(sql, earlier));
    // One that is noted as unfinished, and is removed later, would hold up the schedule for ever.
    const ends = seen.map((each) => ({ ...each, status: each.status && isEnded(each.status) ? each.status : null }));
    state.tries = [{ task_id, batch_id, reason }, ...ends];
    state.skips = undefined;
  }
  const run: StoredRun = {
    number: ++state.runs,
    at: isoTime(sql.now),
    due_at: isoTimeOrNull(due?.dueAt ?? null),
    missed: due?.missed ?? 0,
    missed_complete: due?.missedComplete ?? true,
    outcome,
    reason,
    task_id,
    batch_id,
  };
  await saveRun(sql, schedule, run);
  return run;
}

/** A time that is due already is recorded as skipped. The caller saves the schedule. */
export async function halt(unit: UnitOfWork, schedule: ScheduleRecord, reason: string): Promise<void> {
  const due = dueNow(schedule, unit.change.now);
  if (due) await addRun(unit, schedule, due, { outcome: 'skipped', reason });
  schedule.nextAt = null;
  schedule.state.skips = undefined;
}
