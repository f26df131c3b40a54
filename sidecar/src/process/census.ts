import { type ProcessEntry, type ProcessTable, readProcessTable } from './process-table.js';

export interface Member extends ProcessEntry {
  mark: string;
}

/** Too short a time for the system to run through its process ids and reuse one. */
const TRUST_FOREIGN_MS = 1_000;
const MAX_LISTINGS = 4;

/**
 * Finds the processes of our trees. One belongs to a tree if it carries the tree's mark, was a member at an earlier
 * count, or has a member as its parent or in its session. Every tree begins in a new session, and a session cannot be
 * joined from outside, so none of these reaches a process that we did not start.
 */
export class Census {
  private known = new Map<number, Pick<Member, 'started' | 'mark'>>();
  private foreign = new Set<number>();
  private foreignSince = 0;

  constructor(private readonly isOurs: (mark: string) => boolean) {}

  remember(pid: number, started: string, mark: string): void {
    this.known.set(pid, { started, mark });
  }

  /** `leaders` gives the mark of each process that we started ourselves, by its id, which is also its session's. */
  count(leaders: ReadonlyMap<number, string> = new Map()): Member[] {
    if (performance.now() - this.foreignSince > TRUST_FOREIGN_MS) {
      this.foreign.clear();
      this.foreignSince = performance.now();
    }
    const table = readProcessTable();
    // No tree is in the kernel's session or in ours, which spares the search for a mark in most processes.
    const barredSessions = [0, table.entry(process.pid)?.session];
    let unclaimed = this.list(table, leaders);
    const members = new Map<number, Member>();
    const sessions = new Map(leaders);
    const claim = (markOf: (entry: ProcessEntry) => string | undefined): boolean => {
      const before = unclaimed.length;
      unclaimed = unclaimed.filter((entry) => {
        const mark = barredSessions.includes(entry.session) ? undefined : markOf(entry);
        if (mark === undefined) return true;
        members.set(entry.pid, { ...entry, mark });
        sessions.set(entry.session, mark);
        return false;
      });
      return unclaimed.length < before;
    };
    claim((entry) => sessions.get(entry.session) ?? this.markOf(entry, table));
    while (claim((entry) => sessions.get(entry.session) ?? members.get(entry.parent)?.mark));
    for (const { pid } of unclaimed) this.foreign.add(pid);
    this.known = members;
    return [...members.values()];
  }

  private markOf({ pid, started }: ProcessEntry, table: ProcessTable): string | undefined {
    const known = this.known.get(pid);
    if (known?.started === started) return known.mark;
    const mark = table.mark(pid);
    return mark !== undefined && this.isOurs(mark) ? mark : undefined;
  }

  /** A process that died under our eyes may have forked first, as a daemon does, so then we list again. */
  private list(table: ProcessTable, leaders: ReadonlyMap<number, string>): ProcessEntry[] {
    const entries: ProcessEntry[] = [];
    const seen = new Set<number>();
    for (let listing = 0, again = true; again && listing < MAX_LISTINGS; listing++) {
      again = false;
      for (const pid of table.pids()) {
        if (seen.has(pid) || this.foreign.has(pid)) continue;
        seen.add(pid);
        const entry = table.entry(pid);
        if (entry) entries.push(entry);
        else if (!leaders.has(pid)) {
          this.foreign.add(pid);
          again = true;
        }
      }
    }
    return entries;
  }
}

/** Signalling whole groups also reaches a child that was forked since the count. */
export function signalGroups(groups: Iterable<number>, signal: 'SIGTERM' | 'SIGKILL'): void {
  for (const group of new Set(groups)) {
    if (group <= 1) continue;
    try {
      process.kill(-group, signal);
      // A suspended process would not see the request until it is killed.
      if (signal === 'SIGTERM') process.kill(-group, 'SIGCONT');
    } catch {
      // It has just gone, or belongs to another user by now; the next count tells which.
    }
  }
}
