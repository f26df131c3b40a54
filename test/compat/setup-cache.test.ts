/** @module-tag slow */
import { expect, it } from 'vitest';
import { cached, lockedRepository, outcomeOf, runCached, taskIn } from '../e2e/fixtures/setup-cache.js';
import {
  describeRelease,
  startHub,
  startReleasedHub,
  startReleasedSidecar,
  startSidecar,
  tempFile,
  until,
} from '../support/index.js';

describeRelease('the setup cache', () => {
  it('waits for a sidecar that knows it', async () => {
    const hub = await startHub();
    await startReleasedSidecar(hub);
    const { id } = await hub.client.submit(taskIn(lockedRepository()));
    await until(async () => (await hub.client.task(id)).waiting?.message.includes('knows setup steps with a cache'));
    await startSidecar(hub);
    expect((await outcomeOf(hub, id)).said).toMatch(/saved deps/);
  });

  it("says that a released hub is too old, which does not keep a runner's own step from it", async () => {
    const hub = await startReleasedHub();
    const repo = lockedRepository();
    const task = taskIn(repo);
    const tooOld = /setup\[0\]: this hub is too old for a setup step with "run" and "cache"; upgrade it/;
    await expect(hub.client.submit(task)).rejects.toThrow(tooOld);
    for (const content of [task, { tasks: [task, task] }]) {
      const { stderr } = await hub.cli(['submit', '--file', tempFile('task.json', JSON.stringify(content))]);
      expect(stderr).toMatch(tooOld);
    }

    await startSidecar(hub, { runners: { shell: { setup: [cached()] } } });
    const plain = { ...task, setup: [] };
    expect((await runCached(hub, plain)).output).toBe((await runCached(hub, plain)).output);
  });
});
