import { beforeAll, expect, it } from 'vitest';
import { createClient, HubError } from '../../shared/client/index.js';
import {
  startHub,
  startPeer,
  startProxy,
  startSidecar,
  type TestHub,
  tempDir,
  tempFile,
  until,
} from '../support/index.js';

let hub: TestHub;
beforeAll(async () => {
  hub = await startHub();
  await startSidecar(hub);
});

it('settles each of many concurrent submits on its own, and pages through them in order', async () => {
  const tasks = Array.from({ length: 450 }, (_, n) => ({
    runner: 'nobody',
    name: `${n}`,
    priority: n === 7 ? 101 : 0,
  }));
  const settled = await Promise.allSettled(tasks.map((task) => hub.client.submit(task)));
  const refused = settled.filter((each) => each.status === 'rejected').map(({ reason }) => reason);
  expect(refused).toEqual([expect.any(HubError)]);
  expect(refused[0]).toMatchObject({
    status: 400,
    code: 'invalid_request',
    problem: { errors: [{ path: 'priority' }] },
  });
  const names = [];
  for await (const task of hub.client.tasks({ status: 'queued' })) names.unshift(task.spec.name);
  expect(names).toEqual(tasks.map(({ name }) => name).filter((name) => name !== '7'));
  await expect(hub.client.submit({ input: 'x'.repeat(5 << 20) })).rejects.toMatchObject({ code: 'too_large' });
});

it('reaches the routes that no command uses', async () => {
  const { client } = hub;
  const { id } = await hub.run({ command: 'echo no; exit 1', max_retries: 0 });
  expect(await client.logText(id)).toContain('no\n');
  expect((await client.taskEvents(id).all()).at(-1)?.type).toBe('dead_letter');
  expect(await client.deadLetters().all()).toMatchObject([{ failure_code: 'exit_code', count: 1 }]);
  expect(await client.runtimeEvents({ task_id: id }).all()).toMatchObject([{ status_code: 500 }]);
  await client.reportFriction({ stage: 'review', block_type: 'waiting', task_id: id });
  expect(await client.frictionEvents({ task_id: id }).all()).toHaveLength(2);
  await until(async () => (await client.issues().all()).some(({ condition }) => condition === 'dead_letter'));
  expect(await client.budget()).toMatchObject({ limit_usd: null });
  expect(await client.metrics()).toContain('# TYPE');
  expect(await createClient({ hub: hub.url }).health()).toMatchObject({ status: 'ok' });
});

it('misses no event while its link is cut, even before the first one', async () => {
  const proxy = await startProxy(hub);
  let isConnected = false;
  const events = createClient({ hub: proxy.url, token: hub.token }).events({ onConnect: () => (isConnected = true) });
  const first = events.next();
  await until(() => isConnected);
  proxy.cut();
  const { id } = await hub.client.submit({ runner: 'absent' });
  proxy.restore();
  let event = (await first).value;
  while (event && event.task_id !== id) event = (await events.next()).value;
  expect(event).toMatchObject({ type: 'submitted', task_id: id });
  await events.return();
});

it('carries a run through a restart of the hub, with no gap or repeat in its log', { tags: ['slow'] }, async () => {
  const cwd = tempDir();
  const run = hub.startCli([
    'run',
    '--cwd',
    cwd,
    '--',
    'echo one; until [ -e go ]; do sleep 0.05; done; echo two; exit 4',
  ]);
  await until(() => run.stdout);
  await hub.kill();
  tempFile('go', '', cwd);
  await until(() => run.stderr.includes('trying again'));
  await hub.start();
  expect((await run.exited).code).toBe(4);
  expect(run.stdout).toBe('one\ntwo\n');
});

it('prints the answer of a run that logged nothing', async () => {
  const peer = await startPeer(hub, { runners: [{ name: 'quiet' }], allow_commands: false });
  const run = hub.startCli(['run', '--runner', 'quiet', 'What is the answer?']);
  await peer.finish(await peer.accept(), { result: { output: '42' } });
  expect((await run.exited).code).toBe(0);
  expect(run.stdout).toBe('42\n');
});
