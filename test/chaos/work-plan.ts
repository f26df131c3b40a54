// The seed fixes the tasks with workspaces, and the kills that are aimed at their phases.
import fc from 'fast-check';
import type { ChaosOptions } from './plan.js';

export const PHASES = ['checkout', 'setup', 'run', 'verify', 'deliver'] as const;
/** `wipe_sidecar` also deletes its `data_dir`. */
export const KILL_KINDS = ['kill_sidecar', 'kill_hub', 'wipe_sidecar'] as const;

export interface WorkOptions extends Pick<ChaosOptions, 'store' | 'seed' | 'longestFaultMs' | 'timeLimitMs'> {
  kills: number;
}

export interface PlannedWork {
  edits: number;
  commits: boolean;
  /** Its check passes in this iteration. */
  iterations: number;
  link: 'none' | 'follow_up_of' | 'starts_from';
}

export interface PlannedKill {
  kind: (typeof KILL_KINDS)[number];
  phase: (typeof PHASES)[number];
  /** How long after the phase has begun. */
  afterMs: number;
  awayMs: number;
}

/** About the least that each takes. */
const PHASE_MS = { checkout: 60, setup: 200, run: 1_200, verify: 150, deliver: 60 };

export function planWork(seed: number, count: number): PlannedWork[] {
  const work = fc.record({
    edits: fc.integer({ min: 4, max: 8 }),
    commits: fc.boolean(),
    iterations: fc.constantFrom(1, 1, 2),
    link: fc.constantFrom('none', 'none', 'follow_up_of', 'starts_from'),
  });
  return fc.sample(fc.noBias(work), { seed, numRuns: count });
}

/** Any 15 in a row hold each kind of kill in each phase. */
export function planKills({ seed, kills, longestFaultMs }: WorkOptions): PlannedKill[] {
  const draw = fc.record({ percent: fc.nat(100), awayMs: fc.nat(longestFaultMs) });
  return fc.sample(fc.noBias(draw), { seed, numRuns: kills }).map(({ percent, awayMs }, index) => {
    const phase = PHASES[index % PHASES.length];
    return { kind: KILL_KINDS[index % KILL_KINDS.length], phase, afterMs: (PHASE_MS[phase] * percent) / 100, awayMs };
  });
}
