// Memory and processor time, from Linux's /proc, and the speed of the disk.
import { closeSync, fsyncSync, openSync, readdirSync, readFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { makeFolder, removeFolder } from './servers.js';
import { median } from './table.js';

const TICKS_PER_SECOND = 100;

/** `VmRSS` is the resident size now, `VmHWM` its peak. */
export function megabytes(pid, field = 'VmRSS') {
  const [, kibibytes] = readFileSync(`/proc/${pid}/status`, 'utf8').match(new RegExp(`${field}:\\s+(\\d+)`));
  return (kibibytes * 1_024) / 1e6;
}

export function cpuSeconds(pid) {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ');
  return (Number(fields[11]) + Number(fields[12])) / TICKS_PER_SECOND;
}

export function withDescendants(pid) {
  const childrenOf = (thread) =>
    readFileSync(`/proc/${pid}/task/${thread}/children`, 'utf8').split(' ').filter(Boolean);
  return [pid, ...readdirSync(`/proc/${pid}/task`).flatMap(childrenOf).flatMap(withDescendants)];
}

/** In the folder that the servers use. On a tmpfs it is near zero, and durability then costs no system anything. */
export function fsyncMs() {
  const folder = makeFolder();
  const file = openSync(join(folder, 'probe'), 'w');
  const samples = Array.from({ length: 101 }, () => {
    writeSync(file, Buffer.alloc(4_096));
    const startedAt = performance.now();
    fsyncSync(file);
    return performance.now() - startedAt;
  });
  closeSync(file);
  removeFolder(folder);
  return median(samples);
}
