import { expect, it } from 'vitest';
import { Life, Timeline } from '../../../test/simulation/world/timeline.js';
import { Secrets } from '../output/secrets.js';
import { Attempt } from './attempt.js';

/** An attempt with a deadline of 1s, whose steps take `stopMs` to stop and then throw, as an aborted step does. */
async function stopSlowly(stopMs, interrupt = (_attempt) => {}) {
  const timeline = new Timeline();
  const clock = new Life(timeline);
  const heard = [];
  const logged = [];
  const run = (attempt) => new Promise((_, reject) => attempt.onStop(() => clock.after(stopMs, reject)));
  const attempt = new Attempt(
    'a:1',
    { task_id: 'a', generation: 1, runner: 'shell', timeout_ms: 1_000, task: {} },
    {
      clock,
      killGraceMs: 120_000,
      secrets: new Secrets([]),
      logger: { info: (details, message) => logged.push({ message, ...details }) },
      createPipeline: (own) => ({ logLevel: 'info', run: () => run(own) }),
      progress: () => heard.push(clock.monotonic()),
    },
  );
  let report: unknown;
  void attempt.perform().then((made) => (report = made));
  interrupt(attempt);
  while (!report) await timeline.step();
  return { heard, logged, endedAt: clock.monotonic() };
}

it('is never silent for the minute after which the hub would free its concurrency key', async () => {
  const { heard, endedAt } = await stopSlowly(120_000);
  const times = [1_000, ...heard, endedAt];
  expect(endedAt).toBe(121_000);
  expect(Math.max(...times.slice(1).map((time, index) => time - times[index]))).toBeLessThan(60_000);
});

it('logs why it ended, and not how its steps took that', async () => {
  const ended = { message: 'attempt ended' };
  expect((await stopSlowly(10)).logged.at(-1)).toMatchObject({ ...ended, outcome: 'failed', failure: 'timeout' });
  const cancelled = await stopSlowly(10, (attempt) => attempt.stop('cancelled'));
  expect(cancelled.logged.at(-1)).toMatchObject({ ...ended, outcome: 'cancelled', failure: undefined });
});
