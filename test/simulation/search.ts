// Shares a range of seeds among processes. Each takes the next when it is free, since seeds differ much in length.
import { fork } from 'node:child_process';
import { join } from 'node:path';
import type { Verdict } from './job.js';
import { describeFailure } from './seeds.js';

const PROGRESS_EVERY = 1_000;
/**
 * Node holds on to a signal from `AbortSignal.any` for as long as it has a listener, and a sidecar that is killed here
 * removes none. That keeps about 50 KB for each seed, so a new process takes over after this many.
 */
const SEEDS_PER_PROCESS = 2_000;

interface Range {
  from: number;
  seeds: number;
  jobs: number;
}

/** Resolves once the process has ended. A seed that ends it fails. */
function runProcess(nextSeed: () => number | undefined, note: (seed: number, verdict: Verdict) => void): Promise<void> {
  const job = fork(join(import.meta.dirname, 'job.js'), { execArgv: [...process.execArgv, '--enable-source-maps'] });
  let seed: number | undefined;
  let taken = 0;
  const goOn = (): void => {
    seed = taken++ < SEEDS_PER_PROCESS ? nextSeed() : undefined;
    if (seed === undefined) job.disconnect();
    else job.send(seed);
  };
  job.on('message', (verdict: Verdict) => {
    note(seed as number, verdict);
    goOn();
  });
  goOn();
  return new Promise((resolve, reject) => {
    job.on('error', reject).on('exit', (code, signal) => {
      if (seed !== undefined) note(seed, { violation: `its process ended with ${signal ?? code}`, reached: [] });
      resolve();
    });
  });
}

/** Prints each failure as it comes, and one summary. Resolves to whether all pass. */
export async function search({ from, seeds, jobs }: Range): Promise<boolean> {
  const situations = new Map<string, number>();
  let [begun, done, passed] = [0, 0, 0];
  const nextSeed = (): number | undefined => (begun < seeds ? from + begun++ : undefined);
  const note = (seed: number, { violation, reached }: Verdict): void => {
    for (const situation of reached) situations.set(situation, (situations.get(situation) ?? 0) + 1);
    if (violation === undefined) passed++;
    else console.log(describeFailure(seed, violation));
    if (++done % PROGRESS_EVERY === 0 && done < seeds) console.log(`${done} of ${seeds} seeds have run`);
  };
  const runJob = async (): Promise<void> => {
    while (begun < seeds) await runProcess(nextSeed, note);
  };
  await Promise.all(Array.from({ length: Math.min(jobs, seeds) }, runJob));
  console.log('Seeds that reached each situation:');
  for (const [situation, count] of [...situations].sort()) console.log(`${String(count).padStart(8)}  ${situation}`);
  console.log(`${passed} of ${seeds} seeds pass, from seed ${from}`);
  return passed === seeds;
}
