import type { Clock, Timer } from '../../../../shared/src/clock.js';
import { formatDuration } from '../../../../shared/src/duration.js';
import type { ReportedFailure } from '../../../../shared/src/result.js';
import type { Policy } from '../../detection/policy.js';
import { SilenceWatch } from '../../detection/silence-watch.js';
import type { Fault } from '../presets/faults.js';
import { LONGEST_RETRY_DELAY_MS } from '../presets/patience.js';
import type { RunState } from '../presets/run-state.js';

/** How long an agent that has done no work may put off its next try. */
const IDLE_RETRY_DELAY_MS = 20_000;

/**
 * Stops an agent that is getting nowhere. Only signs of its model count against silence, since one that retries for ever
 * may print logs and updates all the while.
 */
export class Headway {
  /** Set if it was stopped for its silence. */
  silence?: ReportedFailure;
  /** What the agent has yet to do, as the end of a sentence. */
  awaited = 'answer';
  /** The agent tells when it asks its model, and has done so. */
  hasAsked = false;
  private readonly watch: SilenceWatch;
  private hasLatestFailed = false;
  private nextTry?: Timer;
  private readonly deadlines = new Set<Timer>();

  constructor(
    private readonly state: RunState,
    private readonly policy: Policy,
    private readonly clock: Clock,
    private readonly stop: () => void,
  ) {
    this.watch = new SilenceWatch(clock, policy, (failure) => this.onSilence(failure));
  }

  progressed(): void {
    this.watch.activity();
    this.nextTry?.cancel();
  }

  holdSilence(held: boolean): void {
    this.watch.hold(held);
  }

  requestBegan(): void {
    // A subagent's requests may show no other sign of success.
    if (!this.hasLatestFailed) this.state.retry = undefined;
    this.hasAsked = true;
    this.hasLatestFailed = false;
    this.progressed();
  }

  /** No agent says how long it means to wait, and one that obeys a `retry-after` may wait for hours. */
  requestFailed(fault: Fault): void {
    const { state, policy, clock } = this;
    state.narration.note(`A request to the model failed: ${fault.message}`);
    state.retrying(fault);
    this.hasLatestFailed = true;
    this.nextTry?.cancel();
    if (!policy.killOnError || !this.hasAsked) return;
    this.nextTry = clock.after(state.worked ? LONGEST_RETRY_DELAY_MS : IDLE_RETRY_DELAY_MS, this.stop);
  }

  /** Fails the run after `ms`, unless the timer is cancelled. */
  failAfter(ms: number, fault: Fault): Timer {
    const timer = this.clock.after(ms, () => {
      this.state.end({ kind: 'fault', fault });
      this.stop();
    });
    this.deadlines.add(timer);
    return {
      cancel: (): void => {
        timer.cancel();
        this.deadlines.delete(timer);
      },
    };
  }

  end(): void {
    this.watch.end();
    for (const timer of [this.nextTry, ...this.deadlines]) timer?.cancel();
  }

  private onSilence(failure: ReportedFailure): void {
    const { firstOutputMs, silenceMs } = this.policy;
    const isFirst = failure.code === 'no_output' && firstOutputMs !== null;
    const limit = formatDuration((isFirst ? firstOutputMs : silenceMs) ?? 0);
    const advice = `If that is normal, raise "${isFirst ? 'first_output_timeout' : 'silence_timeout'}" in its policy.`;
    this.silence = {
      ...failure,
      message: `The agent was stopped after ${limit} in which it did not ${this.awaited}. ${advice}`,
    };
    this.stop();
  }
}
