import type { AttemptRef, ReconcileAction, ReportEntry, SidecarMessage } from '../../../shared/src/messages.js';
import type { AttemptReport } from '../../../shared/src/result.js';
import { attemptKey } from '../link/attempt-key.js';
import type { Journal } from '../link/journal.js';
import type { LogSpool } from '../link/log-spool.js';
import { type Assignment, Attempt, type AttemptHost } from './attempt.js';
import { RecentGenerations } from './recent-generations.js';

export interface RosterHost extends Omit<AttemptHost, 'log' | 'progress' | 'save'> {
  journal: Journal;
  spool: LogSpool;
  post(message: SidecarMessage): void;
  postResult(key: string): void;
  /** There is something new in the journal or the spool. */
  changed(): void;
}

const refOf = ({ task_id, generation }: AttemptRef): AttemptRef => ({ task_id, generation });

/**
 * The attempts that this sidecar holds. Each is in the journal from its assignment until the hub acknowledges its end:
 * `running` while it is in `running` or `suspended`, else `finished` if its entry has a report, else `lost` in a crash.
 */
export class Roster {
  private readonly running = new Map<string, Attempt>();
  private readonly suspended = new Set<string>();
  private readonly newestOfTask = new Map<string, Attempt>();
  private readonly generations: RecentGenerations;
  private readonly attemptHost: AttemptHost;
  private admitted: Attempt[] = [];

  constructor(private readonly host: RosterHost) {
    const { journal, spool } = host;
    this.generations = new RecentGenerations(() => journal.entries.values());
    this.attemptHost = {
      ...host,
      log({ key, assignment }, stream, text): void {
        spool.add(key, assignment, stream, text);
        host.changed();
      },
      progress: ({ assignment }, progress) => host.post({ type: 'task_progress', ...refOf(assignment), ...progress }),
      save({ key, assignment }, report): void {
        journal.hold(key, { ...refOf(assignment), report });
        journal.flush();
      },
    };
  }

  get runningCount(): number {
    return this.running.size;
  }

  /** The attempt starts at the next `startAdmitted`, so that one write to the journal serves a whole frame. */
  assign(assignment: Assignment): void {
    const { journal, post } = this.host;
    const { task_id, generation } = assignment;
    const key = attemptKey(assignment);
    if (this.generations.admit(assignment)) {
      const attempt = new Attempt(key, assignment, this.attemptHost);
      journal.hold(key, { task_id, generation });
      this.running.set(key, attempt);
      this.admitted.push(attempt);
    } else if (this.stateOf(key) === 'finished') this.host.postResult(key);
    else post({ type: 'wake_result', task_id, generation, status: this.running.has(key) ? 'success' : 'stale' });
  }

  startAdmitted(takesWork: boolean): void {
    if (this.admitted.length === 0) return;
    const { journal, post } = this.host;
    const { admitted } = this;
    this.admitted = [];
    journal.check();
    journal.flush();
    for (const attempt of admitted) {
      const { task_id, generation } = attempt.assignment;
      const predecessor = this.newestOfTask.get(task_id)?.giveWay();
      if (!takesWork || journal.problem !== undefined) {
        this.finish(attempt, { outcome: 'released' });
        continue;
      }
      post({ type: 'wake_result', task_id, generation, status: 'success' });
      void attempt.perform(predecessor).then((report) => this.finish(attempt, report));
      this.newestOfTask.set(task_id, attempt);
    }
  }

  /** Delivers what an attempt left on disk before the restart. To the hub it is running until then. */
  resume(assignment: Assignment): void {
    const key = attemptKey(assignment);
    const attempt = new Attempt(key, assignment, this.attemptHost, true);
    this.generations.admit(assignment);
    if (!this.host.journal.entries.has(key)) this.host.journal.hold(key, refOf(assignment));
    this.running.set(key, attempt);
    void attempt.perform().then((report) => this.finish(attempt, report));
    this.newestOfTask.set(assignment.task_id, attempt);
  }

  cancel(ref: AttemptRef): void {
    const key = attemptKey(ref);
    const state = this.stateOf(key);
    if (state === 'running') this.running.get(key)?.stop('cancelled');
    else if (state === undefined) {
      // Its assignment may yet arrive, and must not start then.
      this.generations.admit(ref);
      this.host.post({ type: 'task_result', ...refOf(ref), outcome: 'cancelled' });
    }
  }

  told(ref: AttemptRef, lastMessage: number): void {
    this.running.get(attemptKey(ref))?.told(lastMessage);
  }

  acknowledge(key: string): void {
    if (this.stateOf(key) === 'finished') this.host.journal.drop(key);
  }

  releaseAll(): void {
    for (const attempt of this.running.values()) attempt.stop('released');
  }

  report(): ReportEntry[] {
    return [...this.host.journal.entries].map(([key, entry]) => {
      const state = this.stateOf(key) ?? 'lost';
      return { ...refOf(entry), state, ...(state === 'finished' && { result: entry.report }) };
    });
  }

  /** Acts on the hub's answer to one entry of `report`. The attempt may have finished since. */
  reconcile(reported: ReportEntry, action: ReconcileAction): void {
    const key = attemptKey(reported);
    const attempt = this.running.get(key);
    this.host.logger.info({ ...refOf(reported), state: reported.state, action }, 'attempt reconciled');
    if (reported.state !== 'running') {
      if (action !== 'continue') this.host.journal.drop(key);
      else this.host.postResult(key);
    } else if (action !== 'continue') attempt?.stop('cancelled');
    else if (attempt?.lastProgress) this.attemptHost.progress(attempt, attempt.lastProgress);
  }

  private stateOf(key: string): ReportEntry['state'] | undefined {
    if (this.running.has(key) || this.suspended.has(key)) return 'running';
    const entry = this.host.journal.entries.get(key);
    return entry && (entry.report ? 'finished' : 'lost');
  }

  private finish(attempt: Attempt, report: AttemptReport): void {
    const { key, assignment } = attempt;
    const { task_id, generation } = assignment;
    const lastSeq = this.host.spool.end(key);
    if (lastSeq !== undefined) report.last_seq = lastSeq;
    this.running.delete(key);
    if (this.newestOfTask.get(task_id) === attempt) this.newestOfTask.delete(task_id);
    if (attempt.isSuspended) {
      this.suspended.add(key);
      this.host.changed();
      return;
    }
    this.host.journal.hold(key, { task_id, generation, report });
    this.host.postResult(key);
  }
}
