import type { AttemptReport, CheckResult, TaskResult } from '../../../shared/src/result.js';
import { SHELL_RUNNER } from '../../../shared/src/statuses.js';
import type { Job } from '../execution/job.js';
import { runChecks } from './commands.js';
import type { Conversation, Turn } from './conversation.js';
import { feedbackPrompts, type Prompts } from './prompts.js';
import type { StructuredOutput } from './structured-output.js';

type Ending = Pick<AttemptReport, 'outcome' | 'failure'>;

const DEFAULT_ITERATIONS = 3;

/** Run, check, feed the failures back, until the checks pass or a budget is spent. */
export class Iterations {
  private count = 0;
  private checks?: CheckResult[];

  constructor(
    private readonly job: Job,
    private readonly folder: string,
    private readonly conversation: Conversation,
    private readonly structured: StructuredOutput | undefined,
  ) {}

  /** Throws once the job is stopped. `result` still has what was done by then. */
  async run(opening: Prompts): Promise<Ending> {
    const { job, conversation } = this;
    const most = job.settings.name === SHELL_RUNNER ? 1 : (job.task.max_iterations ?? DEFAULT_ITERATIONS);
    let prompts = opening;
    while (this.count < most) {
      const spent = conversation.budget.spent();
      if (spent) {
        // Earlier attempts may have spent it all, and their work has not been checked here yet.
        if (this.count === 0) await this.verify();
        return this.partial('cost_limit_reached', spent);
      }
      const iteration = ++this.count;
      if (iteration > 1) job.say(`Iteration ${iteration} of ${most}.`);
      const run = await job.phase('run', () => this.ask({ ...prompts, iteration }), iteration);
      job.signal.throwIfAborted();
      if (run.failure) return { outcome: 'failed', failure: run.failure };
      const passed = await this.verify();
      if (run.limitReached) return this.partial('agent_limit_reached', run.limitReached);
      if (passed) return { outcome: 'completed' };
      prompts = feedbackPrompts(opening, this.checks ?? []);
    }
    return this.partial(
      'checks_failed',
      `The checks still fail after ${most} ${most === 1 ? 'iteration' : 'iterations'}`,
    );
  }

  result(): Partial<TaskResult> {
    const { last } = this.conversation;
    const { checks } = this;
    return {
      output: last?.output,
      truncated: last?.truncated,
      exit_code: last?.exitCode,
      data: last?.data,
      session_id: last?.sessionId,
      iterations: this.count,
      verification: checks && { passed: checks.every(({ passed }) => passed), checks },
    };
  }

  private async ask(turn: Turn): ReturnType<Conversation['ask']> {
    const { conversation, structured } = this;
    if (!structured) return conversation.ask(turn);
    const run = await structured.ask(conversation, turn);
    conversation.adopt(run);
    return run;
  }

  private async verify(): Promise<boolean> {
    this.checks = await runChecks(this.job, this.folder, this.count);
    return this.checks?.every(({ passed }) => passed) ?? true;
  }

  private partial(code: string, cause: string): Ending {
    this.job.warn(code, `${cause}.`);
    this.job.say(`${cause}. The task ends here, with its work saved.`);
    return { outcome: 'partial_pass' };
  }
}
