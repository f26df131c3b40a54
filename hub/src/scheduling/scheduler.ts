import type { Clock, Timer } from '../../../shared/src/clock.js';
import type { Logger } from '../../../shared/src/node/logger.js';
import { messageOf } from '../../../shared/src/problem.js';
import { tickMs } from '../core/meta.js';
import type { RuleSettings } from '../core/model.js';
import { StoreUnavailable } from '../store/db/sql.js';
import type { Commit, Store } from '../store/store.js';
import type { Sidecars } from './sidecars.js';

const RETRY_MS = 500;
/** Every task has these, and its history keeps them. They are logged at debug level. */
const ROUTINE_EVENTS = new Set(['submitted', 'assigned', 'started', 'iteration_started', 'completed', 'cancelled']);

const inWords = (type: string): string => type.replace(/^agent_/, 'sidecar_').replaceAll('_', ' ');

/** Delivers what each commit has to say, and wakes the store for its earliest timer. A restart loses nothing here. */
export class Scheduler {
  private timer: Timer | undefined;
  private wakeAt = Number.POSITIVE_INFINITY;
  private monitoredAt = Number.NEGATIVE_INFINITY;
  private isSweeping = false;
  private isStopped = false;
  private dispatchState: 'idle' | 'busy' | 'again' = 'idle';
  private firing: Promise<void> | undefined;
  private firesAgain = false;
  private outage: string | undefined;
  private unsubscribe: (() => void) | undefined;

  constructor(
    private readonly store: Store,
    private readonly sidecars: Sidecars,
    private readonly settings: RuleSettings,
    private readonly clock: Clock,
    private readonly logger: Logger,
  ) {}

  /** The first sweep ends the sessions of an earlier run, so it comes before any sidecar is let in. */
  async start(): Promise<void> {
    this.unsubscribe = this.store.subscribe((commit) => this.onCommit(commit));
    await this.sweep();
  }

  async stop(): Promise<void> {
    this.isStopped = true;
    this.timer?.cancel();
    await this.firing;
    await this.store.sessions.leave().catch((error) => this.noteFault(error));
    this.unsubscribe?.();
  }

  private onCommit({ leavesWork, messages, events, sweepInMs }: Commit): void {
    for (const [sessionId, forSession] of messages) this.sidecars.deliver(sessionId, forSession);
    const isVerbose = this.logger.isLevelEnabled('debug');
    for (const event of events) {
      if (!ROUTINE_EVENTS.has(event.type)) this.logger.info({ ...event }, inWords(event.type));
      else if (isVerbose) this.logger.debug({ ...event }, inWords(event.type));
    }
    if (sweepInMs !== undefined) this.wakeIn(sweepInMs);
    if (leavesWork && this.sidecars.size > 0) void this.dispatch();
  }

  private async dispatch(): Promise<void> {
    const wasIdle = this.dispatchState === 'idle';
    this.dispatchState = 'again';
    if (!wasIdle) return;
    while (this.dispatchState === 'again' && !this.isStopped) {
      this.dispatchState = 'busy' as typeof this.dispatchState;
      await this.store.sessions.dispatch().catch((error) => this.noteFault(error));
    }
    this.dispatchState = 'idle';
  }

  /** Beside the sweeps, since a large batch must not hold up the other timers. */
  private async fireSchedules(): Promise<void> {
    const options = { isStopped: () => this.isStopped, onFault: (error: unknown) => this.noteFault(error) };
    do {
      this.firesAgain = false;
      const nextInMs = await this.store.schedules.fireDue(options).catch(options.onFault);
      if (typeof nextInMs === 'number') this.wakeIn(nextInMs);
    } while (this.firesAgain && !this.isStopped);
    this.firing = undefined;
  }

  private wakeIn(ms: number): void {
    const at = this.clock.monotonic() + ms;
    if (at >= this.wakeAt || this.isStopped) return;
    this.wakeAt = at;
    this.timer?.cancel();
    if (!this.isSweeping) this.timer = this.clock.after(ms, () => void this.sweep());
  }

  private async sweep(): Promise<void> {
    const { sessions } = this.store;
    const startedAt = this.clock.monotonic();
    const tick = tickMs(this.settings);
    this.isSweeping = true;
    this.wakeAt = startedAt + tick;
    // Timers can make sweeps far more frequent than the monitor needs to be.
    const monitors = startedAt - this.monitoredAt >= tick / 2;
    if (monitors) this.monitoredAt = startedAt;
    const outcomes = await Promise.allSettled([
      sessions.sweep(() => this.sidecars.held()),
      monitors ? sessions.monitor() : undefined,
    ]);
    const [swept] = outcomes;
    for (const outcome of outcomes) if (outcome.status === 'rejected') this.noteFault(outcome.reason);
    if (swept.status === 'fulfilled') {
      for (const session of swept.value) this.sidecars.dismiss(session.id);
      if (this.outage !== undefined) this.logger.info('the store is back');
      this.outage = undefined;
      this.firesAgain = true;
      if (!this.isStopped) this.firing ??= this.fireSchedules();
    }
    const nextMs = swept.status === 'fulfilled' ? this.wakeAt - this.clock.monotonic() : Math.min(tick, RETRY_MS);
    this.isSweeping = false;
    this.wakeAt = Number.POSITIVE_INFINITY;
    this.wakeIn(Math.max(1, nextMs));
  }

  private noteFault(error: unknown): void {
    if (!(error instanceof StoreUnavailable)) this.logger.error({ err: error }, 'scheduling failed');
    else if (this.outage !== messageOf(error)) {
      this.outage = messageOf(error);
      this.logger.error({ error: this.outage }, 'the store is unavailable');
    }
  }
}
