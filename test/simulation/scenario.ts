// What a seed decides: the fleet, the work, and what goes wrong when. An index wraps around whatever it picks from.
import fc from 'fast-check';

export const KEY_LIMITS = { deploy: 1, staging: 2 };

/** Short waits, so that a few minutes on the fake clock reach every timer. */
export const TIMES = {
  answerMs: 9_000,
  wakeMs: 4_000,
  heartbeatMs: 5_000,
  stuckMs: 6_000,
  circuitMs: 8_000,
  deadlineMs: 20_000,
};

type Drawn<A> = A extends fc.Arbitrary<infer Value> ? Value : never;

const record = <T>(fields: { [K in keyof T]: fc.Arbitrary<T[K]> }): fc.Arbitrary<T> =>
  fc.record(fields, { noNullPrototype: true }) as fc.Arbitrary<T>;
const oneOf = <const T>(...values: T[]): fc.Arbitrary<T> => fc.constantFrom(...values);
const sometimes = <T>(value: fc.Arbitrary<T>, oneIn: number): fc.Arbitrary<T | undefined> =>
  fc.oneof({ arbitrary: fc.constant(undefined), weight: oneIn - 1 }, { arbitrary: value, weight: 1 });
const list = <T>(item: fc.Arbitrary<T>, minLength: number, maxLength: number): fc.Arbitrary<T[]> =>
  fc.array(item, { minLength, maxLength, size: 'max' });

const index = fc.nat(59);
/** Races need gaps of milliseconds, and timers need gaps of seconds. */
const gapMs = fc.oneof(fc.nat(12), fc.nat(400), fc.nat(8_000));
const forMs = fc.oneof(
  { arbitrary: fc.oneof(fc.nat(3_000), fc.nat(15_000), fc.nat(35_000)), weight: 39 },
  { arbitrary: fc.constant(120_000), weight: 1 },
);

/** How one attempt goes, on a runner that works. */
const conduct = record({
  ending: fc.oneof(
    oneOf('completed'),
    oneOf('exit_1', 'exit_75', 'provider_error', 'partial_pass', 'invalid_output', 'stalled', 'hang'),
  ),
  runMs: fc.oneof(fc.nat(20), fc.nat(5_000), fc.nat(TIMES.deadlineMs)),
  stopMs: oneOf(0, 50, 2_500, 60_000),
  deliverMs: sometimes(fc.nat(8_000), 4),
  /** Its work is more than one patch. */
  commits: sometimes(oneOf(true), 3),
  hasSecondIteration: sometimes(oneOf(true), 4),
  /** It ends with a question instead, if its task may ask. */
  asks: sometimes(oneOf(true), 2),
});
export type Conduct = Drawn<typeof conduct>;

const task = record({
  route: oneOf('claude', 'fallback', 'equals', 'shell', 'pinned'),
  maxRetries: oneOf(3, 1, 0),
  onlyExit75: sometimes(oneOf(true), 5),
  priority: oneOf(0, 0, 5),
  delayMs: sometimes(fc.nat(10_000), 8),
  key: sometimes(oneOf('deploy', 'staging'), 3),
  /** Counted back through the tasks before it. */
  needs: sometimes(list(fc.nat(3), 1, 2), 4),
  hasWorkspace: oneOf(true, true, false),
  follows: sometimes(fc.nat(2), 4),
  /** Counted back through those that have a workspace. */
  startsFrom: sometimes(list(fc.nat(3), 1, 3), 6),
  hasOwnRef: sometimes(oneOf(true), 6),
  mayAsk: sometimes(oneOf(true), 4),
  replaysAfresh: sometimes(oneOf(true), 4),
  /** By generation; they repeat. */
  conducts: list(conduct, 1, 3),
});
export type TaskPlan = Drawn<typeof task>;

const machine = record({
  slots: fc.integer({ min: 1, max: 3 }),
  claudeSlots: sometimes(oneOf(1, 2), 2),
  codexHasCircuit: oneOf(true, true, false),
  /** Its sidecar makes no checkpoints, until a task waits for an upgrade. */
  isOld: sometimes(oneOf(true), 3),
});
export type MachinePlan = Drawn<typeof machine>;

const step = <const Kind extends string, T>(
  weight: number,
  kind: Kind,
  fields: { [K in keyof T]: fc.Arbitrary<T[K]> },
): { weight: number; arbitrary: fc.Arbitrary<{ kind: Kind; afterMs: number } & T> } => ({
  weight,
  arbitrary: record({ kind: oneOf(kind), afterMs: gapMs, ...fields }) as fc.Arbitrary<
    { kind: Kind; afterMs: number } & T
  >,
});

const anyStep = fc.oneof(
  step(12, 'submit', { task }),
  step(3, 'batch', {
    tasks: list(task, 2, 5),
    maxConcurrent: sometimes(oneOf(1, 2), 2),
    timeoutMs: sometimes(oneOf(5_000, 30_000), 4),
  }),
  step(3, 'cancel', { task: fc.nat(5), followUp: sometimes(task, 2) }),
  step(8, 'tell', {
    task: index,
    laterMs: fc.oneof(fc.constant(0), fc.nat(30_000)),
    namesQuestion: oneOf(true, false),
  }),
  step(3, 'replay', { task: index }),
  step(2, 'review', { task: index, verdict: oneOf('accepted', 'rejected') }),
  step(1, 'control batch', { batch: index, action: oneOf('retry', 'cancel') }),
  step(1, 'hold back', { machine: index, what: oneOf('agent', 'queue'), forMs }),
  step(1, 'control agent', { machine: index, action: oneOf('reset-circuits', 'remove') }),
  step(3, 'break runner', {
    machine: index,
    runner: oneOf('claude', 'claude', 'codex'),
    fault: oneOf('provider_error', 'auth_failed', 'usage_limit', 'usage_limit_with_reset'),
    forMs,
  }),
  step(4, 'cut', { machine: index, told: oneOf('both', 'hub', 'sidecar', 'neither') }),
  step(6, 'weather', { machine: index, weather: oneOf('partition', 'partition', 'slow', 'echo', 'lossy'), forMs }),
  step(5, 'sidecar', { machine: index, fault: oneOf('crash', 'freeze', 'power loss', 'wipe', 'drain', 'stop'), forMs }),
  step(1, 'fill disk', { machine: index, forMs }),
  step(3, 'hub', { hub: index, fault: oneOf('crash', 'freeze', 'stop', 'lose store'), forMs }),
  step(3, 'trip write', { hub: index, when: oneOf('before', 'after'), how: oneOf('error', 'crash'), forMs }),
);
export type Step = Drawn<typeof anyStep>;

export const scenarios = record({
  /** One hub owns its database, as on SQLite. More share it, as on PostgreSQL. */
  hubs: oneOf(1, 1, 2, 3),
  machines: list(machine, 1, 3),
  steps: list(anyStep, 0, 40),
  /** Seeds the small chances: latency, jitter, ids. */
  noise: fc.noShrink(fc.integer()),
});
export type Scenario = Drawn<typeof scenarios>;
