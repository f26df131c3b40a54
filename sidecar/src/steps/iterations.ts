import type { AttemptReport, CheckResult, TaskResult } from '../../../shared/src/result.js';
import type { Attempt } from '../attempt/attempt.js';
import type { RunResult } from '../runners/runner.js';
import type { Conversation, Turn } from './conversation.js';
import { feedbackPrompts, type Prompts } from './prompts.js';

type Ending = Pick<AttemptReport, 'outcome' | 'failure'>;

/** The two halves of an iteration. */
export interface IterationSteps {
  ask(turn: Turn): Promise<RunResult>;
  /** Absent when the task has no checks. */
  verify?(iteration: number): Promise<CheckResult[]>;
}

/** Run, check, feed the failures back, until the checks pass or a budget is spent. */
export class Iterations {
  private count = 0;
  private checks?: CheckResult[];

  constructor(
    private readonly attempt: Pick<Attempt, 'logbook' | 'stopping'>,
    private readonly conversation: Pick<Conversation, 'budget' | 'last'>,
    private readonly steps: IterationSteps,
  ) {}

  /** Returns early once the attempt is stopped. `result` still has what was done by then. */
  async run(opening: Prompts, most: number): Promise<Ending> {
    const { attempt, conversation, steps } = this;
    let prompts = opening;
    while (this.count < most) {
      const spent = conversation.budget.spent();
      if (spent) {
        // Earlier attempts may have spent it all, and their work has not been checked here yet.
        if (this.count === 0) this.checks = await steps.verify?.(0);
        return this.partial('cost_limit_reached', spent);
      }
      const iteration = ++this.count;
      if (iteration > 1) attempt.logbook.say(`Iteration ${iteration} of ${most}.`);
      const run = await steps.ask({ prompt: prompts.prompt, resumePrompt: prompts.resumePrompt, iteration });
      if (run.failure || attempt.stopping) return { outcome: 'failed', failure: run.failure };
      if (steps.verify) this.checks = await steps.verify(iteration);
      if (run.limitReached) return this.partial('agent_limit_reached', run.limitReached);
      if (!this.checks || allPassed(this.checks)) return { outcome: 'completed' };
      prompts = feedbackPrompts(opening, this.checks);
    }
    return this.partial(
      'checks_failed',
      `The checks still fail after ${most} ${most === 1 ? 'iteration' : 'iterations'}`,
    );
  }

  /** Fields that have their default value are left out. */
  result(): Partial<TaskResult> {
    const { last } = this.conversation;
    const { checks, count } = this;
    return {
      output: last?.output || undefined,
      truncated: last?.truncated || undefined,
      exit_code: last?.exitCode ?? undefined,
      data: last?.data,
      session_id: last?.sessionId,
      iterations: count === 1 ? undefined : count,
      verification: checks && { passed: allPassed(checks), checks },
    };
  }

  private partial(code: string, cause: string): Ending {
    const { logbook } = this.attempt;
    logbook.warn(code, `${cause}.`);
    logbook.say(`${cause}. The task ends here, with its work saved.`);
    return { outcome: 'partial_pass' };
  }
}

const allPassed = (checks: readonly CheckResult[]): boolean => checks.every(({ passed }) => passed);
