import type { SavedSession } from '../../../shared/src/checkpoint.js';
import { type Clock, sleep } from '../../../shared/src/clock.js';
import type { AttemptContext } from '../../../shared/src/messages.js';
import { messageOf } from '../../../shared/src/problem.js';
import type { Attempt } from '../attempt/attempt.js';
import { overridePolicy } from '../detection/policy.js';
import type { Executor } from '../execution/executor.js';
import type { ConfiguredRunner, RunRequest, RunResult } from '../runners/runner.js';
import type { RunnerTask } from '../settings/runner-function.js';
import { Budget } from './budget.js';
import type { Prompts } from './prompts.js';
import type { TranscriptFile } from './transcript-file.js';
import type { TravellingSession } from './travelling-session.js';

export interface Turn extends Prompts, Pick<RunRequest, 'schema' | 'withholdSchema'> {
  iteration: number;
}

const PAUSE_BEFORE_RETRY_MS = 1_000;
const PAUSE_FOR_LOGIN_MS = 3_000;

/** The runs of one attempt's runner, which share a folder, a budget and, for an agent, a session. */
export class Conversation {
  readonly budget: Budget;
  readonly invocations: NonNullable<RunResult['invocation']>[] = [];
  readonly editedFiles = new Set<string>();
  /** The latest run, with the latest answer if it gave none itself. */
  last?: RunResult;
  private session?: { session: string; holder: string };
  private retriedIn = 1;

  constructor(
    private readonly attempt: Attempt,
    private readonly executor: Executor,
    private readonly configured: ConfiguredRunner,
    private readonly clock: Clock,
    readonly folder: string,
    private readonly context: AttemptContext | undefined,
    private readonly kept: { session: TravellingSession; transcript: TranscriptFile } | undefined,
  ) {
    const { task, spent_usd = 0 } = attempt.assignment;
    this.budget = new Budget(task.max_cost_usd, spent_usd);
    const previous = context?.previous;
    if (previous?.session_id) this.session = { session: previous.session_id, holder: previous.task_id };
  }

  /** The task as a runner, a check or a setup command gets it. */
  taskFor(iteration: number, prompt: string = this.attempt.assignment.task.prompt ?? ''): RunnerTask {
    const { task_id: id, generation, task: spec } = this.attempt.assignment;
    const { model } = this.configured.settings;
    const task: RunnerTask = Object.assign({ id, generation, iteration, prompt }, spec);
    task.prompt = prompt;
    if (model !== undefined) task.model ??= model;
    if (this.context?.dependencies.length) task.dependencies = this.context.dependencies;
    return task;
  }

  /** Takes over the session of the work that this attempt continues. If it cannot, a new session will start. */
  async restoreSession(saved: SavedSession, download: (file: string) => Promise<void>): Promise<void> {
    const { attempt, executor, folder } = this;
    const { logbook, signal } = attempt;
    const holder = attempt.assignment.task_id;
    // What this machine has under that id may be older than the work, or newer.
    this.session = undefined;
    const fetchArchive = async (): Promise<string> => {
      const file = executor.folder.file('earlier-session.gz');
      await download(file);
      return file;
    };
    try {
      const request = { saved, download: fetchArchive, holder, folder, masker: logbook.masker, signal };
      const restored = await this.configured.runner.restoreSession?.(request, executor);
      if (!restored) return;
      this.session = { session: restored.id, holder };
      this.kept?.session.rests(restored, this.budget.usage);
      if (restored.id !== saved.id) logbook.say(`The session ${saved.id} goes on as a copy, ${restored.id}.`);
    } catch (error) {
      signal.throwIfAborted();
      logbook.say(`The earlier session cannot be restored, so a new one starts: ${messageOf(error)}`);
    }
  }

  /** From the second iteration on, each may retry one `provider_error`, which would else cost the earlier ones. */
  async ask(turn: Turn): Promise<RunResult> {
    const { attempt } = this;
    const run = await this.runSignedIn(turn);
    const mayRetry = turn.iteration > this.retriedIn && !this.budget.spent();
    if (run.failure?.code !== 'provider_error' || !mayRetry || attempt.stopping) return run;
    this.retriedIn = turn.iteration;
    attempt.logbook.say(`Retrying iteration ${turn.iteration} in place: ${run.failure.message}`);
    await sleep(this.clock, PAUSE_BEFORE_RETRY_MS, attempt.signal);
    return attempt.stopping ? run : this.run(turn);
  }

  /** Runs once more after a refused login, if another run may have renewed it just then. */
  private async runSignedIn(turn: Turn): Promise<RunResult> {
    const { attempt } = this;
    const run = await this.run(turn);
    if (run.fault !== 'login_race' || this.budget.spent()) return run;
    attempt.logbook.say(`Trying once more, in case another run has renewed the login: ${run.failure?.message}`);
    await sleep(this.clock, PAUSE_FOR_LOGIN_MS, attempt.signal);
    return attempt.stopping ? run : this.run(turn);
  }

  /** Makes `run` the attempt's answer. */
  adopt(run: RunResult): void {
    const { last } = this;
    const kept = last && run.output === '' && { output: last.output, truncated: last.truncated };
    this.last = last ? { ...run, ...kept, sessionId: run.sessionId ?? last.sessionId } : run;
  }

  private async run({ prompt, resumePrompt, iteration, schema, withholdSchema }: Turn): Promise<RunResult> {
    const { attempt, budget, session } = this;
    const { session: travelling, transcript } = this.kept ?? {};
    const { runner, settings } = this.configured;
    const task = this.taskFor(iteration, prompt);
    const request: RunRequest = {
      task,
      folder: this.folder,
      policy: overridePolicy(overridePolicy(runner.abilities.policy, settings.policy), task.policy),
      resume: session && { ...session, prompt: resumePrompt },
      schema,
      withholdSchema,
      budgetUsd: budget.leftUsd(),
      onUsage: (usage) => {
        const total = budget.totalWith(usage);
        travelling?.used(total);
        attempt.progress({ usage: total });
      },
      onSession: (growing) => travelling?.grows(growing),
      onEntry: (entry) => transcript?.add({ ...entry, iteration }),
    };
    const run = await runner.run(request, attempt, this.executor);
    this.charge(run);
    travelling?.rests(run.resting, budget.usage);
    if (run.sessionId) this.session = { session: run.sessionId, holder: attempt.assignment.task_id };
    for (const file of run.editedFiles ?? []) this.editedFiles.add(file);
    if (run.invocation) this.invocations.push(run.invocation);
    for (const { code, message } of run.warnings ?? []) attempt.logbook.warn(code, message);
    this.adopt(run);
    return run;
  }

  private charge(run: RunResult): void {
    const { attempt, budget } = this;
    if (run.usage) {
      budget.charge(run.usage);
      attempt.progress({ usage: budget.usage });
    }
    const ranToItsEnd = !run.failure && !attempt.stopping;
    if (!budget.misses(run, ranToItsEnd)) return;
    const { runner, settings } = this.configured;
    const cause = `the runner ${settings.name} reports no cost${ranToItsEnd ? '' : ' for a run that is cut short'}`;
    const message = `"max_cost_usd" cannot be enforced: ${cause}. ${runner.abilities.costAdvice}`;
    attempt.logbook.warn('cost_limit_not_enforced', message);
  }
}
