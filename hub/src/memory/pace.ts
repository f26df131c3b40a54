import type { Clock } from '../../../shared/src/clock.js';

/** Some tens of milliseconds of work. */
const WEIGHT_PER_TURN = 4 * 1024 * 1024;

/** Lets heartbeats and other requests pass during a long piece of work. It counts weight, so that runs repeat. */
export class Pace {
  private weight = 0;

  constructor(private readonly clock: Clock) {}

  /** Counts work that was done, and says whether it is time to `rest`. */
  isDueAfter(weight: number): boolean {
    this.weight += weight;
    return this.weight >= WEIGHT_PER_TURN;
  }

  rest(): Promise<void> {
    this.weight = 0;
    return new Promise((resume) => this.clock.defer(resume));
  }
}
