// Orders of events that have broken a promise, and that few seeds come to.
import { expect, it } from 'vitest';
import type { Step, TaskPlan } from './scenario.js';
import { simulate } from './simulate.js';

function submit(afterMs: number, plan: Partial<TaskPlan> = {}, runMs = 19_000, stopMs = 0) {
  const task = { route: 'claude', maxRetries: 3, priority: 0, conducts: [{ ending: 'completed', runMs, stopMs }] };
  return { kind: 'submit', afterMs, task: { ...task, ...plan } } as Step;
}

/** The first machine loses its link, both sides know it at once, and it cannot connect for `forMs`. */
function goOffline(afterMs: number, forMs: number): Step[] {
  return [
    { kind: 'cut', afterMs, machine: 0, told: 'both' },
    { kind: 'weather', afterMs: 10, machine: 0, weather: 'partition', forMs },
  ];
}

function play(slots: number[], steps: Step[]) {
  const machines = slots.map((each) => ({ slots: each, claudeSlots: undefined, codexHasCircuit: true }));
  return simulate({ hubs: 1, noise: 1, machines, steps });
}

it('admits no second trial beside one that came back from the stuck sweep', async () => {
  const { violation, reached } = await play(
    [2],
    [
      { kind: 'break runner', afterMs: 0, machine: 0, runner: 'claude', fault: 'usage_limit', forMs: 1_000 },
      submit(0),
      submit(500),
      ...goOffline(8_000, 8_000),
    ],
  );
  expect(violation).toBeUndefined();
  expect(reached).toContain('a revival');
});

it('does not revive an attempt that it has aborted, into a slot that it has filled since', async () => {
  const { violation, reached } = await play(
    [1, 1],
    [
      submit(0, { route: 'pinned', key: 'deploy' }, 19_000, 60_000),
      submit(100, { key: 'deploy' }, 3_000),
      submit(0, { route: 'pinned' }),
      ...goOffline(100, 7_000),
      ...goOffline(10_000, 0),
    ],
  );
  expect(violation).toBeUndefined();
  expect(reached).toContain('the stuck sweep');
});

it('gives its session to a swept attempt that asks before its link is back', async () => {
  const { violation, reached } = await simulate({
    hubs: 1,
    // With this one the answer to the follow-up's first request is lost, so it asks again after the partition.
    noise: 10,
    machines: [{ slots: 1, claudeSlots: undefined, codexHasCircuit: true }],
    steps: [
      submit(0, { hasWorkspace: true }, 10),
      submit(10_000, { hasWorkspace: true, follows: 0 }),
      ...goOffline(100, 7_800),
      { kind: 'weather', afterMs: 0, machine: 0, weather: 'slow', forMs: 8_800 },
    ],
  });
  expect(violation).toBeUndefined();
  expect(reached).toContain('a swept attempt gets its session');
});

it('doubts a delivery whose end a full disk kept from the journal, when the sidecar is killed', async () => {
  const { violation, story } = await play(
    [1],
    [
      submit(0, { hasWorkspace: true }, 1_000),
      // The result never reaches the hub. The partition holds up the upload until the disk is full.
      { kind: 'cut', afterMs: 500, machine: 0, told: 'neither' },
      { kind: 'weather', afterMs: 0, machine: 0, weather: 'partition', forMs: 1_000 },
      { kind: 'fill disk', afterMs: 900, machine: 0, forMs: 9_000 },
      { kind: 'sidecar', afterMs: 8_000, machine: 0, fault: 'crash', forMs: 4_000 },
    ],
  );
  expect(violation).toBeUndefined();
  expect(story.join('\n')).toMatch(/"state_report".*"partial_pass".*"delivery_incomplete"/);
});

it('tells a sidecar again to stop an attempt, when the commit that closed it lost its answer', async () => {
  const { violation, story } = await simulate({
    hubs: 2,
    noise: 1,
    machines: [{ slots: 2, claudeSlots: undefined, codexHasCircuit: true }],
    steps: [
      // The assignments arrive just after the hub has stopped waiting for their confirmation.
      { kind: 'weather', afterMs: 0, machine: 0, weather: 'partition', forMs: 4_050 },
      { kind: 'batch', afterMs: 0, tasks: [submit(0, {}, 15_000).task, submit(0, {}, 10).task] },
      { kind: 'trip write', afterMs: 300, hub: 1, when: 'after', how: 'error', forMs: 0 },
    ],
  });
  expect(violation).toBeUndefined();
  expect(story.join('\n')).toMatch(/fails after a commit.*"task_cancel".*"wake_timeout"/s);
});
