import type { Clock } from '../../../../shared/src/clock.js';
import type { FailureCode } from '../../../../shared/src/failures.js';
import { messageOf } from '../../../../shared/src/problem.js';
import type { Usage } from '../../../../shared/src/result.js';
import { addUsage, NO_USAGE, roundUsd } from '../../../../shared/src/usage.js';
import type { Attempt } from '../../attempt/attempt.js';
import { AttemptFailure } from '../../attempt/attempt-failure.js';
import type { CommandResult } from '../../execution/command-types.js';
import type { Executor } from '../../execution/executor.js';
import { commandSetting, type PresetName, type RunnerSettings } from '../../settings/runner-settings.js';
import { priced } from '../prices.js';
import type { RunRequest, RunResult } from '../runner.js';
import { type CliPlace, homeOf, placeOf } from './cli-home.js';
import { commandLine } from './command-line.js';
import { conclude } from './conclude.js';
import { type FileAccount, LaunchSession } from './launch-session.js';
import { fuller, usageSince, withEarlier } from './metering.js';
import { Narration } from './narration.js';
import type { Invocation, Preset } from './preset.js';
import { canTravel } from './restore-session.js';
import { RunState } from './run-state.js';
import { findSessionFile } from './session-file.js';
import type { SessionLedger, SessionUse } from './session-ledger.js';
import { withForm } from './strict-schema.js';
import { Watch } from './watch.js';

/** An agent CLI, as one runner of this sidecar has it. */
interface Cli {
  name: PresetName;
  preset: Preset;
  settings: RunnerSettings;
  ledger: SessionLedger;
  clock: Clock;
  /** How many of its runs are going on, and how many there have been. */
  runs: { open: number; begun: number };
}

/** One start of the CLI. `before` is what the resumed session had used. */
interface Launch {
  prompt: string;
  session?: string;
  before?: Usage;
}

interface Launched {
  run: RunResult;
  state: RunState;
}

const LEAST_BUDGET_USD = 0.000_001;

/** A new session would meet these too. */
const NOT_THE_SESSIONS_FAULT: ReadonlySet<string> = new Set<FailureCode>([
  'auth_failed',
  'rate_limited',
  'provider_error',
  'wake_failed',
  'refused',
]);

/** Runs the CLI once, in the request's session if that can be resumed, and else in a new one. */
export class PresetRun {
  private readonly use: SessionUse;
  private readonly place: CliPlace;
  private readonly travels: boolean;
  /** What a launch used that failed to resume. */
  private usedEarlier?: Usage;
  /** What `cli.runs` was as this run began. */
  private readonly others: Cli['runs'];

  constructor(
    private readonly cli: Cli,
    private readonly request: RunRequest,
    private readonly attempt: Pick<Attempt, 'logbook' | 'stopping' | 'leftMs'>,
    private readonly executor: Executor,
  ) {
    this.others = { ...cli.runs };
    this.place = placeOf(executor, request.folder);
    this.travels = canTravel(cli.preset.sessions, this.place);
    this.use = { holder: request.task.id, place: this.travels ? undefined : request.folder };
  }

  async run(): Promise<RunResult> {
    const { runs } = this.cli;
    runs.open++;
    runs.begun++;
    try {
      return await this.resumeOrBegin();
    } finally {
      runs.open--;
    }
  }

  private async resumeOrBegin(): Promise<RunResult> {
    const { ledger, preset } = this.cli;
    const { task, resume } = this.request;
    if (task.model?.startsWith('-')) throw new AttemptFailure('invalid_task', 'A "model" must not begin with "-".');
    await ledger.forgetOld();
    const entry = resume && ledger.claim(resume.session, resume.holder, this.use);
    let editedEarlier: string[] = [];
    if (entry) {
      await this.mendSession(resume.session);
      const { run, state } = await this.deliver({
        prompt: resume.prompt,
        session: resume.session,
        before: entry.totals,
      });
      if (!this.failedToResume(run, state.worked)) return run;
      editedEarlier = run.editedFiles ?? [];
      this.usedEarlier = run.usage;
      if (run.failure && run.fault !== 'session_missing') this.attempt.logbook.say(run.failure.message);
      this.attempt.logbook.say(`${preset.title} cannot resume the earlier session here, so it starts a new one.`);
    }
    const { run } = await this.deliver({ prompt: task.prompt });
    return { ...run, editedFiles: [...new Set([...editedEarlier, ...(run.editedFiles ?? [])])] };
  }

  private async mendSession(id: string): Promise<void> {
    const { sessions } = this.cli.preset;
    const home = sessions.beforeResume && homeOf(sessions, this.place);
    const file = home && (await findSessionFile(sessions, { ...home, id }));
    if (!file) return;
    await sessions.beforeResume?.(file).catch((error) => {
      this.attempt.logbook.say(`The session may lack its last turn: ${messageOf(error)}`);
    });
  }

  /**
   * A leading slash may name a command or a skill of the user's, which only the CLI knows. If the CLI then answers by
   * itself, the prompt is sent again as text.
   */
  private async deliver(start: Launch): Promise<Launched> {
    const asText = { ...start, prompt: ` ${start.prompt}` };
    if (this.cli.preset.costlyCommands?.test(start.prompt)) return this.launch(asText);
    const first = await this.launch(start);
    if (!first.state.skippedModel || !start.prompt.startsWith('/') || this.attempt.stopping) return first;
    this.attempt.logbook.say(
      `${this.cli.preset.title} took the prompt for a command of its own, so it is sent as text.`,
    );
    return this.launch(asText);
  }

  /** A session may be too long, damaged, or of another version or account, and no CLI says so in words that last. */
  private failedToResume({ fault, failure }: RunResult, hasAnswer: boolean): boolean {
    if (fault) return fault === 'session_missing' || fault === 'context_full';
    if (!failure || hasAnswer || this.attempt.stopping || !this.travels) return false;
    return !NOT_THE_SESSIONS_FAULT.has(failure.code);
  }

  private async launch(start: Launch): Promise<Launched> {
    const { preset, settings, clock } = this.cli;
    const { task, folder, policy, schema: wanted, askTool } = this.request;
    const budgetUsd = this.budgetLeft();
    const { logbook } = this.attempt;
    const { model } = task;
    const schema = this.handOverSchema();
    const own = { args: settings.args, repositorySettings: settings.repository_settings };
    const place = { folder: this.executor.inside(folder), isSandboxed: this.executor.isSandboxed };
    const args = preset.argv({ ...place, model, session: start.session, schema, budgetUsd, askTool, ...own });
    const command = commandLine(preset, settings, args);
    const state = new RunState(
      new Narration((text) => logbook.write('stdout', text), logbook.masker, this.request.onEntry),
    );
    const prompt = wanted && !schema ? withForm(start.prompt, wanted) : start.prompt;
    // Only here is it known which prompt the CLI gets.
    this.request.onEntry?.({ kind: 'prompt', text: prompt });
    const session = this.openSession();
    const before = session && start.session ? await session.resume(start.session, start.before) : start.before;
    const ran = await this.execute(command, prompt, state, session).catch(async (error) => {
      await session?.close();
      throw error;
    });
    const { usage, resting } = await this.account({ ...start, before }, state, (await session?.close()) ?? {});
    const result = conclude(preset, state, ran, {
      logbook,
      wasStopped: this.attempt.stopping,
      hadSchema: schema !== undefined,
      expectOutput: policy.expectOutput,
      settings,
      sharedLogin: this.mayHaveLostLogin(state),
      now: clock.now(),
      timeZone: this.executor.env.TZ,
    });
    const invocation = { argv: command, version: null };
    return { run: { ...result, usage: this.runTotal(usage), resting, invocation }, state };
  }

  /** A stored login is renewed by whichever run comes first, which leaves the others with a token that is spent. */
  private mayHaveLostLogin({ worked }: RunState): boolean {
    const { preset, runs } = this.cli;
    if (preset.keyVariables.some((name) => this.executor.env[name])) return false;
    return worked || this.others.open > 0 || runs.begun > this.others.begun + 1;
  }

  /** Claude Code refuses a limit that is not positive. */
  private budgetLeft(): number | undefined {
    const { budgetUsd } = this.request;
    const spentUsd = this.usedEarlier?.cost_usd;
    return budgetUsd && spentUsd ? Math.max(roundUsd(budgetUsd - spentUsd), LEAST_BUDGET_USD) : budgetUsd;
  }

  private runTotal(launched: Usage | undefined): Usage | undefined {
    return withEarlier(
      this.usedEarlier,
      launched && priced(launched, this.cli.settings.prices, this.request.task.model),
    );
  }

  private report(launched: Usage): void {
    this.request.onUsage(this.runTotal(launched) ?? launched);
  }

  private openSession(): LaunchSession | undefined {
    const { name, preset, settings, clock } = this.cli;
    const { task, onSession } = this.request;
    const home = this.travels && homeOf(preset.sessions, this.place);
    if (!home) return undefined;
    const setting = {
      preset: name,
      ...home,
      usedEarlier: this.usedEarlier,
      prices: settings.prices,
      model: task.model,
    };
    return new LaunchSession(preset.sessions, setting, clock, {
      onSession: (session) => onSession?.(session),
      onUsage: (usage) => this.report(usage),
    });
  }

  private handOverSchema(): Invocation['schema'] {
    const { schema, withholdSchema } = this.request;
    const shaped = schema && !withholdSchema && this.cli.preset.schemaFor?.(schema);
    if (!shaped) return undefined;
    const json = JSON.stringify(shaped);
    return { json, file: this.executor.hand('schema.json', json) };
  }

  private async execute(
    command: string[],
    prompt: string,
    state: RunState,
    session: LaunchSession | undefined,
  ): Promise<CommandResult> {
    const { preset, settings, clock } = this.cli;
    const { task, folder, policy } = this.request;
    const reader = preset.read(state, { ...this.place, clock });
    let shown: Usage | undefined;
    const onEvent = (): void => {
      session?.notice(state.session, state.worked);
      if (state.usage && state.usage !== shown) this.report(state.usage);
      shown = state.usage;
    };
    const around = {
      clock,
      onEvent,
      killOnError: policy.killOnError,
      isStopping: () => this.attempt.stopping,
      // The other half is for the agent to finish in, and for the checks.
      backgroundWaitMs: () => Math.min(settings.background_wait, this.attempt.leftMs / 2),
    };
    let watch: Watch | undefined;
    const running = this.executor.run({
      kind: 'runner',
      command,
      folder,
      task: { ...task, prompt },
      input: prompt,
      policy,
      setting: commandSetting(settings),
      read: (control) => {
        watch = new Watch(reader, state, control, around);
        return watch;
      },
    });
    this.request.onGiveWay?.((isOverdue) => watch?.giveWay(isOverdue));
    const ran = await running.finally(() => watch?.close());
    await reader.exited?.(ran.exitCode);
    return ran;
  }

  /** Notes the session's totals in the ledger, and returns what this launch used. */
  private async account(
    start: Launch,
    state: RunState,
    file: FileAccount,
  ): Promise<Pick<RunResult, 'usage' | 'resting'>> {
    const { preset, ledger } = this.cli;
    const { session, usage, sessionTotals: printed } = state;
    const home = homeOf(preset.sessions, this.place);
    const totals = printed ?? (session && home ? await preset.sessions.savedTotals?.(session, home) : undefined);
    // Saved totals that could not be read now will still include this run when they are read next.
    const counted = preset.sessions.savedTotals && usage ? addUsage(start.before ?? NO_USAGE, usage) : start.before;
    const carried = file.totals ?? totals ?? counted;
    // A session that never heard from the model is not worth resuming: each new try would add the prompt again.
    if (session && (state.worked || start.session)) ledger.record(session, this.use, carried, file.stamp);
    const told = usage ?? (totals && usageSince(start.before, totals));
    return {
      // A CLI that is cut short has printed less than it wrote down, or nothing.
      usage: printed ? told : fuller(told, file.used),
      resting: file.resting && { ...file.resting, totals: carried },
    };
  }
}
