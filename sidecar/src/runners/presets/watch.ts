import type { Timer } from '../../../../shared/src/clock.js';
import type { OutputReader, RunControl } from '../../execution/command-types.js';
import { HOPELESS } from './faults.js';
import type { EventReader } from './preset.js';
import type { Transcript } from './transcript.js';

/** Time to save its session and exit, after a CLI's last event. */
const EXIT_MS = 3_000;
const EXIT_AFTER_FAULT_MS = 1_500;
/** Time for one more try, since a login that has merely expired is renewed on the first refusal. */
const HOPELESS_RETRY_MS = 1_500;
const IDLE_RETRY_MS = 5_000;
const WORKING_RETRY_MS = 120_000;

/** How long the CLI may go on as it is now. Undefined while all is well. */
function patienceMs({ ending, retry, worked }: Transcript, killOnError: boolean): number | undefined {
  if (ending) return ending.kind === 'fault' ? EXIT_AFTER_FAULT_MS : EXIT_MS;
  if (!retry || !killOnError) return undefined;
  if (HOPELESS.has(retry.fault.kind) && (!worked || retry.count > 1)) return HOPELESS_RETRY_MS;
  return worked ? WORKING_RETRY_MS : IDLE_RETRY_MS;
}

/** Feeds a CLI's lines to its reader, and stops the CLI when it has finished or is getting nowhere. */
export function watch(
  reader: EventReader<never>,
  transcript: Transcript,
  control: RunControl,
  { killOnError, onEvent }: { killOnError: boolean; onEvent?(): void },
): OutputReader {
  let armed: { ms: number; timer: Timer } | undefined;
  const review = (): void => {
    control.holdSilence(transcript.inTool);
    const ms = patienceMs(transcript, killOnError);
    // Further retries do not restart the wait.
    if (ms === armed?.ms) return;
    armed?.timer.cancel();
    armed = ms === undefined ? undefined : { ms, timer: control.stopAfter(ms) };
  };
  return {
    stdout(line: string): void {
      try {
        reader.event(JSON.parse(line) as never);
      } catch {
        // A banner from a wrapper script, or an event in a shape that this version does not know.
        if (line.trim() !== '') transcript.note(line);
      }
      review();
      onEvent?.();
    },
    stderr(line: string): void {
      reader.stderr?.(line);
      review();
    },
  };
}
