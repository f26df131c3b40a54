// Memory and processor time, from Linux's /proc.
import { readdirSync, readFileSync } from 'node:fs';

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
