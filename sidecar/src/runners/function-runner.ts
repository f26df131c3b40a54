import type { Timer } from '../../../shared/src/clock.js';
import { messageOf } from '../../../shared/src/problem.js';
import { SilenceWatch } from '../detection/silence-watch.js';
import type { Job } from '../execution/job.js';
import type { RunnerFunction, RunnerTools } from '../settings/runner-function.js';
import { emptyOutputWarning, isEmpty, readAnswer } from './answer.js';
import type { Runner, RunRequest, RunResult } from './runner.js';

function resultOf(answer: unknown): RunResult {
  if (typeof answer === 'string') return { output: answer };
  if (answer === undefined || answer === null) return { output: '' };
  return { output: '', ...readAnswer(answer, "The function's answer") };
}

/** One call of a function. It cannot be killed, so once told to stop it is awaited for `kill_grace` and then left. */
class Call implements RunnerTools {
  private controller?: AbortController;
  private readonly silence?: SilenceWatch;
  private grace?: Timer;
  private verdict?: RunResult['failure'];
  private settled = false;

  constructor(
    private readonly job: Job,
    readonly cwd: string,
    private readonly resolve: (result: RunResult) => void,
  ) {
    const { policy } = job;
    job.scope.onStop(() => this.stop());
    if (policy.firstOutputMs === null && policy.silenceMs === null) return;
    this.silence = new SilenceWatch(job.host.clock, policy, (failure) => {
      job.host.logger.warn({ task_id: job.task_id, code: failure.code }, 'stopping the runner early');
      this.verdict = failure;
      this.stop();
    });
  }

  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.grace) this.controller.abort();
    return this.controller.signal;
  }

  readonly log = (line: string): void => {
    if (this.settled) return;
    const text = String(line);
    this.silence?.activity();
    this.job.log('stdout', text.endsWith('\n') ? text : `${text}\n`);
  };

  async run(handler: RunnerFunction, { prompt, iteration }: RunRequest): Promise<void> {
    try {
      const result = resultOf(await handler(this.job.taskFor(prompt, iteration), this));
      if (this.job.policy.expectOutput && !this.grace && isEmpty(result)) {
        result.warnings = [...(result.warnings ?? []), emptyOutputWarning()];
      }
      this.settle(result);
    } catch (error) {
      if (!this.grace && error instanceof Error && error.stack) this.job.log('stderr', `${error.stack}\n`);
      this.settle({ output: '', failure: { code: 'exit_code', message: `The function threw: ${messageOf(error)}` } });
    }
  }

  private stop(): void {
    if (this.settled || this.grace) return;
    this.silence?.end();
    this.grace = this.job.host.clock.after(this.job.host.killGraceMs, () => this.settle({ output: '' }));
    this.controller?.abort();
  }

  private settle(result: RunResult): void {
    this.settled = true;
    this.silence?.end();
    this.grace?.cancel();
    this.resolve(this.verdict ? { ...result, failure: this.verdict } : result);
  }
}

export function functionRunner(handler: RunnerFunction): Runner {
  return {
    run: (job, request) =>
      new Promise((resolve, reject) => {
        if (job.scope.stopping) resolve({ output: '' });
        else new Call(job, request.folder, resolve).run(handler, request).catch(reject);
      }),
  };
}
