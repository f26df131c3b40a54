import { expect, it } from 'vitest';
import { describeFailure, scenarioOf } from './seeds.js';
import { simulate } from './simulate.js';

const SEEDS = 200;
const TIMEOUT_MS = 240_000;

/** The checks prove something only as long as the seeds still come to these. */
const SITUATIONS = [
  'a batch times out',
  'a checkpoint is used though its attempt has closed',
  'a circuit goes from half_open to closed',
  'a circuit goes from half_open to open',
  'a removed agent',
  'a dependency completes',
  'a dependency fails',
  'a delivery resumes',
  'a fallback',
  'a follow-up',
  'a follow-up of cancelled work',
  'a free requeue after a release',
  'a free requeue after auth_failed',
  'a late checkpoint',
  'a merge',
  'a conversation goes on',
  'a message comes too late',
  'a message crosses a question',
  'a message: answer',
  'a message: no_answer',
  'a message: steer',
  'a question costs nothing',
  'every message is heard',
  'a replay',
  'a result outlives its sidecar',
  'a revival',
  'a stale result',
  'a start through a task with no work',
  'a task waits for an upgrade',
  'a usage limit costs nothing',
  'a verdict',
  'an assignment never arrives',
  'carrying on after a failure in a later iteration',
  'carrying on after agent_lost',
  'carrying on after an interruption',
  'carrying on after stalled',
  'dead_letter',
  'the stuck sweep',
  'the wake timer',
  'work is lost in a crash',
];

it(`keeps every promise through ${SEEDS} seeds of faults`, { timeout: TIMEOUT_MS, tags: ['slow'] }, async () => {
  const situations = new Set();
  for (let seed = 1; seed <= SEEDS; seed++) {
    const { violation, reached } = await simulate(scenarioOf(seed));
    if (violation !== undefined) expect.fail(describeFailure(seed, violation));
    for (const situation of reached) situations.add(situation);
  }
  expect(SITUATIONS.filter((situation) => !situations.has(situation))).toEqual([]);
});

it('replays a seed exactly', async () => {
  const stories = [];
  for (const seed of [1, 2, 3, 1, 2, 3]) stories.push((await simulate(scenarioOf(seed))).story);
  expect(stories.slice(3)).toEqual(stories.slice(0, 3));
  expect(stories[0]).not.toEqual(stories[1]);
});
