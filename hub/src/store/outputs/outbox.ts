import type { Database, Sql } from '../db/sql.js';

export interface OutboxMessage {
  id: number;
  message_id: string;
  created_at: number;
  /** The try that this claim is for included. */
  tries: number;
  payload: string;
}

/**
 * A pause is a row under this key, due when it ends, so that it holds for every hub and through a restart.
 * No receiver has such an address: the row is never sent, and retention removes it as it does any orphan.
 */
function pauseKey(url: string): string {
  return `pause ${url}`;
}

async function isPaused(sql: Pick<Sql, 'all'>, url: string, now: number): Promise<boolean> {
  const rows = await sql.all('SELECT id FROM outbox WHERE url = ? AND due_at > ? LIMIT 1', pauseKey(url), now);
  return rows.length > 0;
}

/** Webhook messages that wait to be delivered. */
export class OutboxRecords {
  constructor(private readonly database: Database) {}

  /** A look that takes no turn among the writers. */
  async hasDue(url: string, now: number): Promise<boolean> {
    const { read } = this.database;
    const rows = await read.all('SELECT id FROM outbox WHERE url = ? AND due_at <= ? LIMIT 1', url, now);
    return rows.length > 0 && !(await isPaused(read, url, now));
  }

  /** Takes due messages by putting off their time: no other hub sends them, unless this one dies first. */
  claim(url: string, limit: number, leaseMs: number): Promise<OutboxMessage[]> {
    return this.database.write(async (sql) => {
      if (await isPaused(sql, url, sql.now)) return [];
      return sql.all<OutboxMessage>(
        `UPDATE outbox SET due_at = ?, tries = tries + 1
         WHERE id IN (SELECT id FROM outbox WHERE url = ? AND due_at <= ? ORDER BY due_at LIMIT ?)
         RETURNING id, message_id, created_at, tries, payload`,
        sql.now + leaseMs,
        url,
        sql.now,
        limit,
      );
    });
  }

  /** Nothing is due for `url` during the next `ms`. A longer pause stands. */
  pause(url: string, ms: number): Promise<void> {
    return this.database.write(async (sql) => {
      const key = pauseKey(url);
      const earlier = await sql.all<{ due_at: number }>('DELETE FROM outbox WHERE url = ? RETURNING due_at', key);
      await sql.run(
        `INSERT INTO outbox (url, message_id, created_at, due_at, tries, payload) VALUES (?, '', ?, ?, 0, '')`,
        key,
        sql.now,
        Math.max(sql.now + ms, ...earlier.map(({ due_at }) => due_at)),
      );
    });
  }

  /** Removes the messages for `url`, or those made before a time, and counts them. */
  drop(url: string, createdBefore: number = Number.MAX_SAFE_INTEGER): Promise<number> {
    return this.database.write((sql) =>
      sql.run('DELETE FROM outbox WHERE url = ? AND created_at < ?', url, createdBefore),
    );
  }

  /** Removes each message that has no `retryInMs`, and schedules the others. */
  settle(outcomes: readonly { id: number; retryInMs?: number }[]): Promise<void> {
    return this.database.write(async (sql) => {
      for (const { id, retryInMs } of outcomes) {
        if (retryInMs === undefined) await sql.run('DELETE FROM outbox WHERE id = ?', id);
        else await sql.run('UPDATE outbox SET due_at = ? WHERE id = ?', sql.now + retryInMs, id);
      }
    });
  }
}
