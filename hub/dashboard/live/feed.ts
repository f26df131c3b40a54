import type { Client, HubEvent } from '../../../shared/client/index.js';
import { sleep, systemClock } from '../../../shared/src/clock.js';

/** A reason to fetch again: an event, the passing of time, that events may have been missed, or the user's action. */
export type Hint = HubEvent | 'tick' | 'missed' | 'action';

const TICK_MS = 5_000;
const TICKS_APART_WHEN_HIDDEN = 12;
/** Past this many events a second, reading them costs more than they tell. */
const FLOOD_EVENTS = 500;
const REST_MS = 1_000;

export function mayConcern(hint: Hint, taskId: string): boolean {
  return typeof hint === 'object' ? hint.task_id === taskId : hint !== 'tick';
}

/**
 * Runs `work` while the tab is in view, aborting it when the tab is hidden and starting it again after. A browser
 * opens six connections to a host at most, so a few background tabs that kept their streams would starve this one.
 */
export function whileVisible(work: (signal: AbortSignal) => Promise<void>): () => void {
  let running: AbortController | undefined;
  const update = (): void => {
    running?.abort();
    if (document.hidden) return;
    running = new AbortController();
    void work(running.signal);
  };
  update();
  document.addEventListener('visibilitychange', update);
  return () => {
    document.removeEventListener('visibilitychange', update);
    running?.abort();
  };
}

/** Tells the views when to fetch again. Some things change without an event, so it also ticks. */
export class Feed {
  private readonly listeners = new Set<(hint: Hint) => void>();

  constructor(private readonly client: Client) {}

  start(): () => void {
    let ticks = 0;
    const timer = setInterval(() => {
      if (!document.hidden || ++ticks % TICKS_APART_WHEN_HIDDEN === 0) this.hint('tick');
    }, TICK_MS);
    const stopReading = whileVisible(async (signal) => {
      while (!signal.aborted) {
        // Whatever broke the stream also fails the next fetch, which reports it.
        const restMs = await this.readUntilFlood(signal).then(
          () => REST_MS,
          () => TICK_MS,
        );
        await sleep(systemClock, restMs, signal);
      }
    });
    return () => {
      clearInterval(timer);
      stopReading();
    };
  }

  subscribe(listener: (hint: Hint) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  hint(hint: Hint): void {
    for (const listener of this.listeners) listener(hint);
  }

  private async readUntilFlood(signal: AbortSignal): Promise<void> {
    const refetch = (): void => this.hint('missed');
    const options = { signal, onConnect: refetch, onDisconnect: refetch, outageMs: Number.POSITIVE_INFINITY };
    let countedSince = 0;
    let counted = 0;
    for await (const event of this.client.events(options)) {
      this.hint(event);
      if (++counted < FLOOD_EVENTS) continue;
      if (performance.now() - countedSince < 1_000) return;
      countedSince = performance.now();
      counted = 0;
    }
  }
}
