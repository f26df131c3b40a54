import type { Database } from '../db/sql.js';

export interface OutboxMessage {
  id: number;
  message_id: string;
  created_at: number;
  /** The try that this claim is for included. */
  tries: number;
  payload: string;
}

/** Webhook messages that wait to be delivered. */
export class OutboxRecords {
  constructor(private readonly database: Database) {}

  /** A look that takes no turn among the writers. */
  async hasDue(url: string, now: number): Promise<boolean> {
    const rows = await this.database.read.all('SELECT id FROM outbox WHERE url = ? AND due_at <= ? LIMIT 1', url, now);
    return rows.length > 0;
  }

  /** Takes due messages by putting off their time: no other hub sends them, unless this one dies first. */
  claim(url: string, limit: number, leaseMs: number): Promise<OutboxMessage[]> {
    return this.database.write((sql) =>
      sql.all<OutboxMessage>(
        `UPDATE outbox SET due_at = ?, tries = tries + 1
         WHERE id IN (SELECT id FROM outbox WHERE url = ? AND due_at <= ? ORDER BY due_at LIMIT ?)
         RETURNING id, message_id, created_at, tries, payload`,
        sql.now + leaseMs,
        url,
        sql.now,
        limit,
      ),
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
