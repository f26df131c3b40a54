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

/** User and system time of all its threads, and of its children that have ended. */
function ownCpuSeconds(pid) {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ');
  return fields.slice(11, 15).reduce((sum, ticks) => sum + Number(ticks), 0) / TICKS_PER_SECOND;
}

/** Of these processes and all that they have started, such as PostgreSQL's backends and a sidecar's commands. */
export function cpuSeconds(pids, triesLeft = 10) {
  try {
    return pids.flatMap(withDescendants).reduce((sum, pid) => sum + ownCpuSeconds(pid), 0);
  } catch (error) {
    // A child that ends during the count moves its time to its parent, which may have been read already.
    if (!['ENOENT', 'ESRCH'].includes(error.code) || triesLeft === 0) throw error;
    return cpuSeconds(pids, triesLeft - 1);
  }
}

/** Without its children, which are the workers. */
function producerCpuSeconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

/**
 * Runs `measureRate`, which handles `count` tasks, and adds each side's microseconds of processor time for a task.
 * The producer is the process that calls this.
 */
export async function withCpuPerTask(count, { serverPids, workerPids }, measureRate) {
  const read = () => [cpuSeconds(serverPids), cpuSeconds(workerPids), producerCpuSeconds()];
  const before = read();
  const rate = await measureRate();
  const [serverUs, workerUs, producerUs] = read().map((seconds, side) => ((seconds - before[side]) * 1e6) / count);
  return { rate, serverUs, workerUs, producerUs };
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
