// The seed fixes the tasks with workspaces, what their user does, and the faults that are aimed at their phases.
import fc from 'fast-check';
import { type ChaosOptions, type FaultKind, possibleOn } from './plan.js';

/** About the least that each takes. */
const PHASE_MS = {
  checkout: 60,
  setup: 200,
  run: 800,
  /** The agent has asked, and its sidecar saves the work. */
  ask: 60,
  /** The question is on its way to the hub. */
  report: 20,
  /** The user is about to send the answer. */
  answer: 60,
  /** The agent runs with a new answer. */
  resume: 600,
  verify: 150,
  deliver: 60,
  /** The rest are a landing's. */
  merge: 100,
  check: 300,
  push: 200,
  /** The origin has taken the commit, and has not yet said so. */
  pushed: 100,
};
export type Phase = keyof typeof PHASE_MS;
export const PHASES = Object.keys(PHASE_MS) as Phase[];

/** `wipe_sidecar` kills it, and deletes its `data_dir`. */
export type AimedKind = FaultKind | 'wipe_sidecar';

const KILLS = ['kill_sidecar', 'kill_hub', 'wipe_sidecar'] as const;
const USUAL_KINDS = [
  ...KILLS,
  'cut_link',
  'freeze_hub',
  'kill_sidecar',
  'crash_database',
  'freeze_sidecar',
  'kill_hub',
  'stall_link',
] as const;
/** A hub takes half a minute to give up on a silent database, so that comes seldom. It shares no factor with 13 phases. */
const DATABASE_STALL_EVERY = 40;

export interface WorkOptions
  extends Pick<ChaosOptions, 'store' | 'seed' | 'faults' | 'longestFaultMs' | 'timeLimitMs'> {
  /** A request on a stalled link takes up to a minute to fail, so a short round does without. */
  stalls: boolean;
}

export interface PlannedWork {
  edits: number;
  commits: boolean;
  /** Its check passes in this iteration. */
  iterations: number;
  link: 'none' | 'follow_up_of' | 'starts_from';
  questions: number;
  /** How often the user sends each answer. */
  answering: 'once' | 'twice in turn' | 'twice at once';
  /** `unfit` work has a check that fails once it is merged. */
  landing: 'plain' | 'unfit' | 'cancelled';
  /** From the start of a landing that is to be cancelled. */
  cancelAfterMs: number;
}

export interface AimedFault {
  kind: AimedKind;
  phase: Phase;
  /** How long after the phase has begun. */
  afterMs: number;
  awayMs: number;
  /** Somebody pushes to the main branch as it strikes. */
  movesMain: boolean;
}

export function planWork(seed: number, count: number): PlannedWork[] {
  const work = fc.record({
    edits: fc.integer({ min: 3, max: 6 }),
    commits: fc.boolean(),
    iterations: fc.constantFrom(1, 1, 2),
    link: fc.constantFrom('none', 'none', 'follow_up_of', 'starts_from'),
    questions: fc.constantFrom(0, 0, 1, 1, 2),
    answering: fc.constantFrom('once', 'twice in turn', 'twice at once'),
    landing: fc.constantFrom('plain', 'plain', 'plain', 'plain', 'unfit', 'cancelled'),
    cancelAfterMs: fc.nat(1_500),
  });
  return fc.sample(fc.noBias(work), { seed, numRuns: count });
}

/** Each pass over the phases moves the kinds on by one, so that each kind comes to each phase. */
export function planAimedFaults({ seed, store, faults, longestFaultMs, stalls }: WorkOptions): AimedFault[] {
  const kinds = possibleOn(store, USUAL_KINDS).filter((kind) => stalls || kind !== 'stall_link');
  const draw = fc.record({ percent: fc.nat(100), awayMs: fc.nat(longestFaultMs), movesMain: fc.boolean() });
  return fc.sample(fc.noBias(draw), { seed, numRuns: faults }).map(({ percent, ...fault }, index) => {
    const [pass, place] = [Math.floor(index / PHASES.length), index % PHASES.length];
    const stallsDatabase = stalls && store === 'postgres' && (index + 1) % DATABASE_STALL_EVERY === 0;
    const kind = stallsDatabase ? 'stall_database_link' : kinds[(pass + place) % kinds.length];
    return { ...fault, kind, phase: PHASES[place], afterMs: (PHASE_MS[PHASES[place]] * percent) / 100 };
  });
}
