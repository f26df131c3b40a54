import type { Clock, Timer } from '../../../../shared/src/clock.js';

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
  private wanted?: { isOverdue: boolean };

  constructor(
    private readonly clock: Clock,
    private readonly turn: Yielding,
  ) {}

  request(isOverdue: boolean): void {
    this.wanted = { isOverdue };
    this.review();
  }

  review(): void {
    if (!this.wanted || this.hasCancelled || this.hasEnded) return;
    if (this.wanted.isOverdue || this.turn.isAtRest()) this.cancel();
  }

  end(): void {
    this.hasEnded = true;
    this.timer?.cancel();
  }

  private cancel(): void {
    this.hasCancelled = true;
    this.timer = this.clock.after(WAIT_FOR_CANCEL_MS, () => this.turn.force());
    this.turn.cancel();
  }
}
