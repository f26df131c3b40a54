import type { PageQuery } from '../../../../../shared/src/queries.js';
import type { Schedule, ScheduleRun, ScheduleSummary } from '../../../../../shared/src/schedule.js';
import type { Page } from '../../../../../shared/src/task.js';
import { isoTime } from '../../../core/views.js';
import { numericCursor, PAST_THE_END } from '../../db/page.js';
import type { Transaction } from '../../db/sql.js';
import { timesFrom } from './cron-times.js';
import { loadRuns, loadTemplate, type ScheduleRecord } from './rows.js';
import { loadStatuses } from './run-status.js';
import { withHiddenEnv } from './template.js';

const NEXT_TIMES_SHOWN = 3;
const LAST_RUNS_SHOWN = 5;

function statusOf({ nextAt, state }: ScheduleRecord): ScheduleSummary['status'] {
  if (state.stoppedBecause !== undefined) return 'stopped';
  return nextAt === null ? 'paused' : 'active';
}

export async function showRuns(
  sql: Transaction,
  schedule: ScheduleRecord,
  { cursor, limit }: PageQuery,
): Promise<Page<ScheduleRun>> {
  const found = await loadRuns(sql, schedule, numericCursor(cursor, PAST_THE_END), limit + 1);
  const runs = found.slice(0, limit);
  const next_cursor = found.length > limit ? String(runs.at(-1)?.number) : null;
  return { items: runs.map(await loadStatuses(sql, runs)), next_cursor };
}

export async function summarize(sql: Transaction, schedule: ScheduleRecord): Promise<ScheduleSummary> {
  const { id, name, nextAt, state } = schedule;
  return {
    id,
    name,
    cron: state.cron,
    timezone: state.timezone,
    overlap: state.overlap,
    status: statusOf(schedule),
    reason: state.stoppedBecause ?? null,
    title: state.title,
    owner: state.owner,
    next_times: timesFrom(state, nextAt, NEXT_TIMES_SHOWN).map(isoTime),
    last_runs: (await showRuns(sql, schedule, { limit: LAST_RUNS_SHOWN })).items,
    created_at: isoTime(state.createdAt),
  };
}

export async function showSchedule(sql: Transaction, schedule: ScheduleRecord): Promise<Schedule> {
  return { ...(await summarize(sql, schedule)), ...withHiddenEnv(await loadTemplate(sql, schedule)) };
}
