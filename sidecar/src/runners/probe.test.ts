import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { systemClock } from '../../../shared/src/clock.js';
import { createLogger } from '../../../shared/src/node/logger.js';
import { isGone, onCleanup, tempDir, until } from '../../../test/support/index.js';
import { Secrets } from '../output/secrets.js';
import { Supervisor } from '../process/supervisor.js';
import { checkSidecarOptions } from '../settings/load.js';
import { Availability } from './availability.js';
import { configureRunner } from './configure.js';

const HANGS = "trap '' TERM; sleep 300 & echo $$ $! > pids; wait";

/** Its clock records the timers, for the test to fire. */
async function probing(probe) {
  const folder = tempDir();
  const logger = createLogger('test', 'silent', false);
  const processes = new Supervisor(folder, 100, logger);
  onCleanup(() => processes.close());
  const timers = new Map();
  const after = (ms, fire) => {
    timers.set(ms, fire);
    return { cancel: () => timers.delete(ms) };
  };
  const secrets = new Secrets([{ KEY: 'hunter22' }]);
  const host = { processes, logger, secrets, clock: { ...systemClock, after }, startFolder: folder };
  const [settings] = checkSidecarOptions({ runners: { agent: { command: 'true', probe } } }).runners;
  const availability = new Availability([await configureRunner(settings, [], host)], host, () => {});
  const pids = () =>
    until(() =>
      /(\d+) (\d+)\n/
        .exec(readFileSync(join(folder, 'pids'), 'utf8'))
        ?.slice(1)
        .map(Number),
    );
  return { availability, started: availability.start(), timers, folder, pids };
}

it('stops a hanging probe and its child after a minute', async () => {
  const { availability, started, timers, pids } = await probing(HANGS);
  const running = await pids();
  timers.get(60_000)();
  await started;
  expect(running.map(isGone)).toEqual([true, true]);
  expect(availability.offers()).toMatchObject([{ available: false, reason: 'its probe did not finish within 1m' }]);
});

it('stops a hanging probe and its child on a cancel, and leaves no timer', async () => {
  const { availability, started, timers, pids } = await probing(HANGS);
  const running = await pids();
  availability.stop();
  await started;
  expect(running.map(isGone)).toEqual([true, true]);
  expect(timers.size).toBe(0);
});

it('probes every minute until the probe passes', async () => {
  const { availability, started, timers, folder } = await probing(
    'test -e mended || { echo bad key hunter22 >&2; exit 2; }',
  );
  await started;
  expect(availability.offers()).toMatchObject([
    { available: false, reason: 'its probe exited with code 2: bad key [masked]' },
  ]);
  writeFileSync(join(folder, 'mended'), '');
  timers.get(60_000)();
  await until(() => availability.offers()[0].available);
  expect(timers.size).toBe(0);
});
