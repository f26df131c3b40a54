import type { Timer } from '../../../shared/src/clock.js';
import type { ReportedFailure } from '../../../shared/src/result.js';
import type { Attempt } from '../attempt/attempt.js';
import type { ErrorMatch } from '../detection/error-patterns.js';
import { ErrorWatch } from '../detection/error-watch.js';
import { POLICIES } from '../detection/policy.js';
import { SilenceWatch } from '../detection/silence-watch.js';
import type { ProcessEnd } from '../process/types.js';
import type { CommandRequest, RunControl } from './command-types.js';
import type { Host } from './host.js';

const CHANCE_TO_EXIT_MS = 1_000;
/** With the chance to exit, this has a doomed process gone within 5s. */
const LONGEST_GRACE_MS = 2_000;

const NEXT_STEPS: Record<string, string> = {
  rate_limited: 'Wait for the limit to reset, or give the runner fewer slots.',
  auth_failed: "Check the runner's credentials, and that its variables are in pass_env.",
  model_unavailable: "Check the model's name, and that this account may use it.",
  provider_error: "Check the provider's status and this machine's network.",
};

/** Early failure detection for one process: decides when to stop it, and remembers why. */
export class RunGuard implements RunControl {
  private readonly silence: SilenceWatch;
  private readonly errors?: ErrorWatch;
  private chanceToExit?: Timer;
  private verdict?: ReportedFailure;
  private exited = false;

  constructor(
    private readonly host: Pick<Host, 'clock' | 'logger'>,
    private readonly attempt: Pick<Attempt, 'assignment' | 'stopping' | 'logbook'>,
    { policy = POLICIES.off, errorPatterns = [], read }: CommandRequest,
    private readonly stopProcess: (maxGraceMs?: number) => void,
  ) {
    const { clock } = host;
    this.silence = new SilenceWatch(clock, policy, (failure) => this.condemn(failure));
    if (policy.killOnError && !read) {
      this.errors = new ErrorWatch(clock, errorPatterns, (match) => this.onMatch(match));
    }
  }

  activity(): void {
    this.silence.activity();
  }

  stderr(text: string, held?: string): void {
    this.errors?.push(text, held);
  }

  holdSilence(held: boolean): void {
    this.silence.hold(held);
  }

  stop(): void {
    if (!this.exited) this.stopProcess(LONGEST_GRACE_MS);
  }

  onExit(): void {
    this.exited = true;
    this.silence.end();
    this.chanceToExit?.cancel();
  }

  /** Call it once all output has been read. A process that printed an error and then exited 0 has not failed. */
  conclude(end: ProcessEnd): ReportedFailure | undefined {
    this.onExit();
    this.errors?.flush();
    if (end.stopped) return this.verdict;
    return end.code !== 0 && !end.limit && this.errors?.match ? matchFailure(this.errors.match) : undefined;
  }

  private onMatch(match: ErrorMatch): void {
    this.note({ code: match.code, line: match.line }, 'standard error matched an error pattern');
    const failure = { ...matchFailure(match), terminated_early: true };
    if (this.exited) return;
    this.chanceToExit ??= this.host.clock.after(CHANCE_TO_EXIT_MS, () => this.condemn(failure, LONGEST_GRACE_MS));
  }

  private condemn(failure: ReportedFailure, maxGraceMs?: number): void {
    if (this.verdict || this.attempt.stopping) return;
    this.verdict = failure;
    this.note({ code: failure.code, reason: failure.message }, 'stopping the runner early');
    this.attempt.logbook.say(`Stopping the runner early: ${failure.code}`);
    this.stopProcess(maxGraceMs);
  }

  private note(details: object, message: string): void {
    const { task_id, generation, runner } = this.attempt.assignment;
    this.host.logger.warn({ task_id, generation, runner, ...details }, message);
  }
}

function matchFailure({ code, line }: ErrorMatch): ReportedFailure {
  return { code, message: `The runner reported: "${line}". ${NEXT_STEPS[code]}` };
}
