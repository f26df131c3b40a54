import { formatBytes } from '../../../shared/src/limits.js';
import { type Fence, readAtOnce, whilePinned } from '../sandbox/fence.js';

/** Reads a file that a task can replace with a huge one, or with a pipe that never ends. Nothing if there is none. */
export function readSmallFile(path: string, limitBytes: number, fence?: Fence): string | undefined {
  return whilePinned(path, fence, (file) => {
    if (!file.stats.isFile() || file.stats.size > limitBytes)
      throw new Error(`${path} is not a file of at most ${formatBytes(limitBytes)}`);
    return readAtOnce(file).toString();
  });
}
