/** @module-tag slow */
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import {
  freePort,
  isGone,
  onCleanup,
  runCli,
  startHub,
  startSidecar,
  type TestHub,
  type TestSidecar,
  tempDir,
  tempFile,
  until,
} from '../support/index.js';
import { StandInHub } from './sidecar-stand-in.js';

const HANGS = 'sleep 300 & echo pids $$ $!; wait';
const server = (port) => [
  'node',
  '-e',
  `console.log('pids', process.pid);
  require('http').createServer((request, response) => { console.error('asked', request.url); response.end(); }).listen(${port}, '127.0.0.1');
  process.on('SIGTERM', () => setTimeout(() => { console.log('last words'); process.exit(); }, 100));`,
];

let hub: TestHub;
let sidecar: TestSidecar;
let ports: Record<string, number>;
const logPath = (name) => join(sidecar.dataDir, 'services', `${name}.log`);
const logOf = (name) => readFileSync(logPath(name), 'utf8');
const pidsOf = (name) => until(() => /pids (.*)\n/.exec(logOf(name))?.[1].split(' ').map(Number));
const run = (runner) => hub.run({ runner, max_retries: 0 });

beforeAll(async () => {
  hub = await startHub();
  ports = { healthy: await freePort(), foreign: await freePort(), dead: await freePort() };
  const at = (name) => `http://127.0.0.1:${ports[name]}`;
  const services = {
    healthy: { command: server(ports.healthy), ready: at('healthy') },
    foreign: { command: HANGS, ready: `tcp://127.0.0.1:${ports.foreign}` },
    crashing: { command: 'echo out of memory >&2; exit 3', ready: at('dead') },
    slow: { command: HANGS, ready: at('dead'), ready_timeout: '500ms' },
    cancelled: { command: HANGS, ready: at('dead'), ready_timeout: '1h' },
  };
  const runners = Object.fromEntries(
    Object.keys(services).map((name) => [name, { command: 'echo ran', services: [name] }]),
  );
  runners.unready = { command: 'echo ran', probe: 'echo not logged in >&2; exit 1' };
  sidecar = await startSidecar(hub, { services, runners });
});

it('lists a runner whose probe fails as unavailable, and gives it no task', async () => {
  await until(async () => {
    const { runners } = await hub.client.agent(sidecar.name);
    return runners.some(
      ({ name, available, reason }) => name === 'unready' && !available && reason.includes('not logged in'),
    );
  });
  const { id } = await hub.client.submit({ runner: 'unready' });
  expect(await hub.client.task(id)).toMatchObject({ status: 'queued', waiting: { reason: 'no_agent' } });
});

it('uses a service that is already running, and starts none', async () => {
  const foreign = createServer().listen(ports.foreign, '127.0.0.1');
  onCleanup(() => foreign.close());
  await once(foreign, 'listening');
  expect((await run('foreign')).status).toBe('completed');
  expect(existsSync(logPath('foreign'))).toBe(false);
});

it('fails the attempt with the last words of a service that exits', async () => {
  const { failure } = await run('crashing');
  expect([failure.code, failure.message]).toEqual([
    'setup_failed',
    expect.stringMatching(/"crashing" exited with code 3.*\nout of memory/),
  ]);
});

it('stops a service that does not become ready', async () => {
  expect((await run('slow')).failure.message).toMatch(/did not answer at .* within 500ms/);
  expect((await pidsOf('slow')).map(isGone)).toEqual([true, true]);
});

it('stops a service whose start is cancelled', async () => {
  const { id } = await hub.client.submit({ runner: 'cancelled' });
  const pids = await pidsOf('cancelled');
  await hub.client.cancel(id);
  await until(() => pids.every(isGone));
});

it('leaves a service that stops answering to the attempts that use it, and replaces it after them', {
  tags: ['slow'],
}, async () => {
  const sickness = join(tempDir(), 'sick');
  const port = await freePort();
  const script = `const fs = require('fs'); fs.rmSync('${sickness}', { force: true }); console.log('pids', process.pid);
    require('http').createServer((_, response) => response.writeHead(fs.existsSync('${sickness}') ? 503 : 200).end())
      .listen(${port}, '127.0.0.1');`;
  const own = await StandInHub.start();
  const data_dir = tempDir();
  const pids = () =>
    readFileSync(join(data_dir, 'services', 'model.log'), 'utf8')
      .match(/\d+/g)
      .map(Number);
  let finishLong: () => void;
  const long = () => new Promise((resolve) => (finishLong = resolve));
  await own.connect({
    data_dir,
    services: { model: { command: ['node', '-e', script], ready: `http://127.0.0.1:${port}`, ready_timeout: '2s' } },
    runners: { long: { run: long, services: ['model'] }, short: { run: () => 'ran', services: ['model'] } },
  });
  own.assign('long', 'long');
  await until(() => finishLong);
  writeFileSync(sickness, '');

  own.assign('refused', 'short');
  const { failure } = await own.result();
  expect(pids().map(isGone)).toEqual([false]);
  expect(failure).toMatchObject({ code: 'setup_failed', message: expect.stringContaining('other attempts use it') });

  finishLong();
  await own.result();
  own.assign('later', 'short');
  expect((await own.result()).outcome).toBe('completed');
  expect(pids().map(isGone)).toEqual([true, false]);
});

it('doctor says what is wrong and what to do', async () => {
  const { token } = await hub.client.createToken({ name: 'reader', role: 'read' });
  const examine = async (settings) => {
    const config = tempFile('sidecar.json', JSON.stringify({ hub: hub.url, token: hub.token, ...settings }));
    const { code, stdout } = await runCli(['doctor', '--json', '--config', config]);
    return { code, failed: JSON.parse(stdout).filter(({ ok }) => !ok) };
  };
  const [healthy, broken] = await Promise.all([
    examine({ name: sidecar.name, data_dir: sidecar.dataDir, wake_command: 'cat' }),
    examine({
      hub: [hub.url, `http://127.0.0.1:${ports.dead}`],
      token,
      runners: { lost: { command: './gone.sh' }, locked: { command: 'cat', probe: 'exit 4', pass_env: ['NOT_SET'] } },
    }),
  ]);
  expect(healthy).toEqual({ code: 0, failed: [] });
  const faults = [/role read/, /ECONNREFUSED/, /gone\.sh was not found/, /exited with code 4/, /NOT_SET/];
  expect(broken).toMatchObject({
    code: 1,
    failed: faults.map((fault) => ({ message: expect.stringMatching(fault), fix: expect.any(String) })),
  });
});

it('starts a service once for many tasks, logs it to its end, and stops it at shutdown', async () => {
  const tasks = await Promise.all([run('healthy'), run('healthy'), run('healthy')]);
  expect(tasks.map(({ status }) => status)).toEqual(['completed', 'completed', 'completed']);
  await fetch(`http://127.0.0.1:${ports.healthy}/late`);
  const [pid] = await pidsOf('healthy');
  expect((await sidecar.stop()).code).toBe(0);
  expect(isGone(pid)).toBe(true);
  expect(logOf('healthy')).toMatch(/^pids \d+\n(asked \/\n)+asked \/late\nlast words\n$/);
});
