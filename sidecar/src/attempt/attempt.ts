import { type Clock, every, type Timer } from '../../../shared/src/clock.js';
import type { HubMessage } from '../../../shared/src/messages.js';
import type { Logger } from '../../../shared/src/node/logger.js';
import { messageOf } from '../../../shared/src/problem.js';
import type { AttemptReport } from '../../../shared/src/result.js';
import type { LogStream } from '../../../shared/src/task.js';
import type { Secrets } from '../output/secrets.js';
import { failedReport } from './attempt-failure.js';
import { DeliveryBound } from './delivery-bound.js';
import { fitReport } from './fit-report.js';
import { type LiveFeed, Logbook, type Progress } from './logbook.js';
import { undelivered } from './report-warnings.js';
import { timeoutMessage } from './timeout-message.js';

export type Assignment = HubMessage<'task_assign'>;
type StopReason = 'timeout' | 'cancelled' | 'released';

/** The steps of one attempt. */
export interface Pipeline {
  /** At which level the sidecar logs the attempt's start and end. */
  readonly logLevel: 'info' | 'debug';
  /**
   * Runs under the deadline. Once stopped it returns soon with what it has; the attempt keeps the result and the
   * usage, and sets the outcome and the failure itself.
   */
  run(): Promise<AttemptReport>;
  /** Whether `run` has left anything for `deliver`. */
  readonly hasDelivery: boolean;
  /**
   * Runs after `run` however that ended, with the attempt's true outcome and a bound of its own, and returns the
   * report to send. Time in which the hub is away does not count against the bound.
   */
  deliver(report: AttemptReport, signal: AbortSignal): Promise<AttemptReport>;
  /** Follows `deliver` once its report is in the journal. If it is not called, the next start delivers again. */
  cleanUp?(): Promise<void>;
  /** How long the attempt ran before the sidecar restarted. */
  readonly earlierMs?: number;
}

export interface AttemptHost {
  clock: Clock;
  killGraceMs: number;
  secrets: Secrets;
  logger: Logger;
  /** May throw, which fails the attempt. */
  createPipeline(attempt: Attempt): Pipeline;
  isLinked(): boolean;
  log(attempt: Attempt, stream: LogStream, text: string): void;
  progress(attempt: Attempt, progress: Progress): void;
  /** Keeps the report that stands if the sidecar dies during delivery. */
  save(attempt: Attempt, report: AttemptReport): void;
}

/** The hub gives up on an attempt that is past its deadline and silent, and frees its concurrency key. */
const STILL_STOPPING_MS = 15_000;
/** A pipeline that has been told to stop is left behind if it takes this much longer than `kill_grace`. */
const ABANDON_MARGIN_MS = 5_000;
const RELEASED_DELIVERY_MS = { linked: 15_000, unlinked: 2_000 };
/** For a delivery that keeps a newer attempt waiting. */
const SUPERSEDED_DELIVERY_MS = 2_000;

/** One attempt: its pipeline races the deadline and any order to stop, and then what it made is delivered. */
export class Attempt implements LiveFeed {
  readonly logbook: Logbook;
  /** The latest of each part, to repeat after a reconnect. */
  lastProgress?: Progress;
  /** The sidecar stops before it could deliver. The attempt has no result until the next start has done that. */
  isSuspended = false;
  /** The last of its task's messages that the hub has named. */
  lastMessage: number;
  /** Called when that rises. */
  onTold?: () => void;
  private startedAt: number;
  private reason?: StopReason;
  /** Worded at the deadline, while it is still known what was running. */
  private timeoutText = '';
  private controller?: AbortController;
  private readonly listeners: (() => void)[] = [];
  private released = false;
  private stopNotices?: Timer;
  private delivery?: DeliveryBound;
  private successor?: { mayStart: Promise<void>; letStart(): void };
  private stage: 'working' | 'delivering' | 'over' = 'working';

  /** One that `isResumed` ran before the sidecar restarted, and only has its delivery left. */
  constructor(
    readonly key: string,
    readonly assignment: Assignment,
    private readonly host: AttemptHost,
    readonly isResumed = false,
  ) {
    this.startedAt = host.clock.monotonic();
    this.lastMessage = assignment.last_message ?? 0;
    this.logbook = new Logbook(this, host.secrets.masker(assignment.task.env), host.clock);
  }

  /** Aborts at the deadline, on a cancel and on a release. Made on first use; `onStop` is cheaper. */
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

  get isHubAway(): boolean {
    return !this.host.isLinked();
  }

  /** Until the deadline. */
  get leftMs(): number {
    return this.startedAt + this.assignment.timeout_ms - this.host.clock.monotonic();
  }

  onStop(listener: () => void): void {
    if (this.reason) listener();
    else this.listeners.push(listener);
  }

  told(lastMessage: number): void {
    if (lastMessage <= this.lastMessage) return;
    this.lastMessage = lastMessage;
    this.onTold?.();
  }

  /** For text that is already masked. All other text goes through `logbook`. */
  log(stream: LogStream, text: string): void {
    // The hub would take a resumed attempt's log for a repeat of its beginning.
    if (text && this.stage !== 'over' && !this.isResumed) this.host.log(this, stream, text);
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

  /** The first reason stands, and a pipeline that has ended keeps its own outcome. */
  stop(reason: StopReason): void {
    if (reason === 'released' && !this.released) {
      this.released = true;
      this.hurryDelivery();
    }
    if (this.reason || this.stage !== 'working') return;
    this.reason = reason;
    if (reason === 'timeout') {
      this.timeoutText = timeoutMessage(this.assignment.timeout_ms, this.logbook.activity, this.host.clock.monotonic());
    }
    this.stopNotices = every(this.host.clock, STILL_STOPPING_MS, () => this.progress({}));
    this.controller?.abort();
    for (const listener of this.listeners) listener();
  }

  /** Stops it for a newer attempt of its task. Resolves once the two cannot meet in one folder. */
  giveWay(): Promise<void> | undefined {
    this.stop('cancelled');
    if (this.stage === 'over' || (this.stage === 'delivering' && !this.deliversFromSharedFolder)) return undefined;
    if (!this.successor) {
      let letStart!: () => void;
      const mayStart = new Promise<void>((resolve) => {
        letStart = resolve;
      });
      this.successor = { mayStart, letStart };
      this.hurryDelivery();
    }
    return this.successor.mayStart;
  }

  /** Never rejects. `predecessor` is what `giveWay` of the task's older attempt returned. */
  async perform(predecessor?: Promise<void>): Promise<AttemptReport> {
    const deadline = this.host.clock.after(this.assignment.timeout_ms, () => this.stop('timeout'));
    if (predecessor) await predecessor;
    let pipeline: Pipeline | undefined;
    let report: AttemptReport | undefined;
    try {
      pipeline = this.reason ? undefined : this.host.createPipeline(this);
      this.startedAt -= pipeline?.earlierMs ?? 0;
      if (pipeline) this.note(pipeline.logLevel, this.isResumed ? 'saving what an attempt left' : 'attempt started');
      report = pipeline && (await this.race(pipeline.run().catch(failedReport)));
    } catch (error) {
      report = failedReport(error);
    }
    deadline.cancel();
    this.stage = 'delivering';
    report = this.logbook.seal(this.judge(report));
    if (pipeline?.hasDelivery) report = await this.deliver(pipeline, report);
    this.stage = 'over';
    this.stopNotices?.cancel();
    this.note(pipeline?.logLevel ?? 'info', 'attempt ended', report);
    this.successor?.letStart();
    return this.complete(report);
  }

  /** Each attempt has a checkout of its own, but a `cwd` is the same for all. */
  private get deliversFromSharedFolder(): boolean {
    const { workspace, artifacts } = this.assignment.task;
    return !workspace && Boolean(artifacts?.length);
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
    // A run that has asked was to end anyway.
    if (!this.reason || (this.reason === 'timeout' && report.question)) return report;
    if (this.reason !== 'timeout') return { ...report, outcome: this.reason, failure: undefined };
    return { ...report, outcome: 'failed', failure: { code: 'timeout', message: this.timeoutText } };
  }

  private async deliver(pipeline: Pipeline, report: AttemptReport): Promise<AttemptReport> {
    const { clock, isLinked } = this.host;
    const cutShort = (why: string): AttemptReport => undelivered(report, Boolean(this.assignment.task.workspace), why);
    const bound = new DeliveryBound(clock, isLinked, () => this.progress({ phase: 'deliver' }));
    // It notes the report on disk before it first waits, so the journal never has a report that it lacks.
    const delivering = pipeline.deliver(report, bound.signal).catch((error) => cutShort(messageOf(error)));
    this.host.save(this, this.complete(cutShort('the sidecar stopped while it delivered them')));
    this.delivery = bound;
    this.hurryDelivery();
    if (!this.deliversFromSharedFolder) this.successor?.letStart();
    const delivered = (await Promise.race([delivering, bound.expired])) ?? (await this.awaitLoser(delivering));
    this.delivery = undefined;
    bound.end();
    const sealed = this.logbook.seal(delivered ?? cutShort('their delivery ran out of time'));
    if (!pipeline.cleanUp) return sealed;
    // A hub that hears of a release can go on at once, from the last checkpoint.
    this.isSuspended = this.released && bound.signal.aborted && !(report.outcome === 'released' && isLinked());
    if (this.isSuspended) return sealed;
    this.host.save(this, this.complete(sealed));
    await pipeline.cleanUp();
    return sealed;
  }

  private hurryDelivery(): void {
    if (this.released) this.delivery?.shorten(RELEASED_DELIVERY_MS[this.host.isLinked() ? 'linked' : 'unlinked']);
    if (this.successor && this.deliversFromSharedFolder) this.delivery?.shorten(SUPERSEDED_DELIVERY_MS);
  }

  private note(level: Pipeline['logLevel'], message: string, report?: AttemptReport): void {
    const { task_id, generation, runner } = this.assignment;
    const details = { task_id, generation, runner, outcome: report?.outcome, failure: report?.failure?.code };
    this.host.logger[level](details, message);
  }

  private complete(report: AttemptReport): AttemptReport {
    const fitted = fitReport(report);
    fitted.duration_ms = Math.round(this.host.clock.monotonic() - this.startedAt);
    return fitted;
  }
}
