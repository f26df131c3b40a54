import { closeSync, constants, openSync, readFileSync } from 'node:fs';
import { formatBytes } from '../../../shared/src/limits.js';
import { type Fence, whilePinned } from '../sandbox/fence.js';

/** Reads a file that a task can replace with a huge one, or with a pipe that never ends. Nothing if there is none. */
export function readSmallFile(path: string, limitBytes: number, fence?: Fence): string | undefined {
  return whilePinned(path, fence, (file) => {
    if (!file.stats.isFile() || file.stats.size > limitBytes)
      throw new Error(`${path} is not a file of at most ${formatBytes(limitBytes)}`);
    // A task's lease on the file would else hold up the whole sidecar.
    const descriptor = openSync(file.path, constants.O_RDONLY | constants.O_NONBLOCK);
    try {
      return readFileSync(descriptor, 'utf8');
    } finally {
      closeSync(descriptor);
    }
  });
}
