import type { Clock } from '../../shared/src/clock.js';
import type { Logger } from '../../shared/src/node/logger.js';
import { messageOf } from '../../shared/src/problem.js';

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
      await this.within(Math.max(deadline - this.clock.monotonic(), LEAST_STEP_MS), stop).catch((error: unknown) =>
        this.logger.warn({ part, reason: messageOf(error) }, 'a part of the hub did not stop cleanly'),
      );
    }
  }

  private within(ms: number, work: () => unknown): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const timeout = this.clock.after(ms, () => reject(new Error('it took too long')));
      Promise.resolve()
        .then(work)
        .then(resolve, reject)
        .finally(() => timeout.cancel());
    });
  }
}
