import type { Clock, Timer } from '../../../shared/src/clock.js';

/** An agent that has asked is told to end its turn, which it then does within one short response. */
const END_OF_TURN_MS = 15_000;

/** What may cut one run short: a message for it, or a question of its own. */
export class Interruption {
  question?: string;
  private listener?: (isOverdue: boolean) => void;
  private stage: 'none' | 'asked' | 'overdue' | 'over' = 'none';
  private timer?: Timer;

  /** `waitMs` is how long the run may take to reach a good place to stop. */
  constructor(
    private readonly clock: Clock,
    private readonly waitMs: number,
  ) {}

  /** A run that starts its process anew listens anew. */
  listen(listener: (isOverdue: boolean) => void): void {
    this.listener = listener;
    if (this.stage === 'asked' || this.stage === 'overdue') listener(this.stage === 'overdue');
  }

  /** Says whether this is the first request. */
  request(): boolean {
    if (this.stage !== 'none') return false;
    this.stage = 'asked';
    this.timer?.cancel();
    this.timer = this.clock.after(this.waitMs, () => {
      this.stage = 'overdue';
      this.listener?.(true);
    });
    this.listener?.(false);
    return true;
  }

  /** Takes the run's first question alone. */
  ask(question: string): boolean {
    if (this.question !== undefined) return question === this.question;
    this.question = question;
    this.expectEnd();
    return true;
  }

  expectEnd(): void {
    this.timer ??= this.clock.after(END_OF_TURN_MS, () => this.request());
  }

  end(): void {
    this.stage = 'over';
    this.timer?.cancel();
  }
}
