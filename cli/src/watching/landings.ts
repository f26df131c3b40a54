import type { Client, Task } from '../../../shared/client/index.js';
import { landingState } from '../../../shared/client/landing-text.js';
import { formatRoughly } from '../../../shared/src/duration.js';
import { EXIT } from '../exit-status.js';
import { note, present, showProgress } from '../output/terminal.js';
import { onStopSignals } from '../signals.js';
import { endingLines } from '../views/landing-lines.js';
import { shortId } from '../views/values.js';
import { outageNotes } from './outage-notes.js';
import { WaitingNotes } from './waiting-notes.js';

export interface Started {
  landing: Task;
  work: Task;
}

export function sayLandingsGoOn(open: readonly Started[]): void {
  const ids = new Set(open.map(({ landing }) => shortId(landing.id)));
  if (ids.size === 0) return;
  note(`no landing was cancelled; to see how each ends: muster wait ${[...ids].join(' ')}`);
}

interface WatchOptions {
  json?: boolean;
  /** Stops the wait, and leaves the landings that are open to go on. */
  givesUpOn?(landing: Task): boolean;
}

/** Prints how each landing ended, in order. The exit status is 0 only if all completed. Ctrl-C cancels nothing. */
export async function watchLandings(client: Client, all: readonly Started[], options: WatchOptions): Promise<void> {
  const stop = new AbortController();
  onStopSignals(() => {
    process.exitCode = EXIT.interrupted;
    stop.abort();
  });
  const notes = new WaitingNotes();
  const startedAt = Date.now();
  let ended = 0;
  try {
    for (const { landing, work } of all) {
      const onProgress = (latest: Task): void => {
        notes.tell(latest);
        const state = `${shortId(work.id)} ${landingState(latest)}`;
        showProgress(`${ended}/${all.length} ended | ${state} | ${formatRoughly(Date.now() - startedAt)}`);
        if (options.givesUpOn?.(latest)) stop.abort();
      };
      const last = await client.wait(landing.id, { ...outageNotes(), signal: stop.signal, onProgress });
      if (last.status !== 'completed') process.exitCode = EXIT.failed;
      present(options, last, () => endingLines(last, work));
      ended++;
    }
  } catch (error) {
    sayLandingsGoOn(all.slice(ended));
    if (!stop.signal.aborted) throw error;
  }
}
