import type { Clock } from '../../shared/src/clock.js';
import type { Logger } from '../../shared/src/node/logger.js';
import { messageOf } from '../../shared/src/problem.js';
import { within } from './within.js';

const TOTAL_MS = 8_000;
/** What a step still gets once the others have used up the time. */
const LEAST_STEP_MS = 250;

/** Undoes a start, last step first. A step that fails or hangs is logged, and holds up no other. */
export class Shutdown {
  private readonly steps: { part: string; stop: () => unknown }[] = [];
  private running?: Promise<void>;

  constructor(
    private readonly clock: Clock,
    private readonly logger: Logger,
  ) {}

  add(part: string, stop: () => unknown): void {
    this.steps.unshift({ part, stop });
  }

  run(): Promise<void> {
    this.running ??= this.runSteps();
    return this.running;
  }

  private async runSteps(): Promise<void> {
    const deadline = this.clock.monotonic() + TOTAL_MS;
    for (const { part, stop } of this.steps) {
      const ms = Math.max(deadline - this.clock.monotonic(), LEAST_STEP_MS);
      const tooLong = (): Promise<never> => Promise.reject(new Error('it took too long'));
      await within(this.clock, ms, Promise.resolve().then(stop), tooLong).catch((error: unknown) =>
        this.logger.warn({ part, reason: messageOf(error) }, 'a part of the hub did not stop cleanly'),
      );
    }
  }
}
