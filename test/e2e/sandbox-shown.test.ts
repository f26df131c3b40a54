/** @module-tag slow */
import { expect, it } from 'vitest';
import { describeSandbox, MUSTER, startHub, startPeer, startProcess, until } from '../support/index.js';

it('shows which runners have a sandbox, and keeps on each attempt what its runner had', async () => {
  const hub = await startHub();
  const offers = (sandbox: boolean) => [{ name: 'boxed', sandbox }, { name: 'bare' }];
  const peer = await startPeer(hub, { name: 'mixed', runners: offers(true), allow_commands: false });
  const sandboxes = async () => (await hub.client.agent('mixed')).runners.map(({ sandbox }) => sandbox);
  expect(await sandboxes()).toEqual([true, false]);
  expect((await hub.cli(['agents'])).stdout).toMatch(/boxed, bare +only boxed/);
  expect((await hub.cli(['agents', 'mixed'])).stdout).toMatch(/boxed +ready .* yes\n +bare +ready .* no\n/);

  const { id } = await hub.client.submit({ runner: 'boxed', max_retries: 0 });
  const first = await peer.accept();
  peer.send({ type: 'agent_update', runners: offers(false) });
  await until(async () => !(await sandboxes())[0]);
  expect(await hub.client.attempts(id).all()).toMatchObject([{ outcome: null, sandbox: true }]);
  await peer.finish(first, { outcome: 'failed', failure: { code: 'command_failed', message: 'No' } });
  await hub.client.retry(id);
  await peer.accept();
  expect(await hub.client.attempts(id).all()).toMatchObject([{ sandbox: true }, { sandbox: false }]);
  expect((await hub.cli(['show', id])).stdout).toMatch(/1 +mixed +boxed .* yes\n +2 +mixed +boxed .* no\n/);

  const waitingOf = async (...requires: string[]) =>
    (await hub.client.submit({ runner: 'boxed', requires })).waiting.message;
  expect(await waitingOf('sandbox:on')).toMatch(/^It requires a sandbox .* Start mixed with --sandbox/);
  expect(await waitingOf('sandbox:on', 'gpu')).toContain('has the tag');
});

describeSandbox('the line that comes with a token', () => {
  it('starts a sidecar with a sandbox', async () => {
    const hub = await startHub();
    const { stderr } = await hub.cli(['token', 'create', 'laptop', '--agent', 'laptop']);
    expect(stderr).toContain('leave --sandbox off on macOS');
    const line = /^ +(MUSTER_TOKEN=.*)$/m.exec(stderr)?.[1];
    startProcess(['sh', '-c', `muster() { exec env MUSTER_TOKEN="$MUSTER_TOKEN" ${MUSTER.join(' ')} "$@"; }; ${line}`]);
    const task = await hub.run({ command: 'echo $HOME', requires: ['sandbox:on'] });
    expect(task.result.output).toBe('/sandbox/home\n');
    expect(await hub.client.attempts(task.id).all()).toMatchObject([{ sandbox: true }]);
  });
});
