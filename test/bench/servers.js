// Fresh servers on loopback, each with its own folder, and with the durability that it has by default.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

export const BUILD = resolve(process.env.BENCH_BUILD ?? join(import.meta.dirname, '../../dist'));
export const TOKEN = 'benchmark-token';

const children = new Set();
const folders = new Set();

/** Only the process that runs the benchmark calls this. */
export function cleanUpOnExit() {
  process.on('exit', () => {
    for (const child of children) child.kill(child.spawnfile.endsWith('postgres') ? 'SIGQUIT' : 'SIGKILL');
    for (const folder of folders) rmSync(folder, { recursive: true, force: true, maxRetries: 10 });
  });
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));
}

export async function until(condition, what, pauseMs = 5, timeoutMs = 600_000) {
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await sleep(pauseMs)) {
    const value = await condition();
    if (value) return value;
  }
  throw new Error(`gave up waiting for ${what}`);
}

export function makeFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'muster-bench-'));
  folders.add(folder);
  return folder;
}

export function removeFolder(folder) {
  rmSync(folder, { recursive: true, force: true, maxRetries: 10 });
  folders.delete(folder);
}

export function launch(program, args, options) {
  const child = spawn(program, args, { stdio: ['ignore', 'ignore', 'inherit'], ...options });
  children.add(child);
  const exited = once(child, 'exit').finally(() => children.delete(child));
  return {
    child,
    pid: child.pid,
    exited,
    stop(signal = 'SIGTERM') {
      child.kill(signal);
      return exited;
    },
  };
}

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await new Promise((done) => server.close(done));
  return port;
}

async function listens(port) {
  const socket = connect(port, '127.0.0.1');
  const isUp = await once(socket, 'connect').then(Boolean, () => false);
  socket.destroy();
  return isUp;
}

export function launchMuster(args, { build = BUILD, nodeFlags = [] } = {}) {
  return launch(process.execPath, [...nodeFlags, join(build, 'cli/src/main.js'), ...args], {
    env: { PATH: process.env.PATH },
  });
}

export async function startHub({ dataDir, databaseUrl, port: givenPort, build } = {}) {
  const folder = dataDir ?? makeFolder();
  const port = givenPort ?? (await freePort());
  const database = databaseUrl ? ['--database-url', databaseUrl] : [];
  const profile = process.env.BENCH_PROFILE ? ['--cpu-prof', `--cpu-prof-dir=${process.env.BENCH_PROFILE}`] : [];
  const hub = launchMuster(['hub', '--port', `${port}`, '--data-dir', folder, '--admin-token', TOKEN, ...database], {
    build,
    nodeFlags: profile,
  });
  await until(() => listens(port), 'the hub', 20, 60_000);
  const stop = (signal) => hub.stop(signal).then(() => dataDir ?? removeFolder(folder));
  return { address: `http://127.0.0.1:${port}`, port, pid: hub.pid, stop };
}

export async function startRedis(appendfsync) {
  const folder = makeFolder();
  const port = await freePort();
  const settings = { bind: '127.0.0.1', port, dir: folder, save: '', appendonly: 'yes', appendfsync };
  const args = Object.entries(settings).flatMap(([key, value]) => [`--${key}`, `${value}`]);
  const redis = launch('redis-server', args);
  await until(() => listens(port), 'redis-server', 20, 60_000);
  return { address: `${port}`, pid: redis.pid, stop: () => redis.stop('SIGKILL').then(() => removeFolder(folder)) };
}

export async function startPostgres() {
  const versions = '/usr/lib/postgresql';
  const bin = join(versions, readdirSync(versions).sort().at(-1), 'bin');
  const folder = makeFolder();
  const port = await freePort();
  const [uid, gid] = ['-u', '-g'].map((flag) => Number(execFileSync('id', [flag, 'nobody'])));
  const options = { cwd: folder, ...(process.getuid() === 0 && { uid, gid }), stdio: 'ignore' };
  if (options.uid) chownSync(folder, uid, gid);
  execFileSync(join(bin, 'initdb'), ['-D', folder, '-U', 'bench', '-A', 'trust', '-E', 'UTF8', '--locale=C'], options);
  const postgres = launch(join(bin, 'postgres'), ['-D', folder, '-p', `${port}`, '-h', '127.0.0.1', '-k', ''], options);
  const probe = ['-h', '127.0.0.1', '-p', `${port}`];
  await until(async () => (await launch(join(bin, 'pg_isready'), probe).exited)[0] === 0, 'PostgreSQL', 100, 60_000);
  const stop = () => postgres.stop('SIGQUIT').then(() => removeFolder(folder));
  return { address: `postgres://bench@127.0.0.1:${port}/postgres`, pid: postgres.pid, stop };
}
