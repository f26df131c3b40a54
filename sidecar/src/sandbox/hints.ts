// The kernel refuses a sandboxed command in words that do not mention the sandbox.
import { formatBytes } from '../../../shared/src/limits.js';
import type { Limits } from './limits.js';

/** What in the sandbox may have caused the failure that ends with `output`. */
export function hintOn(output: string, { processes, dataBytes, tmpBytes }: Limits): string | undefined {
  if (/(?:unshare|clone|namespace).*(?:No space left|ENOSPC)|No usable sandbox/i.test(output)) {
    return 'Nothing in the sandbox can make a namespace, or a sandbox of its own.';
  }
  if (/No space left on device|\bENOSPC\b/.test(output)) {
    return `The sandbox's /tmp holds ${formatBytes(tmpBytes)}. If that was too little, raise its "tmp".`;
  }
  if (/Cannot fork|fork: |can't start new thread|unable to create native thread|spawn .*EAGAIN/i.test(output)) {
    return `The sandbox allows ${processes} processes and threads. If that was too few, raise its "processes".`;
  }
  if (dataBytes && /Cannot allocate memory|out of memory|MemoryError|allocation failed|\bENOMEM\b/i.test(output)) {
    return `The sandbox allows ${formatBytes(dataBytes)} of memory. If that was too little, raise its "memory".`;
  }
  if (/Read-only file system|\bEROFS\b/.test(output)) {
    return 'In the sandbox, a task can write only to its checkout, its home, /tmp, and the folders in "write".';
  }
  return undefined;
}
