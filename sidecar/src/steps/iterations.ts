import { abridged } from '../../../shared/client/result-text.js';
import type { AttemptReport, CheckResult, TaskResult } from '../../../shared/src/result.js';
import type { Attempt } from '../attempt/attempt.js';
import type { RunResult } from '../runners/runner.js';
import type { Checked } from './commands.js';
import type { Conversation, Turn } from './conversation.js';
import { feedbackPrompts, type Prompts, steeredPrompts, withNote } from './prompts.js';
import type { Verifier } from './verifier.js';

export type Ending = Pick<AttemptReport, 'outcome' | 'failure' | 'question' | 'paused'>;

/** The two halves of an iteration. */
export interface IterationSteps {
  ask(turn: Turn): Promise<RunResult>;
  /** Resolves to the checks that did not pass. */
  verify(iteration: number): Promise<Checked[]>;
}

/** Run, check, feed the failures back, until the checks pass or a budget is spent. */
export class Iterations {
  private count = 0;
  /** In place of a runner's answer. */
  private remark?: string;

  constructor(
    private readonly attempt: Pick<Attempt, 'logbook' | 'stopping'>,
    private readonly conversation: Pick<Conversation, 'budget' | 'last' | 'hasNews' | 'whyPause'>,
    private readonly steps: IterationSteps,
    /** Absent when the task has no checks. */
    private readonly verifier: Verifier | undefined,
  ) {}

  /** For merged work with no conflict. The runner is asked only if a check fails or a message comes, and then `most` times. */
  async catchUp(opening: Prompts, most: number): Promise<Ending> {
    const { attempt, steps, verifier } = this;
    const failed = await steps.verify(0);
    const isTold = this.conversation.hasNews;
    if (isTold && failed.length === 0) return this.run(opening, most);
    if (!verifier || failed.length === 0) {
      this.remark = `The work is up to date, and ${verifier ? 'its checks pass' : 'has no checks'}. The runner was not called.`;
      attempt.logbook.say(this.remark);
      return { outcome: 'completed' };
    }
    const hopeless = !isTold && this.endIfUnable(failed);
    if (hopeless) return hopeless;
    if (most === 0) return this.partial('checks_failed', `After the merge this fails: ${verifier.describe(failed)}`);
    return this.runOnFailures(opening, most, failed);
  }

  /** For work that stopped between two iterations. The runner has yet to hear which checks fail. */
  async carryOn(opening: Prompts, most: number): Promise<Ending> {
    const failed = await this.steps.verify(0);
    if (failed.length === 0) return this.run(opening, most);
    return this.endIfUnable(failed) ?? this.runOnFailures(opening, most, failed);
  }

  /** Returns early once the attempt is stopped. `result` still has what was done by then. */
  async run(opening: Prompts, allowed: number, first: Prompts = opening): Promise<Ending> {
    const { attempt, conversation, steps, verifier } = this;
    let most = allowed;
    let prompts = first;
    let failed: Checked[] = [];
    while (this.count < most) {
      const spent = conversation.budget.spent();
      if (spent) {
        // Earlier attempts may have spent it all, and their work has not been checked here yet.
        if (this.count === 0) failed = await steps.verify(0);
        return this.partial('cost_limit_reached', spent + this.stillFailing(failed));
      }
      const pause = this.count > 0 && (await conversation.whyPause());
      if (pause) return this.pause(pause);
      const iteration = ++this.count;
      if (iteration > 1) attempt.logbook.say(`Iteration ${iteration} of ${most}.`);
      const run = await steps.ask({ prompt: prompts.prompt, resumePrompt: prompts.resumePrompt, iteration });
      if (run.pause) return this.pause(run.pause);
      if (run.question) return this.wait(run.question);
      if (run.failure || attempt.stopping) return { outcome: 'failed', failure: run.failure };
      if (verifier) failed = await steps.verify(iteration);
      if (run.limitReached) return this.partial('agent_limit_reached', run.limitReached + this.stillFailing(failed));
      // A message that came during the checks gets an iteration of its own.
      if (conversation.hasNews) most++;
      else {
        const ending = failed.length === 0 ? { outcome: 'completed' as const } : this.endIfUnable(failed);
        if (ending) return ending;
      }
      const failedBefore = (check: CheckResult): boolean => verifier?.failedBefore(check) ?? false;
      prompts = failed.length === 0 ? steeredPrompts(opening) : feedbackPrompts(opening, failed, failedBefore);
    }
    const rounds = `${most} ${most === 1 ? 'iteration' : 'iterations'}`;
    return this.partial(
      'checks_failed',
      `${verifier?.describe(failed)} still ${failed.length === 1 ? 'fails' : 'fail'} after ${rounds}`,
    );
  }

  /** Fields that have their default value are left out. */
  result(): Partial<TaskResult> {
    const { last } = this.conversation;
    const { count } = this;
    return {
      output: last?.output || this.remark,
      truncated: last?.truncated || last?.dataPast !== undefined || undefined,
      exit_code: last?.exitCode ?? undefined,
      data: last?.data,
      session_id: last?.sessionId,
      iterations: count === 1 ? undefined : count,
      verification: this.verifier?.result(),
    };
  }

  private runOnFailures(opening: Prompts, most: number, failed: readonly Checked[]): Promise<Ending> {
    const { prompt, resumePrompt } = feedbackPrompts(opening, failed, () => false);
    return this.run(opening, most, { prompt, resumePrompt: withNote(opening.resumePrompt, resumePrompt) });
  }

  private pause(cause: string): Ending {
    if (this.attempt.stopping) return { outcome: 'failed' };
    this.attempt.logbook.say(`${cause}. The task saves its work, and waits.`);
    return { outcome: 'released', paused: true };
  }

  /** Another round would be paid for, and could not mend a check that cannot run. */
  private endIfUnable(failed: readonly Checked[]): Ending | undefined {
    const unable = failed.filter(({ verdict }) => verdict === 'cannot_run');
    if (unable.length === 0) return undefined;
    return this.partial('check_cannot_run', `A check could not run: ${this.verifier?.describe(unable)}`);
  }

  private stillFailing(failed: readonly Checked[]): string {
    return failed.length > 0 ? `. Still failing: ${this.verifier?.describe(failed)}` : '';
  }

  private wait(question: string): Ending {
    const { logbook } = this.attempt;
    const spent = this.conversation.budget.spent();
    if (spent) {
      const quoted = abridged(logbook.masker.mask(question));
      return this.partial('cost_limit_reached', `${spent}, so it could not act on an answer to this: "${quoted}"`);
    }
    logbook.say(`The task saves its work, and waits for an answer to this: ${question}`);
    return { outcome: 'released', question };
  }

  private partial(code: string, cause: string): Ending {
    const { logbook } = this.attempt;
    logbook.warn(code, `${cause}.`);
    logbook.say(`${cause}. The attempt ends here, with its work saved.`);
    return { outcome: 'partial_pass' };
  }
}
