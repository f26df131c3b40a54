/** @module-tag slow */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { beforeAll, describe, expect, it } from 'vitest';
import { PAGE_BYTES } from '../../shared/mcp/text-page.js';
import {
  cleanEnv,
  freePort,
  MUSTER,
  onCleanup,
  runCli,
  startHub,
  startSidecar,
  type TestHub,
  tempFile,
  until,
} from '../support/index.js';
import { createRepository } from './fixtures/repository.js';
import { ACCEPT, ERAS, type Mcp, overHttp, overStdio, toolCall } from './mcp-rig.js';

const NEVER_TAKEN = { runner: 'absent', prompt: 'Go.' };
const LINES = Array.from({ length: 6_000 }, (_, index) => `é${index + 1}\n`).join('');
const PRINT_LINES = 'seq 6000 | sed s/^/é/';

let hub: TestHub;
beforeAll(async () => {
  hub = await startHub();
  // Its agent runs its prompt.
  await startSidecar(hub, { runners: { agent: { command: ['sh'], policy: 'off' } } });
});

async function untilEnded({ call }: Mcp, input: object) {
  const { id, notes } = await call('submit_task', input);
  return { ...(await call('wait_for_task', { id })), notes };
}

/** A wait that the hub has surely begun, since it has served a later one in full. */
async function beginWait({ call }: Mcp, id: string) {
  const outcome = call('wait_for_task', { id }).catch((error) => error.message);
  await call('wait_for_task', { id, seconds: 1 });
  return { outcome };
}

describe.each([
  ['HTTP in 2025', () => overHttp(hub, '2025')],
  ['HTTP in 2026', () => overHttp(hub, '2026')],
  ['standard input', () => overStdio(hub)],
])('over %s', (_name, open) => {
  let mcp: Mcp;
  beforeAll(async () => {
    mcp = await open();
  });

  it('gives a long output, log and diff in pages that make up the whole', async () => {
    const repo = createRepository({ 'a.txt': 'a\n' }).path;
    const { id, changed_files } = await untilEnded(mcp, {
      runner: 'agent',
      repo,
      prompt: `${PRINT_LINES} | tee b.txt`,
    });
    expect(changed_files).toEqual(['b.txt']);
    const wholes = {
      get_result: LINES,
      get_log: await hub.client.logText(id),
      get_diff: await (await hub.client.artifact(id, 'changes.patch')).text(),
    };
    for (const [name, whole] of Object.entries(wholes)) {
      const pages = await mcp.readAll(name, { id, offset: 0 });
      expect(pages.join('')).toBe(whole);
      expect(Math.max(...pages.map((page) => Buffer.byteLength(page)))).toBeLessThanOrEqual(PAGE_BYTES);
    }
    const end = await mcp.call('get_log', { id });
    expect([wholes.get_log.endsWith(end.body), end.body.includes('é6000\n')]).toEqual([true, true]);
    expect(wholes.get_log.startsWith((await mcp.follow(end.rest)).body)).toBe(true);
    const record = (await mcp.readAll('get_result', { id, part: 'record' })).join('');
    expect(JSON.parse(record)).toEqual(await hub.client.task(id));
  });

  it('says how to go on when the time is up, and which runners there are', async () => {
    const { id, runners_on_offer } = await mcp.call('submit_task', NEVER_TAKEN);
    expect(runners_on_offer.sort()).toEqual(['agent', 'shell']);
    const { status, next } = await mcp.call('wait_for_task', { id, seconds: 1 });
    expect([status, next]).toEqual(['queued', expect.stringContaining(`wait_for_task {"id":"${id}"}`)]);
    expect(await mcp.call('get_log', { id })).toMatchObject({ note: expect.stringContaining('no attempt') });
    await expect(mcp.call('get_diff', { id })).rejects.toThrow('has no workspace');
    await expect(mcp.call('wait_for_task', { id, seconds: 60 })).rejects.toThrow('seconds');
    await expect(mcp.call('get_result', { id: 'ffffffff' })).rejects.toThrow('no task has "ffffffff"');
    await expect(mcp.call('submit_task', { command: 'true', timeout: '5' })).rejects.toThrow(/timeout: .*no unit/);
  });
});

it('bounds the facts of a task whose every part is large, and pages a list', async () => {
  const mcp = await overHttp(hub);
  const repo = createRepository({ 'a.txt': 'a\n' }).path;
  const prompt = `for n in $(seq 300); do touch ${'x'.repeat(200)}$n; done # ${'y'.repeat(500_000)}`;
  const verify = Array.from({ length: 20 }, () => `true ${'z'.repeat(5_000)}`);
  const task = await untilEnded(mcp, { runner: 'agent', repo, prompt, verify });
  expect([task.status, task.changed_files.at(-1), task.checks.at(-1)]).toEqual([
    'completed',
    '… [280 more]',
    '… [12 more]',
  ]);
  expect(JSON.stringify(task).length).toBeLessThan(6_000);

  const { id } = await hub.client.submit(NEVER_TAKEN);
  const first = await mcp.call('list_tasks', { limit: 1 });
  expect([first.tasks, (await mcp.follow(first.rest)).tasks]).toMatchObject([[{ id }], [{ id: task.id }]]);
});

describe('started in a repository', () => {
  it('takes muster.yaml and the present branch, and says what it leaves out or sends', async () => {
    const repo = createRepository({ 'muster.yaml': 'runner: agent\nverify: [test -e a.txt]', 'a.txt': 'pushed\n' });
    const mcp = await overStdio(hub, repo.path);
    repo.git('switch', '--create', 'later');
    tempFile('a.txt', 'edited\n', repo.path);

    const task = await untilEnded(mcp, { prompt: 'cat a.txt' });
    expect(task).toMatchObject({ repo: repo.path, ref: 'later', body: 'pushed\n', checks: ['passed: test -e a.txt'] });
    expect(task.notes).toEqual([expect.stringMatching(/edits to a.txt. "local_changes" sends them/)]);
    expect(await untilEnded(mcp, { prompt: 'cat a.txt', local_changes: true })).toMatchObject({ body: 'edited\n' });
    expect(await mcp.call('submit_task', { prompt: 'true', ref: 'trunk' })).toMatchObject({ ref: 'trunk' });
    expect(await mcp.call('submit_task', { command: 'true' })).not.toHaveProperty('repo');
  });

  it('means that repository with no muster.yaml too, unless it is told not to', async () => {
    const { path } = createRepository({ 'a.txt': 'a\n' });
    expect(await (await overStdio(hub, path)).call('submit_task', NEVER_TAKEN)).toMatchObject({ repo: path });
    const { call } = await overStdio(hub, path, '--no-project');
    expect(await call('submit_task', NEVER_TAKEN)).not.toHaveProperty('repo');
    await expect(call('submit_task', { ...NEVER_TAKEN, ref: 'trunk' })).rejects.toThrow('"ref" needs "repo"');
  });
});

describe('muster mcp', () => {
  it('writes only protocol, and exits when its input closes during a wait', async () => {
    const { id } = await hub.client.submit(NEVER_TAKEN);
    const env = cleanEnv({ MUSTER_HUB: hub.url, MUSTER_TOKEN: hub.token });
    const child = spawn(MUSTER[0], [MUSTER[1], 'mcp'], { env, cwd: env.HOME });
    onCleanup(() => void child.kill('SIGKILL'));
    let output = '';
    child.stdout.on('data', (piece) => {
      output += piece;
    });
    const wait = toolCall('wait_for_task', { id }).replace('"id":1', '"id":2');
    child.stdin.write(`not json\n${wait}\n${toolCall('submit_task', { prompt: 'With no runner.' })}\n`);
    await until(() => output.endsWith('\n'));
    child.stdin.end();
    expect(await once(child, 'close', { signal: AbortSignal.timeout(10_000) })).toEqual([0, null]);
    expect(JSON.parse(output).result.content[0].text).toContain('the prompt has no runner');
  });

  it('starts with no hub and says so in each answer, but not with a bad address', async () => {
    const { call } = await overStdio({ url: `http://127.0.0.1:${await freePort()}`, token: 'any' });
    await expect(call('list_tasks')).rejects.toThrow(/cannot reach the hub.*muster dev/);
    expect(await runCli(['mcp', '--hub', 'nonsense'])).toMatchObject({ code: 1, stdout: '' });
  });
});

it('stops the requests of a wait when its client cancels it', async () => {
  const { id } = await hub.client.submit(NEVER_TAKEN);
  let open = 0;
  const silent = createServer((_request, response) => {
    open++;
    response.on('close', () => open--);
  });
  await once(silent.listen(0, '127.0.0.1'), 'listening');
  onCleanup(() => void silent.close().closeAllConnections());
  const { call } = await overStdio({ url: `http://127.0.0.1:${silent.address().port}`, token: 'any' });
  const cancel = new AbortController();
  const waiting = call('wait_for_task', { id }, cancel.signal).catch(() => {});
  await until(() => open === 1);
  cancel.abort();
  await Promise.all([waiting, until(() => open === 0, 10_000)]);
});

describe.each(Object.keys(ERAS))('a wait at /mcp in %s', (era) => {
  it('ends when its token is revoked', async () => {
    const { id: tokenId, token } = await hub.client.createToken({ name: 'brief', role: 'read' });
    const { outcome } = await beginWait(
      await overHttp({ url: hub.url, token }, era),
      (await hub.client.submit(NEVER_TAKEN)).id,
    );
    await hub.client.revokeToken(tokenId);
    expect(await outcome).toMatch(/revoked/);
  });

  it('is answered when the hub stops, and leaves no fault if its client goes', async () => {
    const own = await startHub();
    const { id } = await own.client.submit(NEVER_TAKEN);
    const leaving = request(`${own.url}/mcp`, {
      method: 'POST',
      headers: { ...ACCEPT, authorization: `Bearer ${own.token}` },
    });
    leaving.on('error', () => {}).end(toolCall('wait_for_task', { id }));
    const { outcome } = await beginWait(await overHttp(own, era), id);
    leaving.destroy();
    expect(await own.stop()).toMatchObject({ code: 0 });
    expect(await outcome).toContain('this hub is stopping');
    expect(own.logs.filter(({ level }) => level >= 40)).toEqual([]);
  });
});

it('stores or refuses each of more large submissions than the memory budget holds, and stalls on none', async () => {
  const own = await startHub({}, { env: { NODE_OPTIONS: '--max-old-space-size=512' } });
  const body = toolCall('submit_task', { ...NEVER_TAKEN, prompt: 'x'.repeat(1_000_000) });
  // Messages that held the room which their own requests need would wait out the hub's 20s.
  const signal = AbortSignal.timeout(19_500);
  const send = async () => (await own.fetch('/mcp', { method: 'POST', headers: ACCEPT, body, signal })).text();
  const answers = await Promise.all(Array.from({ length: 40 }, send));
  const stored = answers.filter((answer) => answer.includes('queued'));
  expect(answers.filter((answer) => !answer.includes('queued') && !answer.startsWith('{"type"'))).toEqual([]);
  expect(stored.length).toBeGreaterThan(10);
  expect(await own.client.tasks({ brief: true }).all()).toHaveLength(stored.length);
});
