// The course of one step with a cache: restore it, wait for the attempt that is making it, or run it and save it.
// Only the step's own failure ends the attempt. Trouble with the cache is a line in the log.
import type { Clock } from '../../../shared/src/clock.js';
import { firstFew } from '../../../shared/src/first-few.js';
import { formatBytes } from '../../../shared/src/limits.js';
import { messageOf } from '../../../shared/src/problem.js';
import { unlessAborted } from '../workspace/turns.js';
import { shownIn } from './areas.js';
import type { CachedStep } from './cached-step.js';
import type { FillOutcome, Fills } from './fills.js';
import { bytesOf, type Part } from './store.js';

/** A step that fails in every attempt must not make them all fail one after another. */
const MOST_WAITS = 3;
const PATHS_NAMED = 5;

export interface Course {
  step: CachedStep;
  key: string;
  /** The command, for the log. */
  name: string;
  /** Why this attempt may use an entry, but not save one. */
  whyUntrusted?: string;
  /** By the monotonic clock. */
  waitsUntil: number;
  fills: Fills;
  clock: Clock;
  signal: AbortSignal;
  run(): Promise<void>;
  say(line: string): void;
}

function describe(parts: readonly Part[]): string {
  const paths = parts.flatMap(({ area, paths }) => paths.map((path) => shownIn({ name: area }, path)));
  return `${firstFew(paths, PATHS_NAMED)} (${formatBytes(bytesOf(parts))})`;
}

async function restore({ step, key, name, signal, say }: Course): Promise<boolean> {
  try {
    const parts = await step.restore(key);
    if (parts) say(`hit for "${name}", which is skipped. Restored ${describe(parts)}.`);
    return parts !== undefined;
  } catch (error) {
    signal.throwIfAborted();
    say(`the entry for "${name}" is of no use: ${messageOf(error)}.`);
    return false;
  }
}

async function fill({ step, key, name, signal, run, say }: Course): Promise<FillOutcome> {
  const giveUp = (error: unknown): FillOutcome => {
    signal.throwIfAborted();
    say(`not saved, since ${messageOf(error)}.`);
    return 'unsaved';
  };
  say(`miss for "${name}".`);
  const early = await step.watchWrites().catch(giveUp);
  await run();
  if (early) return early;
  try {
    say(`saved ${describe(await step.save(key))}.`);
    return 'saved';
  } catch (error) {
    return giveUp(error);
  }
}

/** Nothing if the attempt has no more time to wait. */
async function outcomeOf(
  filling: Promise<FillOutcome>,
  { clock, signal, waitsUntil }: Course,
): Promise<FillOutcome | undefined> {
  let outcome: FillOutcome | undefined;
  const patience = new AbortController();
  const timer = clock.after(Math.max(0, waitsUntil - clock.monotonic()), () => patience.abort());
  const ended = filling.then((each) => {
    outcome = each;
  });
  await unlessAborted(ended, AbortSignal.any([signal, patience.signal])).catch(() => {});
  timer.cancel();
  signal.throwIfAborted();
  return outcome;
}

export async function runCached(course: Course): Promise<void> {
  const { key, name, whyUntrusted, fills, say } = course;
  for (let waits = 0; ; waits++) {
    // A fill may end while the disk is asked, and one may begin.
    const earlier = fills.of(key);
    if (await restore(course)) return;
    const filling = fills.of(key) ?? earlier;
    if (!filling || waits === MOST_WAITS) break;
    say(`waiting for another attempt, which is running "${name}".`);
    const outcome = await outcomeOf(filling, course);
    if (outcome === undefined || outcome === 'unsaved') break;
  }
  if (whyUntrusted === undefined) return fills.run(key, () => fill(course));
  say(`miss for "${name}". It will not be saved, since ${whyUntrusted}.`);
  await course.run();
}
