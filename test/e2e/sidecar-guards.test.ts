/** @module-tag slow */
import { existsSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { startHub, startSidecar, type TestHub, tempDir, tempFile, until, untilGone } from '../support/index.js';
import { createRepository } from './fixtures/repository.js';
import { StandInHub } from './sidecar-stand-in.js';

let hub: TestHub;
beforeAll(async () => {
  hub = await startHub();
});

const on = ({ name }) => ({ requires: [`agent:${name}`], max_retries: 0 });

it("gives no artifacts from the machine's own folders, unless the sidecar allows it", async () => {
  const cwd = tempDir();
  tempFile('report', 'text', cwd);
  const command = 'touch ran';
  const runners = {
    review: { command },
    shared: { command, cwd },
    open: { command: 'true', cwd, allow_artifacts: true },
  };
  const sidecar = await startSidecar(hub, { allow_commands: false, runners });
  const ask = async (runner) => {
    const task = await hub.run({ runner, artifacts: ['*'], ...on(sidecar) });
    return { ...task, names: (await hub.client.artifacts(task.id).all()).map(({ name }) => name) };
  };
  for (const runner of ['review', 'shared']) {
    const failure = { code: 'invalid_task', message: expect.stringContaining(`runners.${runner}.allow_artifacts`) };
    expect(await ask(runner)).toMatchObject({ status: 'failed', failure, names: [] });
  }
  expect(existsSync(join(sidecar.home, 'ran'))).toBe(false);
  expect(await ask('open')).toMatchObject({ status: 'completed', names: ['report'] });
});

describe('exit 126 and 127', () => {
  it('run a command that started once, however many sidecars there are', async () => {
    const tags = ['pair'];
    await Promise.all([startSidecar(hub, { tags }), startSidecar(hub, { tags })]);
    const cwd = tempDir();
    const task = await hub.run({ command: 'echo ran >> f; no-such-tool', cwd, requires: tags, max_retries: 0 });
    expect(task).toMatchObject({ status: 'dead_letter', failure: { code: 'exit_code' } });
    expect(readFileSync(join(cwd, 'f'), 'utf8')).toBe('ran\n');
    const unstarted = await hub.run({ command: 'no-such-tool', requires: tags, max_retries: 0 });
    expect(unstarted).toMatchObject({ status: 'failed', assignment_generation: 2, failure: { code: 'wake_failed' } });
  });

  it('count as "could not start" only when nothing ran', async () => {
    const cwd = tempDir();
    tempFile('inner', '#!/bin/sh\nno-such-tool\n', cwd);
    tempFile('once', '#!/bin/sh\nrm "$0"; exit 127\n', cwd);
    const stand = await StandInHub.start();
    await stand.connect({ allow_commands: true });
    const started = [
      ...['./once', 'A=1&&echo ran&&exit 127', "no-such-tool # it's\ntrue; no-such-tool 'x'"],
      ...['exit 127', 'exit 126', './inner', 'true && no-such-tool', 'no-such-tool; exit 127', 'true | no-such-tool'],
      ...[
        'no-such-tool $(true)',
        'no-such-tool "`true`"',
        'true\nno-such-tool',
        'true & no-such-tool',
        '$NONE ./inner',
      ],
      ...[
        `PATH=${cwd} inner`,
        'no-such-tool || ./inner',
        '>f ./inner',
        '2>f ./inner',
        '\\./inner',
        '! true && x || ./inner',
      ],
      ...[['./inner'], ['sh', '-c', 'exit 126']],
    ];
    const unstarted = [
      'no-such-tool',
      'A=1 no-such-tool "a; b" 2>&1 && true\n',
      '~/no-such-tool',
      cwd,
      ['no-such-tool'],
    ];
    const codes = [];
    for (const command of [...started, ...unstarted]) {
      stand.assign(`t${codes.length}`, 'shell', { task: { command, cwd } });
      codes.push([command, (await stand.result()).failure.code]);
    }
    expect(codes).toEqual([
      ...started.map((command) => [command, 'exit_code']),
      ...unstarted.map((command) => [command, 'wake_failed']),
    ]);
  });
});

describe("a sidecar's data folder", () => {
  it('is made and claimed again when it, or a part of it, is taken away', { tags: ['slow'] }, async () => {
    const sidecar = await startSidecar(hub);
    const { dataDir } = sidecar;
    const workspace = { repo: createRepository({ a: 'a' }).path };
    const remove = (path) => rmSync(path, { recursive: true });
    for (const harm of [
      () => remove(dataDir),
      () => renameSync(dataDir, `${dataDir}.old`),
      () => ['attempts', 'processes', 'mirrors'].forEach((name) => void remove(join(dataDir, name))),
      () => remove(join(dataDir, 'journal.jsonl')),
    ]) {
      harm();
      const task = await hub.run({ command: 'echo b > /dev/stderr', workspace, ...on(sidecar) });
      expect(task).toMatchObject({ status: 'completed', retry_count: 0 });
      expect(readFileSync(join(dataDir, 'journal.jsonl'), 'utf8')).toContain(task.id);
    }
    const second = await startSidecar(hub, { data_dir: dataDir }, { connect: false });
    await second.exited;
    expect(second.process.stderr).toContain('another sidecar is using');
  });

  it('is left to another sidecar that has claimed it meanwhile, and the first takes no work', async () => {
    const first = await startSidecar(hub);
    first.signal('SIGSTOP');
    rmSync(first.dataDir, { recursive: true });
    await startSidecar(hub, { data_dir: first.dataDir });
    first.signal('SIGCONT');
    const { id } = await hub.client.submit({ command: 'true', ...on(first) });
    await until(async () => (await hub.client.task(id)).waiting?.message.includes('cannot write the journal'));
    await first.stop();
    expect(readdirSync(first.dataDir)).toContain('lock.sock');
  });

  it('makes the sidecar take no work while a part of it cannot be used', async () => {
    const sidecar = await startSidecar(hub);
    const attempts = join(sidecar.dataDir, 'attempts');
    rmSync(attempts, { recursive: true });
    tempFile('attempts', '', sidecar.dataDir);
    const { id } = await hub.client.submit({ command: 'true', ...on(sidecar) });
    await until(async () => (await hub.client.task(id)).waiting?.message.includes(attempts));
    rmSync(attempts);
    expect(await hub.client.wait(id)).toMatchObject({ status: 'completed', retry_count: 0 });
  });

  it('gets back a result that still waits for the hub', { tags: ['slow'] }, async () => {
    const own = await startHub();
    const sidecar = await startSidecar(own);
    const { id } = await own.client.submit({ command: 'until test -e go; do sleep 0.05; done' });
    await own.untilStatus(id, 'running');
    await own.kill();
    tempFile('go', '', sidecar.home);
    await until(() => readFileSync(join(sidecar.dataDir, 'journal.jsonl'), 'utf8').includes('completed'));
    rmSync(sidecar.dataDir, { recursive: true });
    sidecar.signal('SIGTERM');
    await sidecar.untilLog('draining');
    await sidecar.stop();
    await own.start();
    await sidecar.start();
    expect(await own.untilStatus(id, 'completed')).toMatchObject({ assignment_generation: 1 });
  });
});

describe('a sidecar with no name', { tags: ['slow'] }, () => {
  it.each([
    ['given', 'office.local'],
    ['default', 'office.local'],
    ['default', 'No name'],
  ])('stays itself with a %s data folder, when the host becomes %j', async (folder, renamed) => {
    const own = await startHub();
    const preload = tempFile(
      'host.cjs',
      `require('node:os').hostname = () => require('node:fs').readFileSync(process.env.HOME + '/host', 'utf8');
       require('node:module').syncBuiltinESMExports();`,
    );
    const HOME = tempDir();
    tempFile('host', 'cafe.local', HOME);
    const settings = { name: undefined, ...(folder === 'default' && { data_dir: undefined }) };
    const sidecar = await startSidecar(own, settings, { env: { HOME, NODE_OPTIONS: `--require ${preload}` } });
    const { id } = await own.client.submit({ command: 'until test -e go; do sleep 0.05; done; echo ran >> runs' });
    await own.untilStatus(id, 'running');
    await own.kill();
    tempFile('go', '', HOME);
    await sidecar.untilLog('attempt ended');
    await sidecar.stop();
    tempFile('host', renamed, HOME);
    // A folder from a time when the host had that name.
    tempFile('.local/share/muster/sidecars/office.local/journal.jsonl', '', HOME);
    await own.start();
    await sidecar.start();
    expect(await own.untilStatus(id, 'completed')).toMatchObject({ agent: 'cafe.local', assignment_generation: 1 });
    expect((await own.client.agents().all()).map(({ name }) => name)).toEqual(['cafe.local']);
  });
});

it.skipIf(process.platform !== 'linux')('reaps a young process that shows no mark, as on macOS none may', async () => {
  const sidecar = await startSidecar(hub, { kill_grace: '300ms' });
  const { id } = await hub.client.submit({
    command: 'exec env -i /bin/sh -c "echo $$; exec sleep 300" 9<&-',
    ...on(sidecar),
  });
  const pid = await until(async () => Number(await hub.client.logText(id)));
  await sidecar.kill();
  await untilGone(pid, 10_000);
});
