import { abridged } from '../../../shared/client/result-text.js';
import type { SavedSession } from '../../../shared/src/checkpoint.js';
import { type Clock, sleep } from '../../../shared/src/clock.js';
import { LIMITS } from '../../../shared/src/limits.js';
import type { AttemptContext } from '../../../shared/src/messages.js';
import { messageOf } from '../../../shared/src/problem.js';
import type { Attempt } from '../attempt/attempt.js';
import { overridePolicy } from '../detection/policy.js';
import type { Executor } from '../execution/executor.js';
import type { AskServer } from '../runners/ask-server.js';
import type { ConfiguredRunner, RunRequest, RunResult } from '../runners/runner.js';
import type { RunnerTask } from '../settings/runner-function.js';
import { modelFor } from '../settings/runner-settings.js';
import { whyPause } from './batch-cap.js';
import { Budget } from './budget.js';
import { newsNote, wholeDialogue } from './dialogue-notes.js';
import { Interruption } from './interruption.js';
import { Mailbox } from './mailbox.js';
import { type Prompts, steeredPrompts, withNote } from './prompts.js';
import type { Resources } from './resources.js';
import type { TranscriptFile } from './transcript-file.js';
import type { TravellingSession } from './travelling-session.js';

export interface Turn extends Prompts, Pick<RunRequest, 'schema' | 'withholdSchema'> {
  iteration: number;
}

const UNREADABLE_QUESTION = 'The runner was stopped for a question, which could not be read';
const TOOL_NOT_LOADED =
  'The agent did not load the tool for asking, so it could ask nobody. Check that its settings allow MCP servers in this folder.';
const PAUSE_BEFORE_RETRY_MS = 1_000;
const PAUSE_FOR_LOGIN_MS = 3_000;

/** The runs of one attempt's runner, which share a folder, a budget and, for an agent, a session. */
export class Conversation {
  readonly budget: Budget;
  readonly mailbox: Mailbox;
  readonly invocations: NonNullable<RunResult['invocation']>[] = [];
  readonly editedFiles = new Set<string>();
  /** The latest run, with the latest answer if it gave none itself. */
  last?: RunResult;
  private session?: { session: string; holder: string };
  private retriedIn = 1;
  private readonly clock: Clock;

  constructor(
    private readonly attempt: Attempt,
    private readonly executor: Executor,
    private readonly configured: ConfiguredRunner,
    private readonly resources: Pick<Resources, 'host' | 'hub'>,
    readonly folder: string,
    private readonly context: AttemptContext | undefined,
    private readonly kept: { session: TravellingSession; transcript: TranscriptFile } | undefined,
  ) {
    const { host, hub } = resources;
    const { task, spent_usd = 0 } = attempt.assignment;
    this.budget = new Budget(task.max_cost_usd, spent_usd);
    this.clock = host.clock;
    this.mailbox = new Mailbox(attempt, hub, context);
    kept?.session.rests(undefined, undefined, this.mailbox.heard);
    const previous = context?.previous;
    if (previous?.session_id) this.session = { session: previous.session_id, holder: previous.task_id };
  }

  /** The task as a runner, a check or a setup command gets it. */
  taskFor(iteration: number, prompt: string = this.attempt.assignment.task.prompt ?? ''): RunnerTask {
    const { task_id: id, generation, task: spec } = this.attempt.assignment;
    const model = modelFor(this.configured.settings, spec.tier);
    const task: RunnerTask = Object.assign({ id, generation, iteration, prompt }, spec);
    task.prompt = prompt;
    if (model !== undefined) task.model ??= model;
    if (this.context?.dependencies.length) task.dependencies = this.context.dependencies;
    if (this.context?.recalled) task.recalled = this.context.recalled;
    const { messages } = this.mailbox;
    if (messages.length > 0) task.messages = messages.map(({ delivery: _delivery, ...message }) => message);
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
      this.kept?.session.rests(restored, this.budget.usage, this.mailbox.heard);
      if (restored.id !== saved.id) logbook.say(`The session ${saved.id} goes on as a copy, ${restored.id}.`);
    } catch (error) {
      signal.throwIfAborted();
      logbook.say(`The earlier session cannot be restored, so a new one starts: ${messageOf(error)}`);
    }
  }

  /** Whether a message has come that the runner should get now. */
  get hasNews(): boolean {
    return this.mailbox.hasNews && this.configured.runner.abilities.takesPrompts && !this.budget.spent();
  }

  whyPause(): Promise<string | undefined> {
    return whyPause(this.attempt, this.resources, this.budget.usage);
  }

  /** Runs the runner, and again for each message that comes meanwhile. */
  async ask(first: Turn): Promise<RunResult> {
    for (let turn = first; ; ) {
      const run = await this.runWithRetry(turn);
      if (run.failure || run.question || run.limitReached || this.attempt.stopping) return run;
      if (!this.hasNews)
        return run.gaveWay ? { ...run, limitReached: this.budget.spent() ?? UNREADABLE_QUESTION } : run;
      const pause = await this.whyPause();
      if (pause) return { ...run, pause };
      if (run.hasResponded !== false) turn = { ...turn, ...steeredPrompts(turn) };
    }
  }

  /** From the second iteration on, each may retry one `provider_error`, which would else cost the earlier ones. */
  private async runWithRetry(turn: Turn): Promise<RunResult> {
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

  private async run(turn: Turn): Promise<RunResult> {
    const { attempt, budget, mailbox } = this;
    const { runner, settings } = this.configured;
    const fetching = mailbox.fetch();
    if (fetching) await fetching;
    const interruption = new Interruption(this.clock, settings.steer_wait);
    const asking = mailbox.mayAsk && runner.abilities.takesTools ? await this.offerTool(interruption) : undefined;
    const request = this.requestFor(turn, interruption, asking);
    for (const { by, text } of mailbox.news) if (by !== null) attempt.logbook.say(`Passing on, from ${by}: ${text}`);
    const given = mailbox.handOut(() => {
      if (runner.abilities.takesPrompts && interruption.request())
        attempt.logbook.say('A message has come for the runner.');
    });
    if (given > (mailbox.heard ?? 0)) this.kept?.session.willHear(given);
    let run: RunResult;
    try {
      run = await runner.run(request, attempt, this.executor);
    } finally {
      interruption.end();
      asking?.close();
    }
    if (run.hasResponded && asking?.wasLoaded() === false) attempt.logbook.warn('cannot_ask', TOOL_NOT_LOADED);
    run = this.withQuestion(run, interruption.question ?? run.question);
    mailbox.takeBack((run.hasResponded ?? !(run.failure || run.gaveWay || attempt.stopping)) ? given : undefined);
    this.charge(run);
    this.kept?.session.rests(run.resting, budget.usage, mailbox.heard);
    if (run.sessionId) this.session = { session: run.sessionId, holder: attempt.assignment.task_id };
    for (const file of run.editedFiles ?? []) this.editedFiles.add(file);
    if (run.invocation) this.invocations.push(run.invocation);
    for (const { code, message } of run.warnings ?? []) attempt.logbook.warn(code, message);
    this.adopt(run);
    return run;
  }

  private requestFor(turn: Turn, interruption: Interruption, asking: AskServer | undefined): RunRequest {
    const { attempt, budget, session, mailbox } = this;
    const { session: travelling, transcript } = this.kept ?? {};
    const { runner, settings } = this.configured;
    const { iteration, schema, withholdSchema } = turn;
    const dialogue = runner.abilities.takesPrompts && wholeDialogue(mailbox.messages);
    const task = this.taskFor(iteration, dialogue ? withNote(turn.prompt, dialogue) : turn.prompt);
    return {
      task,
      folder: this.folder,
      policy: overridePolicy(overridePolicy(runner.abilities.policy, settings.policy), task.policy),
      resume: session && { ...session, prompt: withNote(turn.resumePrompt, newsNote(mailbox.unheard)) },
      schema,
      withholdSchema,
      budgetUsd: budget.leftUsd(),
      askTool: asking?.tool,
      onAsking: () => interruption.expectEnd(),
      onGiveWay: (listener) => interruption.listen(listener),
      onUsage: (usage) => {
        const total = budget.totalWith(usage);
        travelling?.used(total);
        attempt.progress({ usage: total });
      },
      onSession: (growing) => travelling?.grows(growing),
      onEntry: (entry) => transcript?.add({ ...entry, iteration }),
    };
  }

  private async offerTool(interruption: Interruption): Promise<AskServer> {
    // Loaded on demand, as the presets are.
    const { openAskServer } = await import('../runners/ask-server.js');
    return openAskServer(this.executor, (question) => interruption.ask(question));
  }

  /** A run that has asked is not done, so how it ended after that does not matter. */
  private withQuestion(run: RunResult, question: string | undefined): RunResult {
    if (question === undefined) return run;
    if (this.mailbox.mayAsk) return { ...run, question, failure: undefined, fault: undefined };
    const { assignment, logbook } = this.attempt;
    const unasked = { ...run, question: undefined };
    const quoted = abridged(logbook.masker.mask(question));
    if (assignment.task.wait_for_answer !== undefined) {
      return {
        ...unasked,
        limitReached: `The runner has one more question than the ${LIMITS.questions} that a task may ask: ${quoted}`,
      };
    }
    logbook.warn('invalid_result', `The task has no "wait_for_answer", so nobody was asked: ${quoted}`);
    return unasked;
  }

  private charge(run: RunResult): void {
    const { attempt, budget } = this;
    if (run.usage) {
      budget.charge(run.usage);
      attempt.progress({ usage: budget.usage });
    }
    const ranToItsEnd = !run.failure && !run.gaveWay && !attempt.stopping;
    if (!budget.misses(run, ranToItsEnd)) return;
    const { runner, settings } = this.configured;
    const cause = `the runner ${settings.name} reports no cost${ranToItsEnd ? '' : ' for a run that is cut short'}`;
    const message = `"max_cost_usd" cannot be enforced: ${cause}. ${runner.abilities.costAdvice}`;
    attempt.logbook.warn('cost_limit_not_enforced', message);
  }
}
