/** @module-tag slow */
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { applyPatch, createRepository } from '../e2e/fixtures/repository.js';
import {
  describeRelease,
  startHub,
  startReleasedHub,
  startReleasedSidecar,
  startSidecar,
  type TestHub,
  tempDir,
  tempFile,
  until,
} from '../support/index.js';

/** The runner takes prompts, so it carries on where an agent would. Its task's `SCRIPT` says what it does. */
const SETTINGS = { runners: { editor: { command: 'eval "$SCRIPT"; echo done' } } };
const NOTE = 'echo "$MUSTER_GENERATION" >> work.txt';
const COMMIT = 'git -c user.name=Test -c user.email=test@localhost commit --quiet --all --message Work';
const inFirstAttempt = (script: string) => `if test $MUSTER_GENERATION = 1; then ${script}; fi`;

function openRepository() {
  const repo = createRepository({ 'work.txt': '' });
  const fields = { runner: 'editor', prompt: 'Edit.', workspace: { repo: repo.path }, retry_backoff: '0s' };
  return {
    task: (SCRIPT: string, more = {}) => ({ ...fields, env: { SCRIPT }, ...more }),
    workOf: async (hub: TestHub, id: string) => (await applyPatch(hub, id, repo)).read('work.txt'),
  };
}

const PAIRS = [
  { title: 'work on this hub with a released sidecar', hubOf: startHub, sidecarOf: startReleasedSidecar },
  { title: 'work on a released hub with this sidecar', hubOf: startReleasedHub, sidecarOf: startSidecar },
];

for (const { title, hubOf, sidecarOf } of PAIRS) {
  describeRelease(title, () => {
    it('is one patch, which goes on after a release, and not after a stall or a partial pass', async () => {
      const { task, workOf } = openRepository();
      const hub = await hubOf();
      const sidecar = await sidecarOf(hub, { ...SETTINGS, slots: 3, drain_timeout: '1ms' });
      const submit = async (input) => (await hub.client.submit(input)).id;
      const hanging = `${NOTE}; ${COMMIT}; echo begun; ${inFirstAttempt('sleep 300')}`;
      const released = await submit(task(hanging));
      const stalled = await submit(task(hanging, { policy: { silence_timeout: '1s' } }));
      const partial = await submit(task(NOTE, { verify: ['test $MUSTER_GENERATION != 1'], max_iterations: 1 }));
      await hub.untilStatus(partial, 'partial_pass');
      await hub.client.retry(partial);
      for (const id of [stalled, partial]) {
        const { assignment_generation } = await hub.untilStatus(id, 'completed');
        expect(await workOf(hub, id)).toBe(`${assignment_generation}\n`);
      }

      await until(async () => (await hub.client.logText(released)).includes('begun'));
      await sidecar.stop();
      await sidecar.start();
      await hub.untilStatus(released, 'completed');
      expect(await workOf(hub, released)).toBe('1\n2\n');
      expect((await hub.client.attempts(released).all()).filter(({ checkpoint }) => checkpoint)).toEqual([]);
    });
  });
}

describeRelease('work in a mixed fleet', () => {
  it('passes both ways while it is one patch, and else waits for a new sidecar', async () => {
    const { task, workOf } = openRepository();
    const hub = await startHub();
    await Promise.all([
      startReleasedSidecar(hub, { ...SETTINGS, name: 'old' }),
      startSidecar(hub, { ...SETTINGS, name: 'new' }),
    ]);
    const on = (agent: string, links: object, then = 'true') =>
      task(`echo ${agent} >> work.txt; ${then}`, { requires: [`agent:${agent}`], ...links });
    const plain = await hub.run(on('new', {}));
    const onOld = await hub.run(on('old', { follow_up_of: plain.id }));
    const rich = await hub.run(on('new', { starts_from: [onOld.id] }, COMMIT));
    expect(await workOf(hub, rich.id)).toBe('new\nold\nnew\n');

    for (const links of [{ follow_up_of: rich.id }, { starts_from: [plain.id] }]) {
      const { waiting } = await hub.client.submit(on('old', links));
      expect(waiting).toEqual({ reason: 'no_agent', message: expect.stringContaining('old: upgrade it') });
    }
  });

  it("goes from a lost sidecar's checkpoint to a released sidecar", async () => {
    const { task, workOf } = openRepository();
    const hub = await startHub({ stuck_after: '100ms' });
    const lost = await startSidecar(hub, { ...SETTINGS, checkpoint_interval: '100ms' });
    const { id } = await hub.client.submit(task(`${NOTE}; ${inFirstAttempt('sleep 300')}`));
    await until(async () => (await workOf(hub, id)) === '1\n');
    await lost.kill();
    await startReleasedSidecar(hub, SETTINGS);

    await hub.untilStatus(id, 'completed');
    expect(await workOf(hub, id)).toBe('1\n2\n');
  });

  it('arrives as a patch from an attempt that was assigned before its hub was upgraded', {
    tags: ['slow'],
  }, async () => {
    const { task, workOf } = openRepository();
    const released = await startReleasedHub();
    await startSidecar(released, SETTINGS);
    const folder = tempDir();
    const wait = `until test -e ${join(folder, 'go')}; do sleep 0.05; done`;
    const { id } = await released.client.submit(task(`${NOTE}; ${wait}`));
    await released.untilStatus(id, 'running');
    await released.stop();
    const hub = await startHub({ port: released.port, data_dir: released.dataDir });
    tempFile('go', '', folder);

    const followUp = await hub.run({ follow_up_of: id, env: { SCRIPT: 'echo more >> work.txt' } });
    expect(await workOf(hub, followUp.id)).toBe('1\nmore\n');
  });
});

describeRelease('a task with a guard', () => {
  it('waits for a sidecar that would not ignore it', async () => {
    const hub = await startHub();
    await startReleasedSidecar(hub, SETTINGS);
    const { id } = await hub.client.submit(openRepository().task(NOTE, { protect: ['work.txt'], max_iterations: 1 }));
    expect((await hub.client.task(id)).waiting).toMatchObject({
      reason: 'no_agent',
      message: expect.stringContaining('protect'),
    });

    await startSidecar(hub, SETTINGS);
    expect((await hub.client.wait(id)).status).toBe('partial_pass');
  });
});
