import { type Clock, every, type Timer } from '../../../shared/src/clock.js';
import { formatDuration } from '../../../shared/src/duration.js';
import { messageOf } from '../../../shared/src/problem.js';
import type { AttemptReport } from '../../../shared/src/result.js';
import type { LogStream } from '../../../shared/src/task.js';
import { failedReport } from './attempt-failure.js';
import { fitReport, withWarning } from './fit-report.js';
import type { Assignment, AttemptScope, CreateWork, Progress, Work } from './work.js';

export type StopReason = 'timeout' | 'cancelled' | 'released';

export interface AttemptHost {
  clock: Clock;
  killGraceMs: number;
  createWork: CreateWork;
  isLinked(): boolean;
  log(attempt: Attempt, stream: LogStream, text: string): void;
  progress(attempt: Attempt, progress: Progress): void;
  /** Keeps the report that stands if the sidecar dies during delivery. */
  save(attempt: Attempt, report: AttemptReport): void;
}

/** Work that has been told to stop is left behind if it takes this much longer than `kill_grace`. */
const ABANDON_MARGIN_MS = 5_000;
const DELIVERY_MS = 10 * 60_000;
const DELIVERY_TICK_MS = 5_000;
const HURRIED_DELIVERY_MS = { linked: 15_000, unlinked: 2_000 };

function undelivered(report: AttemptReport, why: string): AttemptReport {
  return withWarning(report, 'delivery_incomplete', `The patch or artifacts may be missing: ${why}.`);
}

/** One attempt: its work races the deadline and any order to stop, and then what it made is delivered. */
export class Attempt implements AttemptScope {
  /** The latest of each part, to repeat after a reconnect. */
  lastProgress?: Progress;
  private readonly startedAt: number;
  private reason?: StopReason;
  private controller?: AbortController;
  private readonly listeners: (() => void)[] = [];
  private hurried = false;
  private hurryDelivery?: () => void;
  private stage: 'working' | 'delivering' | 'over' = 'working';

  constructor(
    readonly key: string,
    readonly assignment: Assignment,
    private readonly host: AttemptHost,
  ) {
    this.startedAt = host.clock.monotonic();
  }

  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.reason) this.controller.abort();
    return this.controller.signal;
  }

  get stopping(): boolean {
    return this.reason !== undefined;
  }

  get timedOut(): boolean {
    return this.reason === 'timeout';
  }

  onStop(listener: () => void): void {
    if (this.reason) listener();
    else this.listeners.push(listener);
  }

  log(stream: LogStream, text: string): void {
    if (text && this.stage !== 'over') this.host.log(this, stream, text);
  }

  progress(progress: Progress): void {
    if (this.stage === 'over') return;
    const last = this.lastProgress;
    this.lastProgress = {
      phase: progress.phase ?? last?.phase,
      iteration: progress.iteration ?? last?.iteration,
      usage: progress.usage ?? last?.usage,
    };
    this.host.progress(this, progress);
  }

  /** The first reason stands, and work that has ended keeps its own outcome. */
  stop(reason: StopReason): void {
    if (reason === 'released' && !this.hurried) {
      this.hurried = true;
      this.hurryDelivery?.();
    }
    if (this.reason || this.stage !== 'working') return;
    this.reason = reason;
    this.controller?.abort();
    for (const listener of this.listeners) listener();
  }

  /** Never rejects. `predecessor` is an older attempt of the same task, which must be gone first. */
  async perform(predecessor?: Promise<unknown>): Promise<AttemptReport> {
    const deadline = this.host.clock.after(this.assignment.timeout_ms, () => this.stop('timeout'));
    if (predecessor) await predecessor;
    let work: Work | undefined;
    let report: AttemptReport | undefined;
    try {
      work = this.reason ? undefined : this.host.createWork(this);
      report = work && (await this.race(work.run().catch(failedReport)));
    } catch (error) {
      report = failedReport(error);
    }
    deadline.cancel();
    this.stage = 'delivering';
    report = this.judge(report);
    if (work?.deliver) report = await this.deliver(work.deliver.bind(work), report);
    this.stage = 'over';
    return this.complete(report);
  }

  private async race(running: Promise<AttemptReport>): Promise<AttemptReport | undefined> {
    const stopped = new Promise<undefined>((resolve) => this.onStop(() => resolve(undefined)));
    return (await Promise.race([running, stopped])) ?? this.awaitLoser(running);
  }

  private async awaitLoser<T>(loser: Promise<T>): Promise<T | undefined> {
    let patience: Timer | undefined;
    const abandoned = new Promise<undefined>((resolve) => {
      patience = this.host.clock.after(this.host.killGraceMs + ABANDON_MARGIN_MS, () => resolve(undefined));
    });
    return Promise.race([loser, abandoned]).finally(() => patience?.cancel());
  }

  private judge(made: AttemptReport | undefined): AttemptReport {
    const report: AttemptReport = made ?? { outcome: 'failed' };
    if (!report.usage && this.lastProgress?.usage) report.usage = this.lastProgress.usage;
    if (!this.reason) return report;
    if (this.reason !== 'timeout') return { ...report, outcome: this.reason, failure: undefined };
    const limit = formatDuration(this.assignment.timeout_ms);
    const message = `The attempt was stopped at its deadline of ${limit}. Raise "timeout" if it needs longer.`;
    return { ...report, outcome: 'failed', failure: { code: 'timeout', message } };
  }

  private async deliver(deliver: NonNullable<Work['deliver']>, report: AttemptReport): Promise<AttemptReport> {
    const { clock, isLinked } = this.host;
    this.host.save(this, this.complete(undelivered(report, 'the sidecar stopped while it delivered them')));
    const bound = new AbortController();
    const expired = new Promise<undefined>((resolve) =>
      bound.signal.addEventListener('abort', () => resolve(undefined)),
    );
    let spentMs = 0;
    const timers = [
      every(clock, DELIVERY_TICK_MS, () => {
        if (!isLinked()) return;
        spentMs += DELIVERY_TICK_MS;
        // The hub gives up on an attempt that is past its deadline and silent.
        this.progress({ phase: 'deliver' });
        if (spentMs >= DELIVERY_MS) bound.abort();
      }),
    ];
    this.hurryDelivery = () => {
      timers.push(clock.after(HURRIED_DELIVERY_MS[isLinked() ? 'linked' : 'unlinked'], () => bound.abort()));
    };
    if (this.hurried) this.hurryDelivery();
    const delivering = deliver(report, bound.signal).catch((error) => undelivered(report, messageOf(error)));
    const delivered = (await Promise.race([delivering, expired])) ?? (await this.awaitLoser(delivering));
    this.hurryDelivery = undefined;
    for (const timer of timers) timer.cancel();
    return delivered ?? undelivered(report, 'their delivery ran out of time');
  }

  private complete(report: AttemptReport): AttemptReport {
    const fitted = fitReport(report);
    fitted.duration_ms = Math.round(this.host.clock.monotonic() - this.startedAt);
    return fitted;
  }
}
