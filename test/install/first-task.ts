import { expect } from 'vitest';
import { createClient } from '../../shared/client/index.js';
import { until } from '../support/until.js';
import type { Account } from './account.js';

/** Starts a hub and a sidecar with `command`, and pastes the first task that it prints, as a new user does. */
export async function expectFirstTaskToComplete(account: Account, command: string) {
  const dev = account.start(command, { MUSTER_PORT: '0' });
  const firstTask = () => /^ +(.* -- echo hello)$/m.exec(dev.stdout)?.[1];
  await until(() => firstTask() || !dev.running, 120_000);
  const pasted = firstTask();
  if (!pasted) throw new Error(`${command} ended with ${JSON.stringify(await dev.exited)}\n${dev.stdout}${dev.stderr}`);

  expect(await account.run(pasted)).toBe('hello\n');
  const [, hub, token] = /(http\S+)\/dashboard#token=(\S+)/.exec(dev.stdout) ?? [];
  const [newest] = await createClient({ hub, token }).tasks().all(1);
  expect(newest.status).toBe('completed');
  expect((await fetch(`${hub}/dashboard`)).status).toBe(200);
  await dev.destroy();
  // The next install in this home starts with no store, so that it cannot find this task.
  await account.run('rm -r .local/share/muster');
}
