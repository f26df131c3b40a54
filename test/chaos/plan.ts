// The seed fixes the tasks and the faults. It cannot fix how the processes interleave.
import fc from 'fast-check';

export const FAULT_KINDS = [
  'kill_hub',
  'kill_sidecar',
  'freeze_hub',
  'freeze_sidecar',
  'cut_link',
  'stall_link',
  'crash_database',
  'stall_database_link',
] as const;
export type FaultKind = (typeof FAULT_KINDS)[number];

export interface ChaosOptions {
  store: 'sqlite' | 'postgres';
  seed: number;
  tasks: number;
  faults: number;
  /** Those of the database are left out on SQLite. */
  kinds: readonly FaultKind[];
  longestFaultMs: number;
  timeLimitMs: number;
}

/** `flaky` fails the first time, `doomed` always; `untidy` leaves a child behind. */
export type TaskKind = 'plain' | 'flaky' | 'doomed' | 'untidy';

export interface PlannedTask {
  kind: TaskKind;
  ms: number;
}

export interface PlannedFault {
  kind: FaultKind;
  /** Picks among the hubs or the sidecars. */
  victim: number;
  ms: number;
  /** It strikes once this many tasks have started, so it always meets work under way. */
  afterStarts: number;
  /** And this many have been sent for. */
  submitUpTo: number;
}

export const DOOMED_RETRIES = 2;

export const killsOnlyHubs = ({ kinds }: ChaosOptions) => kinds.every((kind) => kind === 'kill_hub');

function weighted<T>(...choices: [weight: number, arbitrary: fc.Arbitrary<T>][]) {
  return fc.oneof(...choices.map(([weight, arbitrary]) => ({ weight, arbitrary })));
}

export function planTasks({ seed, tasks, longestFaultMs }: ChaosOptions): PlannedTask[] {
  const kind = (name: TaskKind) => fc.constant(name);
  const task = fc.record({
    kind: weighted([85, kind('plain')], [8, kind('flaky')], [2, kind('doomed')], [5, kind('untidy')]),
    ms: weighted([98, fc.integer({ min: 0, max: 150 })], [2, fc.integer({ min: 0, max: longestFaultMs })]),
  });
  return fc.sample(fc.noBias(task), { seed, numRuns: tasks });
}

export function possibleOn<Kind extends string>(store: ChaosOptions['store'], kinds: readonly Kind[]) {
  return kinds.filter((kind) => store === 'postgres' || !kind.includes('database'));
}

export function planFaults(options: ChaosOptions): PlannedFault[] {
  const { seed, faults, tasks, store } = options;
  const kinds = possibleOn(store, options.kinds);
  const draw = fc.record({
    kind: fc.constantFrom(...kinds),
    victim: fc.nat(),
    ms: fc.integer({ min: 0, max: options.longestFaultMs }),
    percent: fc.integer({ min: 5, max: 60 }),
  });
  return fc.sample(fc.noBias(draw), { seed, numRuns: faults }).map(({ percent, ...fault }, index) => ({
    ...fault,
    // Every kind comes once before chance takes over.
    kind: kinds[index] ?? fault.kind,
    afterStarts: Math.floor(((index + percent / 100) * tasks) / faults),
    submitUpTo: Math.ceil(((index + 1) * tasks) / faults),
  }));
}
