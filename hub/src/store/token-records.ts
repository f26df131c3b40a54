import type { PageQuery } from '../../../shared/src/queries.js';
import type { Page } from '../../../shared/src/task.js';
import type { Identity, Token } from '../../../shared/src/token.js';
import { isoTime, isoTimeOrNull } from '../core/views.js';
import { pageOf } from './db/page.js';
import type { Database } from './db/sql.js';

export type Bearer = Omit<Identity, 'expires_at'>;

export interface StoredToken extends Bearer {
  expiresAt: number | null;
  /** The store has noted that it has expired, which no clock can undo. */
  hasExpired: boolean;
}

interface TokenRow extends Bearer {
  id: string;
  created_at: number;
  expires_at: number | null;
  has_expired: number;
}

interface Digest {
  total: number;
  newest: string | null;
  times: number | null;
  lapsed: number | null;
}

const COLUMNS = 'id, name, role, agent, created_at, expires_at, has_expired';
const DIGEST = `SELECT COUNT(*) AS total, MAX(id) AS newest, SUM(created_at % 1000000007) AS times,
  SUM(has_expired) AS lapsed FROM tokens`;
/** For this long an expired token is listed, and its bearer is told why it is refused. */
const KEEP_EXPIRED_MS = 30 * 86_400_000;

function fingerprintOf(digest: Digest | undefined): string {
  return digest?.newest ? `${digest.total} ${digest.newest} ${digest.times} ${digest.lapsed}` : '';
}

function viewOf({ created_at, expires_at, has_expired, ...row }: TokenRow): Token {
  return { ...row, created_at: isoTime(created_at), expires_at: isoTimeOrNull(expires_at), expired: has_expired === 1 };
}

function storedOf({ name, role, agent, expires_at, has_expired }: TokenRow): StoredToken {
  return { name, role, agent, expiresAt: expires_at, hasExpired: has_expired === 1 };
}

export class TokenRecords {
  /** Whether another hub may add and remove tokens. */
  readonly shared: boolean;

  constructor(private readonly database: Database) {
    this.shared = database.shared;
  }

  /** `expiryFrom` gets the store's time. If it throws, nothing is stored. */
  add(
    id: string,
    hash: string,
    { name, role, agent }: Bearer,
    expiryFrom: (now: number) => number | null,
  ): Promise<Token> {
    return this.database.write(async (sql) => {
      const expires_at = expiryFrom(sql.now);
      const values = [id, name, role, agent, sql.now, expires_at, 0, hash];
      await sql.run(`INSERT INTO tokens (${COLUMNS}, token_hash) VALUES (?, ?, ?, ?, ?, ?, ?, ?)`, ...values);
      return viewOf({ id, name, role, agent, created_at: sql.now, expires_at, has_expired: 0 });
    });
  }

  now(): Promise<number> {
    return this.database.snapshot(async ({ now }) => now);
  }

  /** Also removes those that expired long ago. A bound one stays, since its name would open to unbound tokens. */
  markExpired(): Promise<void> {
    return this.database.write(async (sql) => {
      const longAgo = sql.now - KEEP_EXPIRED_MS;
      await sql.run('DELETE FROM tokens WHERE has_expired = 1 AND agent IS NULL AND expires_at < ?', longAgo);
      await sql.run('UPDATE tokens SET has_expired = 1 WHERE has_expired = 0 AND expires_at <= ?', sql.now);
    });
  }

  /** Resolves to false if there is no such token. */
  async remove(id: string): Promise<boolean> {
    return (await this.database.write((sql) => sql.run('DELETE FROM tokens WHERE id = ?', id))) > 0;
  }

  /** Newest first, as ids are ordered by time. */
  async list({ cursor, limit }: PageQuery): Promise<Page<Token>> {
    const rows = await this.database.read.all<TokenRow>(
      `SELECT ${COLUMNS} FROM tokens ${cursor === undefined ? '' : 'WHERE id < ?'} ORDER BY id DESC LIMIT ?`,
      ...(cursor === undefined ? [] : [cursor]),
      limit + 1,
    );
    return pageOf(rows, limit, viewOf);
  }

  /** The fingerprint is that of these very rows: one read apart from them could outlast a token that came and went. */
  async all(): Promise<{ byHash: Map<string, StoredToken>; fingerprint: string }> {
    const rows = await this.database.read.all<TokenRow & Digest & { token_hash: string }>(
      `SELECT token_hash, ${COLUMNS}, total, newest, times, lapsed FROM tokens, (${DIGEST}) AS digest`,
    );
    return {
      byHash: new Map(rows.map((row) => [row.token_hash, storedOf(row)])),
      fingerprint: fingerprintOf(rows[0]),
    };
  }

  /** A short text that changes when the set of tokens does, or one is marked as expired. */
  async fingerprint(): Promise<string> {
    const [digest] = await this.database.read.all<Digest>(DIGEST);
    return fingerprintOf(digest);
  }
}
