import { execFileSync } from 'node:child_process';
import { closeSync, openSync, readdirSync, readFileSync, readlinkSync, readSync } from 'node:fs';

/** A tree's mark is in this variable, and in the name of a file that is open as this descriptor. */
export const MARK_VARIABLE = 'MUSTER_TREE';
export const MARK_DESCRIPTOR = 9;

const MARK = /(?:^|[\0 /])MUSTER_TREE=([\w.]+)/;

export interface ProcessEntry {
  pid: number;
  parent: number;
  group: number;
  session: number;
  /** Tells a process from a later one with the same id. */
  started: string;
}

export interface ProcessTable {
  pids(): number[];
  /** Nothing for a process that has died, reaped or not. */
  entry(pid: number): ProcessEntry | undefined;
  mark(pid: number): string | undefined;
}

function unlessGone<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

const statBuffer = Buffer.alloc(1_024);

function readStat(pid: number): string {
  const descriptor = openSync(`/proc/${pid}/stat`, 'r');
  try {
    return statBuffer.toString('latin1', 0, readSync(descriptor, statBuffer));
  } finally {
    closeSync(descriptor);
  }
}

const procTable: ProcessTable = {
  pids: () => readdirSync('/proc').map(Number).filter(Number.isInteger),
  entry(pid: number): ProcessEntry | undefined {
    const stat = unlessGone(() => readStat(pid));
    if (!stat) return undefined;
    // The name before these fields may hold spaces and brackets.
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ', 20);
    const [state, parent, group, session] = fields;
    // A process whose main thread has exited shows as a zombie while its other threads run on.
    if (state === 'X' || (state === 'Z' && Number(fields[17]) <= 1)) return undefined;
    return { pid, parent: Number(parent), group: Number(group), session: Number(session), started: fields[19] ?? '' };
  },
  mark: (pid) =>
    unlessGone(() => MARK.exec(readFileSync(`/proc/${pid}/environ`, 'latin1'))?.[1]) ??
    unlessGone(() => MARK.exec(readlinkSync(`/proc/${pid}/fd/${MARK_DESCRIPTOR}`))?.[1]),
};

const PS_ARGUMENTS = ['-axEww', '-o', 'pid=,ppid=,pgid=,stat=,lstart=,command='];
const PS_LINE = /^ *(\d+) +(\d+) +(\d+) +([^Z\s]\S*) +(\w+ +\w+ +\d+ +[\d:]+ +\d+) +(.*)$/gm;

/** `ps` on macOS shows no usable session, so the group stands in for it. */
export function parsePs(listing: string): ProcessTable {
  const rows = new Map<number, ProcessEntry & { command: string }>();
  for (const [, pid, parent, group, , started = '', command = ''] of listing.matchAll(PS_LINE)) {
    const ids = { pid: Number(pid), parent: Number(parent), group: Number(group), session: Number(group) };
    rows.set(ids.pid, { ...ids, started: started.replace(/\W/g, ''), command });
  }
  return {
    pids: () => [...rows.keys()],
    entry: (pid) => rows.get(pid),
    mark: (pid) => MARK.exec(rows.get(pid)?.command ?? '')?.[1],
  };
}

export function readProcessTable(): ProcessTable {
  if (process.platform === 'linux') return procTable;
  const options = { encoding: 'latin1', env: { LC_ALL: 'C' }, maxBuffer: 2 ** 28, timeout: 5_000 } as const;
  return parsePs(execFileSync('/bin/ps', PS_ARGUMENTS, options));
}
