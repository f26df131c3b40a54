import type { PageQuery } from '../../../shared/src/queries.js';
import type { Page } from '../../../shared/src/task.js';
import type { Identity, Token } from '../../../shared/src/token.js';
import { pageOf } from './db/page.js';
import type { Database } from './db/sql.js';

interface TokenRow extends Identity {
  id: string;
  created_at: number;
}

interface Digest {
  total: number;
  newest: string | null;
  times: number | null;
}

const COLUMNS = 'id, name, role, agent, created_at';
const DIGEST = 'SELECT COUNT(*) AS total, MAX(id) AS newest, SUM(created_at % 1000000007) AS times FROM tokens';

function fingerprintOf(digest: Digest | undefined): string {
  return digest?.newest ? `${digest.total} ${digest.newest} ${digest.times}` : '';
}

function viewOf(row: TokenRow): Token {
  return { ...row, created_at: new Date(row.created_at).toISOString() };
}

export class TokenRecords {
  /** Whether another hub may add and remove tokens. */
  readonly shared: boolean;

  constructor(private readonly database: Database) {
    this.shared = database.shared;
  }

  add(id: string, hash: string, { name, role, agent }: Identity): Promise<Token> {
    return this.database.write(async (sql) => {
      const values = [id, name, role, agent, sql.now, hash];
      await sql.run(`INSERT INTO tokens (${COLUMNS}, token_hash) VALUES (?, ?, ?, ?, ?, ?)`, ...values);
      return viewOf({ id, name, role, agent, created_at: sql.now });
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
  async all(): Promise<{ byHash: Map<string, Identity>; fingerprint: string }> {
    const rows = await this.database.read.all<Identity & Digest & { token_hash: string }>(
      `SELECT token_hash, name, role, agent, total, newest, times FROM tokens, (${DIGEST}) AS digest`,
    );
    return {
      byHash: new Map(rows.map(({ token_hash, name, role, agent }) => [token_hash, { name, role, agent }])),
      fingerprint: fingerprintOf(rows[0]),
    };
  }

  /** A short text that changes when the set of tokens does. */
  async fingerprint(): Promise<string> {
    const [digest] = await this.database.read.all<Digest>(DIGEST);
    return fingerprintOf(digest);
  }
}
