import { isEnded } from '../../../../../shared/src/statuses.js';
import type { ScheduleTrouble } from '../../../core/monitor.js';
import type { Transaction } from '../../db/sql.js';
import { querySchedules, type ScheduleRecord, type Try } from './rows.js';
import { loadStatuses } from './run-status.js';

const TIMES_IN_A_ROW = 3;
/** A frequent schedule is skipped a few times by any run of ordinary length. */
const SKIPPED_FOR_MS = 10 * 60_000;

function whyFailing({ state: { skips } }: ScheduleRecord, tries: readonly Try[], now: number): string | undefined {
  const ended = tries.filter(({ reason, status }) => reason !== null || (status && isEnded(status)));
  const [last] = ended;
  if (
    last &&
    ended.length >= TIMES_IN_A_ROW &&
    !ended.slice(0, TIMES_IN_A_ROW).some(({ status }) => status === 'completed')
  ) {
    const how = last.reason === null ? `ended as ${last.status}` : `was refused: ${last.reason}`;
    return `Its last ${TIMES_IN_A_ROW} runs did not complete. The latest ${how}`;
  }
  const isHeldUp = tries.some(({ status }) => status && !isEnded(status));
  if (!isHeldUp || !skips || skips.count < TIMES_IN_A_ROW || now - skips.since < SKIPPED_FOR_MS) return undefined;
  return `It was skipped ${skips.count} times in a row, since its last run is unfinished`;
}

/** A paused schedule has none. */
export async function findScheduleTroubles(sql: Transaction): Promise<ScheduleTrouble[]> {
  const schedules = await querySchedules(sql, 'ORDER BY id');
  const active = schedules.filter(({ nextAt }) => nextAt !== null);
  const withStatus = await loadStatuses(
    sql,
    active.flatMap(({ state }) => state.tries),
  );
  return schedules.flatMap((schedule): ScheduleTrouble[] => {
    const { id, name, nextAt, state } = schedule;
    if (state.stoppedBecause !== undefined) return [{ id, name, hasStopped: true, why: state.stoppedBecause }];
    const why = nextAt === null ? undefined : whyFailing(schedule, state.tries.map(withStatus), sql.now);
    return why ? [{ id, name, hasStopped: false, why }] : [];
  });
}
