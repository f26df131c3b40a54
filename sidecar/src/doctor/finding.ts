import type { ProbeResult } from '../runners/runner.js';

export interface Finding extends ProbeResult {
  /** What was checked. */
  name: string;
}
