import type { Clock, Timer } from '../../../shared/src/clock.js';
import { formatDuration } from '../../../shared/src/duration.js';
import type { ReportedFailure } from '../../../shared/src/result.js';
import type { Policy } from './policy.js';

/** The progressive timeout: one limit until the first output, another for each silence after it. */
export class SilenceWatch {
  private heard = false;
  private held = false;
  private ended = false;
  private quietSince: number;
  private timer?: Timer;

  constructor(
    private readonly clock: Clock,
    private readonly policy: Policy,
    private readonly onSilence: (failure: ReportedFailure) => void,
  ) {
    this.quietSince = clock.monotonic();
    // However short the limit, there is nothing to stop yet.
    this.check(false);
  }

  activity(): void {
    this.quietSince = this.clock.monotonic();
    if (this.heard) return;
    this.heard = true;
    this.check();
  }

  hold(held: boolean): void {
    if (held === this.held) return;
    this.held = held;
    this.quietSince = this.clock.monotonic();
    this.check();
  }

  end(): void {
    this.ended = true;
    this.timer?.cancel();
  }

  private check(mayExpire = true): void {
    this.timer?.cancel();
    const firstOutputMs = this.heard ? null : this.policy.firstOutputMs;
    const limitMs = firstOutputMs ?? this.policy.silenceMs;
    if (limitMs === null || this.held || this.ended) return;
    const leftMs = this.quietSince + limitMs - this.clock.monotonic();
    if (leftMs > 0 || !mayExpire) {
      // Deferred, so that output which waited while this process stalled is seen first.
      this.timer = this.clock.after(Math.max(0, leftMs), () => this.clock.defer(() => this.check()));
      return;
    }
    this.end();
    const what = this.heard ? 'printed nothing more for' : 'printed nothing in its first';
    const key = firstOutputMs === null ? 'silence_timeout' : 'first_output_timeout';
    this.onSilence({
      code: this.heard ? 'stalled' : 'no_output',
      message: `The runner ${what} ${formatDuration(limitMs)} and was stopped. If that is normal, raise "${key}" in its policy.`,
      terminated_early: true,
    });
  }
}
