import { Refusal } from '../../../../../shared/src/problem.js';
import { SCHEDULE_LIMITS, type ScheduleRun, type ScheduleTemplate } from '../../../../../shared/src/schedule.js';
import { nameSchema } from '../../../../../shared/src/task-spec.js';
import { isoTime } from '../../../core/views.js';
import type { UnitOfWork } from '../../commit/unit-of-work.js';
import type { Sql, SqlParam, Transaction } from '../../db/sql.js';
import type { Actor } from './contract.js';
import type { Timing } from './cron-times.js';

export type StoredRun = Omit<ScheduleRun, 'status'>;

/** A run that was not skipped. */
export interface Try extends Pick<StoredRun, 'task_id' | 'batch_id' | 'reason'> {
  /** As last seen, for when retention has removed what it submitted. */
  status?: ScheduleRun['status'];
}

export interface ScheduleRecord {
  id: string;
  name: string;
  /** Null unless it is active. */
  nextAt: number | null;
  /** No time up to this one is due again. */
  countedTo: number;
  tokenHash: Actor['tokenHash'];
  state: Timing & {
    /** Rises with each write. A run is stored only if this is still what it was when the run was decided on. */
    revision: number;
    overlap: boolean;
    title: string;
    owner: Pick<Actor, 'name' | 'role'>;
    createdAt: number;
    stoppedBecause?: string;
    runs: number;
    /** The latest few, newest first. */
    tries: Try[];
    /** Since the last try. */
    skips?: { count: number; since: number };
  };
}

interface Row {
  id: string;
  name: string;
  next_at: number | null;
  counted_to: number;
  token_hash: string | null;
  state: string;
}

type Reader = Pick<Sql, 'all'>;

const LONGEST_QUOTED_NAME = 128;

export async function querySchedules(sql: Reader, rest: string, ...params: SqlParam[]): Promise<ScheduleRecord[]> {
  const query = `SELECT id, name, next_at, counted_to, token_hash, state FROM schedules ${rest}`;
  return (await sql.all<Row>(query, ...params)).map(({ id, name, next_at, counted_to, token_hash, state }) => ({
    id,
    name,
    nextAt: next_at,
    countedTo: counted_to,
    tokenHash: token_hash,
    state: JSON.parse(state),
  }));
}

export async function findSchedule(sql: Reader, nameOrId: string): Promise<ScheduleRecord | undefined> {
  // An id has the form of a name too, and other text may be more than the database can hold.
  if (!nameSchema.safeParse(nameOrId).success) return undefined;
  return (await querySchedules(sql, 'WHERE id = ? OR name = ?', nameOrId, nameOrId))[0];
}

export async function requireSchedule(sql: Reader, nameOrId: string): Promise<ScheduleRecord> {
  const schedule = await findSchedule(sql, nameOrId);
  if (schedule) return schedule;
  throw new Refusal('not_found', `There is no schedule ${JSON.stringify(nameOrId.slice(0, LONGEST_QUOTED_NAME))}`);
}

/** In the transaction that found the schedule. */
export async function loadTemplate(sql: Transaction, { id }: ScheduleRecord): Promise<ScheduleTemplate> {
  const [row] = await sql.all<{ template: string }>('SELECT template FROM schedules WHERE id = ?', id);
  return JSON.parse((row as { template: string }).template);
}

export async function saveSchedule(
  unit: UnitOfWork,
  schedule: ScheduleRecord,
  template?: ScheduleTemplate,
): Promise<void> {
  const { id, name, nextAt, countedTo, tokenHash, state } = schedule;
  await unit.sql.run(
    `INSERT INTO schedules (id, name, next_at, counted_to, token_hash, state, template) VALUES (?, ?, ?, ?, ?, ?, '')
     ON CONFLICT (id) DO UPDATE SET name = excluded.name, next_at = excluded.next_at,
     counted_to = excluded.counted_to, token_hash = excluded.token_hash, state = excluded.state`,
    ...[id, name, nextAt, countedTo, tokenHash, JSON.stringify({ ...state, revision: state.revision + 1 })],
  );
  if (template) await unit.sql.run('UPDATE schedules SET template = ? WHERE id = ?', JSON.stringify(template), id);
  unit.markChanged();
  if (nextAt !== null) unit.change.sweepBy(nextAt);
}

export async function deleteSchedule(unit: UnitOfWork, { id }: ScheduleRecord): Promise<void> {
  await unit.sql.run('DELETE FROM schedule_runs WHERE schedule_id = ?', id);
  await unit.sql.run('DELETE FROM schedules WHERE id = ?', id);
  unit.markChanged();
}

export async function saveRun(sql: Transaction, { id }: ScheduleRecord, run: StoredRun): Promise<void> {
  const values = [id, run.number, JSON.stringify(run)];
  await sql.run('INSERT INTO schedule_runs (schedule_id, number, body) VALUES (?, ?, ?)', ...values);
  const lastDropped = run.number - SCHEDULE_LIMITS.runsKept;
  await sql.run('DELETE FROM schedule_runs WHERE schedule_id = ? AND number <= ?', id, lastDropped);
}

/** Newest first. */
export async function loadRuns(
  sql: Reader,
  { id }: ScheduleRecord,
  before: number,
  most: number,
): Promise<StoredRun[]> {
  const query = 'SELECT body FROM schedule_runs WHERE schedule_id = ? AND number < ? ORDER BY number DESC LIMIT ?';
  return (await sql.all<{ body: string }>(query, id, before, most)).map(({ body }) => JSON.parse(body));
}

/** Why the owner's token is no longer good, if it is not. */
export async function whyOwnerLapsed(sql: Transaction, schedule: ScheduleRecord): Promise<string | undefined> {
  if (schedule.tokenHash === null) return undefined;
  const [token] = await sql.all<{ expires_at: number | null; has_expired: number }>(
    'SELECT expires_at, has_expired FROM tokens WHERE token_hash = ?',
    schedule.tokenHash,
  );
  const whose = `its token "${schedule.state.owner.name}"`;
  if (!token) return `${whose} was revoked`;
  const { expires_at, has_expired } = token;
  const isOver = expires_at !== null && (has_expired === 1 || expires_at <= sql.now);
  return isOver ? `${whose} expired at ${isoTime(expires_at)}` : undefined;
}
