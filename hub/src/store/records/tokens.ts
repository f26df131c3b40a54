import type { PageQuery } from '../../../../shared/src/queries.js';
import type { Page } from '../../../../shared/src/task.js';
import type { Identity, Token } from '../../../../shared/src/token.js';
import type { Database } from '../sql.js';
import { pageOf } from './page.js';

interface TokenRow extends Identity {
  id: string;
  created_at: number;
}

const COLUMNS = 'id, name, role, agent, created_at';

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

  async byHash(): Promise<Map<string, Identity>> {
    const rows = await this.database.read.all<Identity & { token_hash: string }>(
      'SELECT token_hash, name, role, agent FROM tokens',
    );
    return new Map(rows.map(({ token_hash, ...identity }) => [token_hash, identity]));
  }

  /** A short text that changes when the set of tokens does. */
  async fingerprint(): Promise<string> {
    const rows = await this.database.read.all(
      'SELECT COUNT(*) AS total, MAX(id) AS newest, SUM(created_at % 1000000007) AS times FROM tokens',
    );
    return JSON.stringify(rows);
  }
}
