import { execFile, execFileSync, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { chownSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import pg from 'pg';
import { onCleanup, onFileCleanup } from './cleanup.js';
import { freePort } from './ports.js';
import { findTool } from './tools.js';
import { until } from './until.js';

/** For PostgreSQL and Gitea, which refuse to run as root. */
export function unprivileged() {
  if (process.getuid?.() !== 0) return undefined;
  const id = (flag: string) => Number(execFileSync('id', [flag, 'nobody'], { encoding: 'utf8' }));
  return { uid: id('-u'), gid: id('-g') };
}

/** Runs one statement on a connection of its own, and returns the rows. */
export async function sql(url: string, text: string, values?: unknown[]) {
  const client = new pg.Client(url).on('error', () => {});
  await client.connect();
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

/** A server of its own, for a test that stops it. It skips fsync, so it survives a killed process but no power cut. */
export async function startPostgres(register = onCleanup) {
  const program = findTool('postgres');
  if (!program) throw new Error('this test needs PostgreSQL, and should have been skipped');
  const bin = dirname(realpathSync(program));
  const folder = mkdtempSync(join(tmpdir(), 'muster-postgres-'));
  const user = unprivileged();
  if (user) chownSync(folder, user.uid, user.gid);
  const options = { ...user, cwd: folder, env: { LC_ALL: 'C' } };
  const port = await freePort();
  const urlOf = (database: string) => `postgres://muster@127.0.0.1:${port}/${database}`;
  let server: ReturnType<typeof spawn> | undefined;

  /** `crash` ends it with no checkpoint, so that the next start has to recover. */
  async function stop(how: 'clean' | 'crash' = 'clean') {
    if (!server || server.exitCode !== null || server.signalCode !== null) return;
    server.kill(how === 'clean' ? 'SIGINT' : 'SIGQUIT');
    await once(server, 'exit');
  }

  async function start() {
    const settings = ['listen_addresses=127.0.0.1', 'unix_socket_directories=', 'fsync=off', 'shared_buffers=32MB'];
    const args = ['-D', folder, '-p', String(port), ...settings.flatMap((setting) => ['-c', setting])];
    server = spawn(join(bin, 'postgres'), args, { ...options, stdio: 'ignore' });
    await until(() => sql(urlOf('postgres'), 'SELECT 1'), 40_000);
  }

  register(async () => {
    await stop('crash');
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  });
  const flags = ['--no-sync', '--auth=trust', '--username=muster', '--encoding=UTF8', '--locale=C'];
  await promisify(execFile)(join(bin, 'initdb'), ['-D', folder, ...flags], options);
  await start();

  return {
    port,
    /** The folder of `pg_dump`, `psql` and the like. */
    bin,
    start,
    stop,
    async restart(how?: 'clean' | 'crash') {
      await stop(how);
      await start();
    },
    /** Returns the URL of a new, empty database. */
    async createDatabase() {
      const name = `test_${randomBytes(6).toString('hex')}`;
      await sql(urlOf('postgres'), `CREATE DATABASE ${name}`);
      return urlOf(name);
    },
  };
}

let shared: ReturnType<typeof startPostgres> | undefined;

/** The URL of a new, empty database, on a server that the file's tests share. */
export async function createDatabase() {
  shared ??= startPostgres(onFileCleanup);
  return (await shared).createDatabase();
}
