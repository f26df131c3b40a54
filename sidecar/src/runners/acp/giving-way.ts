import type { Clock, Timer } from '../../../../shared/src/clock.js';
import { WAIT_FOR_TOOL_MS } from '../runner.js';

const WAIT_FOR_CANCEL_MS = 5_000;

interface Yielding {
  /** Nothing would be lost by a cancel now. */
  isAtRest(): boolean;
  cancel(): void;
  /** It has not heeded the cancel. */
  force(): void;
}

/** Cancels a turn for a person's word, at the first moment that does no harm. */
export class GivingWay {
  hasCancelled = false;
  private timer?: Timer;
  private hasEnded = false;
  private readonly onAbort = (): void => {
    this.timer = this.clock.after(WAIT_FOR_TOOL_MS, () => this.cancel());
    this.review();
  };

  /** Make it when the prompt is sent. */
  constructor(
    private readonly signal: AbortSignal | undefined,
    private readonly clock: Clock,
    private readonly turn: Yielding,
  ) {
    if (signal?.aborted) this.onAbort();
    else signal?.addEventListener('abort', this.onAbort);
  }

  review(): void {
    if (this.signal?.aborted && !this.hasCancelled && !this.hasEnded && this.turn.isAtRest()) this.cancel();
  }

  end(): void {
    this.hasEnded = true;
    this.timer?.cancel();
    this.signal?.removeEventListener('abort', this.onAbort);
  }

  private cancel(): void {
    this.hasCancelled = true;
    this.timer?.cancel();
    this.timer = this.clock.after(WAIT_FOR_CANCEL_MS, () => this.turn.force());
    this.turn.cancel();
  }
}
