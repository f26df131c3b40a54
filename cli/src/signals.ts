import { constants } from 'node:os';

/** Under `npm start` one Ctrl-C arrives twice: from the terminal, and passed on by npm. */
const ECHO_MS = 500;

/** Runs the next of `steps` on each SIGINT or SIGTERM. A signal after the last step ends the process. */
export function onStopSignals(...steps: (() => void)[]): void {
  let lastAt = Number.NEGATIVE_INFINITY;
  const handle = (signal: NodeJS.Signals): void => {
    if (performance.now() - lastAt < ECHO_MS) return;
    lastAt = performance.now();
    const step = steps.shift();
    if (step) step();
    else process.exit(128 + constants.signals[signal]);
  };
  process.on('SIGINT', handle).on('SIGTERM', handle);
}

/** Resolves on the first SIGINT or SIGTERM. */
export function stopRequested(): Promise<void> {
  return new Promise((resolve) => onStopSignals(resolve));
}
