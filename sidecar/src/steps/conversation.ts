import { sleep } from '../../../shared/src/clock.js';
import type { AttemptContext } from '../../../shared/src/messages.js';
import type { Job } from '../execution/job.js';
import type { AgentRequest, AgentRun } from '../runners/presets/agent-run.js';
import { Budget } from './budget.js';
import type { Prompts } from './prompts.js';

export interface Turn extends Prompts, Pick<AgentRequest, 'iteration' | 'schema' | 'withholdSchema'> {}

const PAUSE_BEFORE_RETRY_MS = 1_000;

/** The runs of one attempt's runner, which share a folder, a budget and, for an agent, a session. */
export class Conversation {
  readonly budget: Budget;
  readonly invocations: NonNullable<AgentRun['invocation']>[] = [];
  /** The latest run, with the latest answer if it gave none itself. */
  last?: AgentRun;
  private session?: { id: string; holder: string };
  private retriedIn = 1;

  constructor(
    private readonly job: Job,
    private readonly folder: string,
    previous: AttemptContext['previous'] | undefined,
  ) {
    this.budget = new Budget(job);
    if (previous?.session_id) this.session = { id: previous.session_id, holder: previous.task_id };
  }

  /** From the second iteration on, each may retry one `provider_error`, which would else cost the earlier ones. */
  async ask(turn: Turn): Promise<AgentRun> {
    const run = await this.run(turn);
    const mayRetry = turn.iteration > this.retriedIn && !this.budget.spent();
    if (run.failure?.code !== 'provider_error' || !mayRetry || this.job.signal.aborted) return run;
    this.retriedIn = turn.iteration;
    this.job.say(`Retrying iteration ${turn.iteration} in place: ${run.failure.message}`);
    await sleep(this.job.host.clock, PAUSE_BEFORE_RETRY_MS, this.job.signal);
    return this.job.signal.aborted ? run : this.run(turn);
  }

  /** Makes `run` the attempt's answer. */
  adopt(run: AgentRun): void {
    const { last } = this;
    const kept = last && run.output === '' && { output: last.output, truncated: last.truncated };
    this.last = { ...run, ...kept, sessionId: run.sessionId ?? last?.sessionId };
  }

  private async run({ resumePrompt, ...turn }: Turn): Promise<AgentRun> {
    const { job, budget, session } = this;
    const request: AgentRequest = {
      ...turn,
      folder: this.folder,
      session: session?.id,
      resume: session && { holder: session.holder, prompt: resumePrompt },
      budgetUsd: budget.leftUsd(),
      onUsage: (usage) => budget.show(usage),
    };
    const run: AgentRun = await job.runner.run(job, request);
    budget.charge(run);
    if (run.sessionId) this.session = { id: run.sessionId, holder: job.task_id };
    if (run.invocation) this.invocations.push(run.invocation);
    for (const { code, message } of run.warnings ?? []) job.warn(code, message);
    this.adopt(run);
    return run;
  }
}
