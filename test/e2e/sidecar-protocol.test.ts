import { once } from 'node:events';
import { chmodSync, existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { describe, expect, it, vi } from 'vitest';
import { freePort, tempDir, tempFile, until } from '../support/index.js';
import { createRepository } from './fixtures/repository.js';
import { StandInHub } from './sidecar-stand-in.js';

const echo = ({ prompt }) => prompt;
const untilStopped = async (_task, { signal }) => {
  await once(signal, 'abort');
  return { output: 'so far', usage: { cost_usd: 0.5 } };
};

async function connected(runners, options = {}) {
  const hub = await StandInHub.start();
  return { hub, sidecar: await hub.connect({ runners, ...options }) };
}

/** The hub does not answer the first upload until the test ends that response. */
async function withFirstUploadHeld() {
  const uploads = [];
  const hub = await StandInHub.start((request, response) => {
    request.resume().on('end', () => uploads.push(response) > 1 && response.end());
  });
  await hub.connect({ runners: { echo }, allow_commands: true });
  return { hub, uploads };
}

describe('generations', () => {
  it('runs a repeated assignment once, and answers it in each state', async () => {
    const gate = new EventTarget();
    const work = vi.fn(() => once(gate, 'open').then(() => 'done'));
    const { hub } = await connected({ work });
    for (let time = 0; time < 2; time++) {
      hub.assign('a', 'work', { generation: 2 });
      expect(await hub.next('wake_result')).toMatchObject({ generation: 2, status: 'success' });
    }
    gate.dispatchEvent(new Event('open'));
    const first = await hub.next('task_result');
    hub.assign('a', 'work', { generation: 2 });
    expect(await hub.result()).toEqual(first);
    for (const generation of [2, 1]) {
      hub.assign('a', 'work', { generation });
      expect(await hub.next('wake_result')).toMatchObject({ generation, status: 'stale' });
    }
    expect(work).toHaveBeenCalledOnce();
  });

  it('stops an older attempt before it starts a newer one', async () => {
    const order = [];
    const work = async ({ generation }, tools) => {
      order.push(`start ${generation}`);
      if (generation === 1) await untilStopped({}, tools);
      order.push(`end ${generation}`);
    };
    const { hub } = await connected({ work });
    hub.assign('a', 'work');
    await hub.next('wake_result');
    hub.assign('a', 'work', { generation: 2 });
    expect([await hub.result(), await hub.result()]).toMatchObject([
      { outcome: 'cancelled' },
      { outcome: 'completed' },
    ]);
    expect(order).toEqual(['start 1', 'end 1', 'start 2', 'end 2']);
  });

  it('starts a newer attempt while an older one still delivers from its own checkout', async () => {
    const { hub, uploads } = await withFirstUploadHeld();
    const task = { workspace: { repo: createRepository({ a: 'a' }).path } };
    hub.assign('a', 'echo', { task });
    const held = await until(() => uploads[0]);
    hub.assign('a', 'echo', { task, generation: 2 });

    expect(await hub.result()).toMatchObject({ generation: 2, outcome: 'completed' });
    held.end();
    const older = await hub.result();
    expect([older.generation, older.result.warnings]).toMatchObject([1, [{ code: 'no_changes' }]]);
  });

  it('cuts short a delivery from the folder that a newer attempt needs, and only then starts that', async () => {
    const { hub, uploads } = await withFirstUploadHeld();
    const task = { cwd: dirname(tempFile('out.txt', 'made')), artifacts: ['out.txt'] };
    hub.assign('a', 'echo', { task });
    await until(() => uploads[0]);
    hub.assign('a', 'echo', { task, generation: 2 });

    expect([await hub.result(), await hub.result()]).toMatchObject([
      { generation: 1, result: { warnings: [{ code: 'artifact_skipped' }] } },
      { generation: 2, outcome: 'completed' },
    ]);
  });

  it.each([
    ['older', [3, 2], ['push_failed']],
    ['newer', [2, 3], []],
  ])('leaves the branch to the newer attempt when the %s one pushes last', async (_last, order, warnings) => {
    const repo = createRepository({ a: 'a' });
    const gates = tempDir();
    // Each commits all its work itself, so that nothing is left for Muster to commit.
    const command = `echo $MUSTER_GENERATION > a; git -c user.name=T -c user.email=t@localhost commit -qam Own
      touch ${gates}/at.$MUSTER_GENERATION; until [ -e ${gates}/go.$MUSTER_GENERATION ]; do sleep 0.05; done`;
    const task = { command, workspace: { repo: repo.path, push: true } };
    const hubs = await Promise.all(
      order.map(async (generation) => {
        const hub = await StandInHub.start((request, response) => request.resume().on('end', () => response.end()));
        await hub.connect({ allow_commands: true });
        hub.assign('a', 'shell', { task, generation });
        await until(() => existsSync(`${gates}/at.${generation}`));
        return hub;
      }),
    );
    const results = [];
    for (const [index, hub] of hubs.entries()) {
      tempFile(`go.${order[index]}`, '', gates);
      results.push((await hub.result()).result);
    }

    expect(repo.git('show', 'muster/a:a')).toBe('3');
    expect((results[1].warnings ?? []).map(({ code }) => code)).toEqual(warnings);
  });

  it.each([
    [1, 'muster/a'],
    [3, undefined],
  ])('looks again when attempt %i pushes just before it', async (rival, branch) => {
    const repo = createRepository({ a: 'a' });
    const message = `X\n\nMuster-Task: a\nMuster-Generation: ${rival}\nReviewed: yes`;
    const theirs = repo.git('-c', 'user.email=muster@localhost', 'commit-tree', '-m', message, 'HEAD^{tree}');
    const rivalPush = `env -i PATH="$PATH" git -C ${repo.path} update-ref refs/heads/muster/a ${theirs} || exit 1`;
    const interpose = `case "$*" in *' push '*) ${rivalPush};; esac`;
    const git = tempFile('git', `#!/bin/sh\nPATH='${process.env.PATH}'\n${interpose}\nexec git "$@"\n`);
    chmodSync(git, 0o755);
    const hub = await StandInHub.start((request, response) => request.resume().on('end', () => response.end()));
    const run = (_task, { cwd }) => void tempFile('a', 'changed', cwd);
    await hub.connect({ allow_commands: true, runners: { edit: { run, env: { PATH: dirname(git) } } } });
    hub.assign('a', 'edit', { generation: 2, task: { workspace: { repo: repo.path, push: true } } });

    expect((await hub.result()).result.branch).toBe(branch);
    expect(repo.git('log', '-1', '--format=%b', 'muster/a')).toContain(`Generation: ${Math.max(2, rival)}`);
  });

  it('does not start an assignment that its cancel overtook', async () => {
    const { hub } = await connected({ echo });
    hub.send({ type: 'task_cancel', task_id: 'a', generation: 1, reason: 'cancelled' });
    expect(await hub.result()).toMatchObject({ outcome: 'cancelled' });
    hub.assign('a', 'echo');
    expect(await hub.next('wake_result')).toMatchObject({ status: 'stale' });
  });

  it('checks allow_commands itself', async () => {
    const { hub } = await connected({ echo });
    hub.assign('a', 'echo', { task: { env: { LD_PRELOAD: 'x' } } });
    expect((await hub.result()).failure).toMatchObject({
      code: 'invalid_task',
      message: expect.stringContaining('allow_commands'),
    });
  });
});

describe('function runners', () => {
  it('get the task, and give output, data, usage and a log, all masked', async () => {
    const work = (task, { log }) => {
      log(`using ${hub.token}`);
      return { output: task.prompt, data: { [hub.token]: task.input }, usage: { output_tokens: 7 } };
    };
    const { hub } = await connected({ work });
    hub.assign('a', 'work', { task: { prompt: 'hi', input: [1] } });
    expect(await hub.result()).toMatchObject({
      result: { output: 'hi', data: { '[masked]': [1] } },
      usage: { output_tokens: 7, cost_usd: null },
      last_seq: 1,
    });
    expect(await hub.next('task_log')).toMatchObject({ seq: 1, text: 'using [masked]\n' });
  });

  it.each([
    [
      'throws',
      () => Promise.reject(new Error('boom')),
      { failure: { code: 'exit_code', message: 'The function threw: boom' } },
    ],
    ['ignores its signal', () => new Promise(() => {}), { failure: { code: 'timeout' } }],
    [
      'returns once stopped',
      untilStopped,
      { failure: { code: 'timeout' }, result: { output: 'so far' }, usage: { cost_usd: 0.5 } },
    ],
    [
      'returns no JSON',
      () => ({ output: 'x', data: 1n }),
      { outcome: 'completed', result: { warnings: [{ code: 'invalid_result' }] } },
    ],
    [
      'is silent under a policy',
      { run: untilStopped, policy: { silence_timeout: '20ms' } },
      { failure: { code: 'no_output' } },
    ],
  ])('one that %s', async (_, work, expected) => {
    const { hub } = await connected({ work }, { kill_grace: '50ms' });
    hub.assign('a', 'work', { timeout_ms: 200 });
    expect(await hub.result()).toMatchObject(expected);
  });
});

describe('the link', () => {
  it('reports large unacknowledged results in pieces, and forgets them once accepted', async () => {
    const { hub } = await connected({ big: () => '\0'.repeat(1_000_000) });
    await hub.next('state_report');
    for (const id of ['a', 'b']) hub.assign(id, 'big');
    await until(() => hub.received.filter(({ type }) => type === 'task_result').length === 2);
    hub.socket.terminate();
    expect(
      [await hub.next('state_report'), await hub.next('state_report')].map(({ attempts, more }) => [
        attempts[0].state,
        more,
      ]),
    ).toEqual([
      ['finished', true],
      ['finished', undefined],
    ]);
    hub.socket.close();
    expect((await hub.next('state_report')).attempts).toEqual([]);
  });

  it('stops an attempt on abort, and still reports its cost', async () => {
    const { hub } = await connected({ untilStopped });
    hub.assign('a', 'untilStopped');
    await hub.next('wake_result');
    hub.decide = () => 'abort';
    hub.socket.terminate();
    expect(await hub.result()).toMatchObject({ outcome: 'cancelled', usage: { cost_usd: 0.5 } });
  });

  it('passes over a dead address, keeps a proxy path, and leaves a silent hub for the next', async () => {
    const [silent, live] = [await StandInHub.start(), await StandInHub.start()];
    silent.heartbeatMs = 50;
    await silent.open({ hub: [`http://127.0.0.1:${await freePort()}`, silent.url, `${live.url}/muster`] });
    expect((await live.next('hello')).instance_id).toBe((await silent.next('hello')).instance_id);
    expect(live.dialled).toEqual(['/muster/ws']);
  });

  it('reads token_file again, and outlasts a refusal once it has been connected', async () => {
    const hub = await StandInHub.start();
    const folder = tempDir();
    await hub.connect({ token_file: tempFile('token', `${hub.token}\r\n`, folder) });
    await hub.next('hello');
    hub.token = 'rotated-token';
    hub.socket.terminate();
    await until(() => hub.dialled.length >= 3);
    tempFile('token', hub.token, folder);
    expect(await hub.next('hello')).toMatchObject({ name: 'tested' });
  });

  it('stops a starting sidecar whose token or protocol is refused', async () => {
    const hub = await StandInHub.start();
    await expect(hub.connect({ token: 'wrong' })).rejects.toThrow(/token is not valid.*muster token create/);
    hub.greet = () => hub.send({ type: 'error', code: 'unsupported_protocol', message: 'this hub speaks protocol 2' });
    await expect(hub.connect()).rejects.toThrow(/speaks protocol 2\. Upgrade/);
  });

  it('keeps trying while its name is in use, and ignores unknown messages', async () => {
    const hub = await StandInHub.start();
    const welcome = hub.greet;
    hub.greet = () => {
      hub.send({ type: 'error', code: 'name_in_use', message: 'taken' });
      hub.greet = welcome;
    };
    await hub.connect({ runners: { echo } });
    hub.send({ type: 'from_the_future' });
    hub.assign('a', 'echo', { task: { prompt: 'hi' }, novelty: 1 });
    expect([(await hub.result()).result.output, hub.dialled.length]).toEqual(['hi', 2]);
  });

  it('refuses a second sidecar on one data folder', async () => {
    const data_dir = tempDir();
    const { hub } = await connected({}, { data_dir });
    await expect(hub.open({ data_dir })).rejects.toThrow(/another sidecar is using/);
  });
});

it('hands back an assignment while it drains, and the running attempt after drain_timeout', async () => {
  const { hub, sidecar } = await connected({ untilStopped, echo }, { drain_timeout: '1s' });
  hub.assign('running', 'untilStopped');
  await hub.next('wake_result');
  const drained = sidecar.drain();
  expect(await hub.next('agent_update')).toMatchObject({ draining: true });
  hub.assign('late', 'echo');
  expect([await hub.result(), await hub.result()]).toMatchObject([
    { task_id: 'late', outcome: 'released' },
    { task_id: 'running', outcome: 'released', usage: { cost_usd: 0.5 } },
  ]);
  await drained;
});

it('uploads artifacts before the result, and tries again while the hub is unwell', async () => {
  const uploads = [];
  const hub = await StandInHub.start(async (request, response) => {
    const { url, headers } = request;
    const results = hub.received.filter(({ type }) => type === 'task_result').length;
    uploads.push([url, headers['muster-agent'], String(Buffer.concat(await request.toArray())), results]);
    response.writeHead(uploads.length < 3 ? 503 : 201).end();
  });
  const cwd = tempDir();
  tempFile('out/a b.txt', 'content', cwd);
  await hub.connect({ runners: { work: { run: echo, cwd, allow_artifacts: true } } });
  hub.assign('a', 'work', { task: { artifacts: ['out/*'] } });
  expect((await hub.result()).result.warnings ?? []).toEqual([]);
  expect(uploads).toEqual(Array(3).fill(['/api/attempts/a/1/artifacts/out%2Fa%20b.txt', 'tested', 'content', 0]));
});
