import fc from 'fast-check';
import { type Scenario, scenarios } from './scenario.js';
import { simulate } from './simulate.js';

/** Each seed is a run of its own, so that it needs no other to be replayed. */
const only = (seed: number): { seed: number; numRuns: number; unbiased: boolean } => ({
  seed,
  numRuns: 1,
  unbiased: true,
});
const SHRINK_MS = 30_000;

export function scenarioOf(seed: number): Scenario {
  return fc.sample(scenarios, only(seed))[0] as Scenario;
}

export function describeFailure(seed: number, violation: string): string {
  return `Seed ${seed} fails: ${violation}\nReplay it with: npm run simulate -- --seed ${seed}`;
}

/** The smallest scenario that fast-check finds from a failing seed's, and that still fails. */
export async function shrink(seed: number): Promise<Scenario> {
  const holds = fc.asyncProperty(scenarios, async (scenario) => (await simulate(scenario)).violation === undefined);
  const { counterexample } = await fc.check(holds, { ...only(seed), interruptAfterTimeLimit: SHRINK_MS });
  return counterexample?.[0] ?? scenarioOf(seed);
}
