import { execFileSync } from 'node:child_process';
import { chmodSync, chownSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pino } from 'pino';
import { beforeAll, describe, expect, it } from 'vitest';
import { MIGRATIONS } from '../../hub/src/store/db/migrations.js';
import { openPostgres } from '../../hub/src/store/db/postgres/database.js';
import { systemClock } from '../../shared/src/clock.js';
import {
  describePostgres,
  findTool,
  freePort,
  sql,
  startPostgres,
  startProcess,
  tempFile,
  until,
} from '../support/index.js';

const openssl = findTool('openssl');
const pgbouncer = findTool('pgbouncer');

/** Opens the store, writes to it, and says how that went. */
async function use(url: string, migrations = MIGRATIONS) {
  const warnings: string[] = [];
  const logger = pino({ level: 'warn' }, { write: (line) => warnings.push(JSON.parse(line).msg) });
  const database = await openPostgres(url, systemClock, logger, migrations);
  try {
    const [{ ssl }] = await database.write(async (transaction) => {
      await transaction.run(
        "INSERT INTO outbox (url, message_id, created_at, due_at, tries, payload) VALUES ('', '', 0, 0, 0, '')",
      );
      return transaction.all('SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()');
    });
    expect(await database.read.all('SELECT id FROM outbox')).not.toEqual([]);
    return { ssl, warning: warnings.join() };
  } finally {
    await database.close();
  }
}

const refusalOf = (url: string, migrations?) =>
  use(url, migrations).then(
    () => 'it started',
    (error) => error.message,
  );

function suite() {
  let postgres: Awaited<ReturnType<typeof startPostgres>>;
  beforeAll(async () => {
    postgres = await startPostgres();
  });

  describe('as a role that does not own the database', () => {
    let roles = 0;
    async function guest() {
      const owner = await postgres.createDatabase();
      const role = `guest${++roles}`;
      await sql(owner, `CREATE ROLE ${role} LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC`);
      return { owner, role, url: owner.replace('muster@', `${role}@`) };
    }

    it.each([
      ['may create no table', '', /run: (GRANT .*) \(or/],
      ['would rather have its own schema', '', /of its own: (.*)\)$/],
      ['may use no schema', 'REVOKE ALL ON SCHEMA public FROM PUBLIC', /run: (GRANT .*) \(or/],
    ])('one that %s is given a statement that mends it', async (_name, preparation, remedy) => {
      const { owner, url } = await guest();
      await sql(owner, preparation);
      await sql(owner, remedy.exec(await refusalOf(url))[1]);
      await use(url);
    });

    it("works on another role's tables once it has the rights that the refusal names", async () => {
      const { owner, role, url } = await guest();
      await use(owner);
      const [, grant] = /run: (GRANT .*)$/.exec(await refusalOf(url));
      await sql(owner, `${grant}; REVOKE DELETE ON tokens FROM ${role}`);
      expect(await refusalOf(url)).toContain(`lacks rights on the tables tokens; have their owner run: ${grant}`);
      await sql(owner, grant);
      await use(url);
      const next = [...MIGRATIONS, () => 'ALTER TABLE tokens ADD note TEXT'];
      expect(await refusalOf(url, next)).toMatch(/start it once as the role that owns them/);
    });

    it('one that may only read is refused', async () => {
      const { owner, role, url } = await guest();
      await sql(owner, `ALTER ROLE ${role} SET default_transaction_read_only = on`);
      expect(await refusalOf(url)).toMatch(/read-only; point database_url at the primary/);
    });
  });

  describe.skipIf(!pgbouncer)('through PgBouncer', () => {
    async function pooled(settings: string) {
      const direct = await postgres.createDatabase();
      const port = await freePort();
      const config = tempFile(
        'pgbouncer.ini',
        `[databases]\n* = host=127.0.0.1 port=${postgres.port} user=muster\n[pgbouncer]\nlisten_addr = 127.0.0.1
listen_port = ${port}\nunix_socket_dir =\nauth_type = any\n${settings.replaceAll(', ', '\n')}\n`,
      );
      chmodSync(dirname(config), 0o755);
      startProcess([pgbouncer, ...(process.getuid() === 0 ? ['-u', 'nobody'] : []), config]);
      const url = direct.replace(`:${postgres.port}/`, `:${port}/`);
      await until(() => sql(url, 'SELECT 1'));
      return { direct, url };
    }

    it('works in session mode', async () => {
      expect(await use((await pooled('pool_mode = session')).url)).toEqual({ ssl: false, warning: '' });
    });

    it('is refused by a session pool with no second connection', async () => {
      const { url } = await pooled('pool_mode = session, default_pool_size = 1');
      expect(await refusalOf(url)).toMatch(/no connection to spare.*six connections for each hub/);
    });

    it.each([
      'pool_mode = transaction',
      'pool_mode = transaction, default_pool_size = 1',
      'pool_mode = transaction, server_round_robin = 1',
      'pool_mode = statement',
    ])('is refused, with nothing made, under %s', async (settings) => {
      const { direct, url } = await pooled(settings);
      // Leaves the pool more than one connection to choose from.
      await Promise.all([1, 2].map(() => sql(url, 'SELECT pg_sleep(0.05)')));
      expect(await refusalOf(url)).toMatch(/pooler in transaction or statement mode.*session mode/);
      expect(await sql(direct, "SELECT FROM pg_tables WHERE schemaname = 'public'")).toEqual([]);
    });
  });

  describe('on a server with no TLS', () => {
    it('falls back to plain text only where sslmode allows it', async () => {
      const url = await postgres.createDatabase();
      expect(await use(`${url}?sslmode=prefer`)).toEqual({
        ssl: false,
        warning: expect.stringMatching(/not encrypted/),
      });
      expect(await refusalOf(`${url}?sslmode=require`)).toMatch(/turn TLS on in the server, or set sslmode=disable/);
      expect(await refusalOf(url.replace('muster@', 'stranger@'))).toMatch(/role "stranger" does not exist$/);
    });
  });

  describe.skipIf(!openssl)('on a server that insists on TLS, with a private certificate for 127.0.0.1', () => {
    let url: string;
    let folder: string;
    beforeAll(async () => {
      const server = await startPostgres();
      url = await server.createDatabase();
      [{ data_directory: folder }] = await sql(url, 'SHOW data_directory');
      for (const name of ['server', 'other']) {
        const key = `-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout ${name}.key`;
        const args = `req -x509 ${key} -days 1 -subj /CN=${name} -addext subjectAltName=IP:127.0.0.1 -out ${name}.crt`;
        execFileSync(openssl, args.split(' '), { cwd: folder, stdio: 'pipe' });
      }
      const { uid, gid } = statSync(folder);
      for (const name of ['server.key', 'server.crt']) chownSync(join(folder, name), uid, gid);
      const rules = join(folder, 'pg_hba.conf');
      writeFileSync(rules, readFileSync(rules, 'utf8').replace(/^host /gm, 'hostssl '));
      await sql(url, 'ALTER SYSTEM SET ssl = on');
      await sql(url, 'SELECT pg_reload_conf()');
      await until(() => sql(url, 'SELECT 1').then(() => false, Boolean));
    });
    const address = (query: string, host = '127.0.0.1') =>
      `${url.replace('127.0.0.1', host)}?${query.replace(/\w+\.crt/, (name) => join(folder, name))}`;

    it.each([
      ['sslmode=no-verify', '127.0.0.1'],
      ['sslmode=require&uselibpqcompat=true', '127.0.0.1'],
      ['sslmode=require&sslrootcert=server.crt', '127.0.0.1'],
      ['sslmode=verify-full&sslrootcert=server.crt', '127.0.0.1'],
      ['sslmode=verify-ca&sslrootcert=server.crt', 'localhost'],
    ])('connects with %s to %s', async (query, host) => {
      expect(await use(address(query, host))).toEqual({ ssl: true, warning: '' });
    });

    it.each(['', 'sslmode=allow', 'sslmode=prefer'])('connects with "%s", and warns', async (query) => {
      expect(await use(address(query))).toEqual({ ssl: true, warning: expect.stringMatching(/not verified/) });
    });

    it.each([
      ['sslmode=require', '127.0.0.1', /add sslrootcert=FILE .* or set sslmode=no-verify/],
      ['sslmode=verify-ca', '127.0.0.1', /add sslrootcert=FILE/],
      ['sslmode=verify-full', '127.0.0.1', /add sslrootcert=FILE/],
      ['sslrootcert=system&sslmode=prefer', '127.0.0.1', /add sslrootcert=FILE/],
      ['sslmode=verify-ca&sslrootcert=other.crt', '127.0.0.1', /add sslrootcert=FILE/],
      ['sslmode=prefer&sslrootcert=other.crt', '127.0.0.1', /add sslrootcert=FILE/],
      ['sslmode=require&sslrootcert=server.crt', 'localhost', /set sslmode=verify-ca/],
      ['sslmode=disable', '127.0.0.1', /no encryption/],
    ])('refuses %s to %s, and says what to do', async (query, host, remedy) => {
      expect(await refusalOf(address(query, host))).toMatch(remedy);
    });
  });
}

describePostgres('a start on PostgreSQL', suite, ['slow']);
