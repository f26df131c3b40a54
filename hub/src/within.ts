import type { Clock } from '../../shared/src/clock.js';

/** Settles as `work` does, or as `whenLate` does once `ms` have passed. The work itself is not stopped. */
export function within<T>(clock: Clock, ms: number, work: Promise<T>, whenLate: () => T | Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = clock.after(ms, () => resolve(whenLate()));
    work.then(resolve, reject).finally(() => timer.cancel());
  });
}
