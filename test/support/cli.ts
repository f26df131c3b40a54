import { join } from 'node:path';
import { type ProcessOptions, runProcess, startProcess } from './processes.js';

/** The argv that starts the `muster` of this test run's build. */
export const MUSTER = [process.execPath, join(process.env.TEST_BUILD_DIR as string, 'cli/src/main.js')];

export function startCli(args: string[], options?: ProcessOptions) {
  return startProcess([...MUSTER, ...args], options);
}

export function runCli(args: string[], options?: ProcessOptions) {
  return runProcess([...MUSTER, ...args], options);
}
