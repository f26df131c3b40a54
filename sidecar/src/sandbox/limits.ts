// The kernel limits the number of processes, unless the sidecar is root, and the memory of each. Their sums are counted.
import { readFileSync } from 'node:fs';
import { totalmem } from 'node:os';
import { formatBytes } from '../../../shared/src/limits.js';
import type { SandboxSettings } from '../settings/sandbox-settings.js';

const DEFAULT_PROCESSES = 4_096;
const DEFAULT_TMP_BYTES = 1024 ** 3;

export interface Limits {
  /** Threads count too. */
  processes: number;
  memoryBytes: number;
  /** For each process. It is not set by default, since it stops programs that only reserve memory, as sanitizers do. */
  dataBytes?: number;
  tmpBytes: number;
}

export function limitsOf({ processes = DEFAULT_PROCESSES, memory, tmp }: SandboxSettings): Limits {
  const memoryBytes = memory ?? Math.floor(Math.min(totalmem(), process.constrainedMemory() || Infinity) / 2);
  const tmpBytes = tmp ?? Math.min(DEFAULT_TMP_BYTES, Math.floor(memoryBytes / 2));
  return { processes, memoryBytes, dataBytes: memory, tmpBytes };
}

function sumOf(pids: readonly number[], file: string, fields: RegExp): number {
  let sum = 0;
  for (const pid of pids) {
    try {
      for (const [, value] of readFileSync(`/proc/${pid}/${file}`, 'latin1').matchAll(fields)) sum += Number(value);
    } catch {
      // It has ended.
    }
  }
  return sum;
}

/** The limit that these processes are past, as the end of a sentence about their command. */
export function limitPassed(pids: readonly number[], { processes, memoryBytes }: Limits): string | undefined {
  if (sumOf(pids, 'status', /^Threads:\s+(\d+)/gm) > processes) {
    return `had more than ${processes} processes and threads. Raise the sandbox's "processes"`;
  }
  const isOver = (file: string, fields: RegExp): boolean => sumOf(pids, file, fields) * 1024 > memoryBytes;
  // The first is cheap, but counts the pages that processes share once for each.
  if (isOver('status', /^Rss(?:Anon|Shmem):\s+(\d+)/gm) && isOver('smaps_rollup', /^Pss_(?:Anon|Shmem):\s+(\d+)/gm)) {
    return `used more than ${formatBytes(memoryBytes)} of memory. Raise the sandbox's "memory"`;
  }
  return undefined;
}
