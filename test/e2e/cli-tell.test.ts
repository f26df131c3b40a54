/** @module-tag slow */
import { expect, it } from 'vitest';
import { until } from '../support/index.js';
import { commandFor, startWithAsker } from './cli-questions-rig.js';

it('run prints the question as text, and goes on once tell has answered it', async () => {
  const { hub } = await startWithAsker();
  const run = hub.startCli(['run', '--runner', 'asker', '--wait-for-answer', '3d', 'Add a route']);
  await until(() => run.stderr.includes('To answer'));
  const [{ id }] = await hub.client.tasks().all();
  expect(run.stderr).toContain('waits for an answer:\n    Which route?\\u000dThe old\n    or the new one?\n');
  expect(run.stderr).toContain(commandFor(id));

  const told = await hub.cli(['tell', 'last', 'The new one']);
  expect(told.stdout).toMatch(/^answered question 1 of \w{8}: Which .* or the new one\?\n$/);
  expect(told.stdout + run.stderr).not.toContain('\x1b');
  expect(await run.exited).toMatchObject({ code: 0 });
  expect(run.stdout).toBe('told: The new one\n');
});
