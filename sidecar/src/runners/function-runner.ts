import type { Timer } from '../../../shared/src/clock.js';
import { messageOf } from '../../../shared/src/problem.js';
import type { Attempt } from '../attempt/attempt.js';
import { POLICIES } from '../detection/policy.js';
import { SilenceWatch } from '../detection/silence-watch.js';
import type { Host } from '../execution/host.js';
import type { RunnerFunction, RunnerTools } from '../settings/runner-function.js';
import { COST_IN_ANSWER, emptyOutputWarning, isEmpty, readAnswer } from './answer.js';
import type { Abilities, Runner, RunRequest, RunResult } from './runner.js';

type CallHost = Pick<Host, 'clock' | 'logger' | 'killGraceMs'>;

const FUNCTION: Abilities = {
  takesPrompts: true,
  readsOnlyPrompt: false,
  takesTools: false,
  editsFolder: false,
  isInProcess: true,
  hasCircuit: false,
  policy: POLICIES.off,
  costAdvice: COST_IN_ANSWER,
};

function resultOf(answer: unknown): RunResult {
  if (typeof answer === 'string') return { output: answer };
  if (answer === undefined || answer === null) return { output: '' };
  return { output: '', ...readAnswer(answer, "The function's answer") };
}

/** One call of a function. It cannot be killed, so once told to stop it is awaited for `kill_grace` and then left. */
class Call implements RunnerTools {
  readonly cwd: string;
  private controller?: AbortController;
  private readonly silence?: SilenceWatch;
  private grace?: Timer;
  private verdict?: RunResult['failure'];
  private settled = false;

  constructor(
    private readonly host: CallHost,
    private readonly attempt: Attempt,
    private readonly request: RunRequest,
    private readonly resolve: (result: RunResult) => void,
  ) {
    const { policy, folder, task } = request;
    this.cwd = folder;
    attempt.onStop(() => this.stop());
    if (policy.firstOutputMs === null && policy.silenceMs === null) return;
    this.silence = new SilenceWatch(host.clock, policy, (failure) => {
      host.logger.warn({ task_id: task.id, code: failure.code }, 'stopping the runner early');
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
    this.attempt.logbook.write('stdout', text.endsWith('\n') ? text : `${text}\n`);
  };

  async run(handler: RunnerFunction): Promise<void> {
    try {
      const result = resultOf(await handler(this.request.task, this));
      if (this.request.policy.expectOutput && !this.grace && isEmpty(result)) {
        result.warnings = [...(result.warnings ?? []), emptyOutputWarning()];
      }
      this.settle(result);
    } catch (error) {
      if (!this.grace && error instanceof Error && error.stack)
        this.attempt.logbook.write('stderr', `${error.stack}\n`);
      this.settle({ output: '', failure: { code: 'exit_code', message: `The function threw: ${messageOf(error)}` } });
    }
  }

  private stop(): void {
    if (this.settled || this.grace) return;
    this.silence?.end();
    this.grace = this.host.clock.after(this.host.killGraceMs, () => this.settle({ output: '' }));
    this.controller?.abort();
  }

  private settle(result: RunResult): void {
    this.settled = true;
    this.silence?.end();
    this.grace?.cancel();
    this.resolve(this.verdict ? { ...result, failure: this.verdict } : result);
  }
}

export function functionRunner(handler: RunnerFunction, host: CallHost): Runner {
  return {
    abilities: FUNCTION,
    run: (request, attempt) =>
      new Promise((resolve, reject) => {
        if (attempt.stopping) resolve({ output: '' });
        else new Call(host, attempt, request, resolve).run(handler).catch(reject);
      }),
  };
}
