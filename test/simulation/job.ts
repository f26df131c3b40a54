// A process of a search. It runs each seed that it is sent, and ends when its parent lets go of it or dies.
import { scenarioOf } from './seeds.js';
import { simulate } from './simulate.js';

export interface Verdict {
  violation?: string;
  reached: string[];
}

process.on('message', async (seed: number) => {
  const { violation, reached } = await simulate(scenarioOf(seed));
  if (process.connected) process.send?.({ violation, reached: [...reached] } satisfies Verdict);
});
