// Hubs take turns at one advisory lock, and each turn is a whole group commit. That gives the rules the same
// single-writer world as on SQLite: no lock ordering, no deadlock, and event ids that commit in order.
// All other hubs wait while one has its turn, so statements go in a pipeline, in as few round trips as will do.
import pg from 'pg';
import type { Read, SqlParam, Transaction } from '../sql.js';
import { abandon, connectionConfig, guarded } from './connection.js';
import { CHANNEL } from './listener.js';
import { WRITER_LOCK } from './migrate.js';
import { toBulkQuery, toQuery } from './statements.js';

const MAX_PREPARED = 500;

// A hub that freezes in its turn loses its connection, and so the lock. The statements here all have an index,
// and their plans are kept: one made while a table was empty must not scan it once it is full.
const SETTINGS = `
  SET idle_in_transaction_session_timeout = '10s';
  SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
  SET jit = off; SET plan_cache_mode = force_generic_plan;
  SELECT set_config(name, 'lz4', false) FROM pg_settings
    WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals);
  SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`;

const READ_META = 'SELECT state, (extract(epoch FROM clock_timestamp()) * 1000)::bigint AS now FROM meta';
const BEGIN = {
  write: `BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(${WRITER_LOCK}); ${READ_META}`,
  snapshot: `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; ${READ_META}`,
};
export type Purpose = keyof typeof BEGIN;

/** Its fault is reported by whatever waits for it later, if anything does. */
function unawaited<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => undefined);
  return promise;
}

/** The connection on which a hub writes, or that on which it reads snapshots, one transaction at a time. */
export class Transactor {
  private readonly client: pg.Client;
  private readonly statementNames = new Map<string, string>();
  /** The statement that was sent last in this transaction. */
  private latest: Promise<unknown> | undefined;

  constructor(
    url: string,
    private readonly purpose: Purpose,
    private readonly announcer: string,
    onLost: (error: Error) => void,
  ) {
    this.client = new pg.Client({ ...connectionConfig(url), pipeline: true });
    this.client.on('error', onLost);
  }

  async connect(): Promise<void> {
    await guarded(this.client.connect());
    await guarded(this.client.query(SETTINGS));
  }

  async transact<T>(work: (transaction: Transaction) => Promise<T>, likelyReads: readonly Read[]): Promise<T> {
    this.latest = undefined;
    const begun = this.send({ text: BEGIN[this.purpose] });
    const early = new Map(likelyReads.map((read) => [JSON.stringify(read), unawaited(this.read(read))]));
    const { state, now } = ((await begun) as unknown as pg.QueryResult[]).at(-1)?.rows[0] ?? {};
    const write = (config: pg.QueryConfig): Promise<pg.QueryResult> => {
      early.clear();
      return this.sendPrepared(config);
    };
    let ending = 'COMMIT';
    const result = await work({
      now,
      meta: state,
      all: async <Row>(...read: [string, ...SqlParam[]]) => {
        const known = early.size > 0 ? early.get(JSON.stringify(read)) : undefined;
        // A statement that returns rows may also change them.
        const answer = known ?? (/^\s*SELECT/.test(read[0]) ? this.read(read) : write(toQuery(read[0], read.slice(1))));
        return (await answer).rows as Row[];
      },
      run: async (text, ...params) => (await write(toQuery(text, params))).rowCount ?? 0,
      save: async (changes) => {
        if (changes.length > 0) unawaited(write(toBulkQuery(changes)));
      },
      announce: (kind) => {
        ending = `NOTIFY ${CHANNEL}, '${kind} ${this.announcer}'; COMMIT`;
      },
    });
    await this.send({ text: ending });
    return result;
  }

  async rollBack(): Promise<void> {
    await this.client.query('ROLLBACK');
  }

  abandon(): void {
    abandon(this.client);
  }

  private read([text, ...params]: Read): Promise<pg.QueryResult> {
    return this.sendPrepared(toQuery(text, params));
  }

  private sendPrepared(config: pg.QueryConfig): Promise<pg.QueryResult> {
    const names = this.statementNames;
    if (!names.has(config.text) && names.size < MAX_PREPARED) names.set(config.text, `s${names.size}`);
    return this.send({ ...config, name: names.get(config.text) });
  }

  /** Statements of one turn of the event loop share a packet. Each fails with the first fault of its transaction. */
  private send(config: pg.QueryConfig): Promise<pg.QueryResult> {
    const { stream } = this.client.connection;
    stream.cork();
    process.nextTick(() => stream.uncork());
    const own = unawaited(guarded(this.client.query(config)));
    const answered = this.latest?.then(() => own) ?? own;
    this.latest = answered;
    return answered;
  }
}
