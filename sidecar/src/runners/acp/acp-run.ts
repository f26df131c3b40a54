import type { Clock } from '../../../../shared/src/clock.js';
import type { Usage, Warning } from '../../../../shared/src/result.js';
import { NO_USAGE } from '../../../../shared/src/usage.js';
import type { Attempt } from '../../attempt/attempt.js';
import { AttemptFailure } from '../../attempt/attempt-failure.js';
import type { CommandResult } from '../../execution/command-types.js';
import type { Executor } from '../../execution/executor.js';
import { commandSetting, type RunnerSettings } from '../../settings/runner-settings.js';
import { commandLine } from '../presets/command-line.js';
import { conclude } from '../presets/conclude.js';
import { type Metered, tokensIn, usageOf, usageSince, withEarlier } from '../presets/metering.js';
import { Narration } from '../presets/narration.js';
import { RunState } from '../presets/run-state.js';
import type { SessionLedger, SessionUse } from '../presets/session-ledger.js';
import { withForm } from '../presets/strict-schema.js';
import { priced } from '../prices.js';
import type { RunRequest, RunResult } from '../runner.js';
import type { AcpPreset } from './acp-preset.js';
import { consultRecords } from './records.js';
import { type Order, Turn } from './turn.js';

interface Agent {
  preset: AcpPreset;
  settings: RunnerSettings;
  ledger: SessionLedger;
  clock: Clock;
}

/** A session to resume, and what it had used. */
interface Earlier {
  session: string;
  prompt: string;
  totals?: Usage;
}

/** What one start of the agent used, and what its session has used by now. */
interface Account {
  used?: Metered;
  totals?: Metered;
}

const LONGEST_VERSION = 100;

/** Runs an agent once, in the request's session if that can be resumed, and else in a new one. */
export class AcpRun {
  /** These agents file a session under its folder. */
  private readonly use: SessionUse;
  /** What a start used whose session had grown too long. */
  private usedEarlier?: Usage;

  constructor(
    private readonly agent: Agent,
    private readonly request: RunRequest,
    private readonly attempt: Pick<Attempt, 'logbook' | 'stopping'>,
    private readonly executor: Executor,
  ) {
    this.use = { holder: request.task.id, place: request.folder };
  }

  async run(): Promise<RunResult> {
    const { ledger, preset } = this.agent;
    const { task, resume } = this.request;
    if (task.model?.startsWith('-')) throw new AttemptFailure('invalid_task', 'A "model" must not begin with "-".');
    await ledger.forgetOld();
    const entry = resume && ledger.claim(resume.session, resume.holder, this.use);
    if (!entry) return this.launch();
    const first = await this.launch({ ...resume, totals: entry.totals });
    if (first.fault !== 'context_full' || first.sessionId !== resume.session) return first;
    this.usedEarlier = first.usage;
    this.attempt.logbook.say(
      `The earlier session has outgrown the model's context, so ${preset.program} starts a new one.`,
    );
    const second = await this.launch();
    return { ...second, editedFiles: [...new Set([first, second].flatMap(({ editedFiles = [] }) => editedFiles))] };
  }

  private async launch(earlier?: Earlier): Promise<RunResult> {
    const { agent, request, attempt, executor } = this;
    const { preset, settings, clock } = agent;
    const { logbook } = attempt;
    const { task, askTool, policy } = request;
    const state = new RunState(new Narration((text) => logbook.write('stdout', text), logbook.masker, request.onEntry));
    const hand = (name: string, text: string): string => executor.hand(name, text);
    executor.folder.make();
    const { env, isSandboxed } = executor;
    const start = preset.start({ settings, model: task.model, askTool, env, isSandboxed, hand });
    const command = commandLine(preset, settings, start.args);
    // Once only: after the prompt, the same edit may be the task's own.
    let unedit = preset.guardFiles?.(request.folder, executor.fence);
    const onSession = (): void => {
      unedit?.();
      unedit = undefined;
    };
    let running: Turn | undefined;
    const ran = await executor
      .run({
        kind: 'runner',
        command,
        env: start.env,
        folder: request.folder,
        task,
        setting: commandSetting(settings),
        hidesStderr: preset.logLine !== undefined,
        read: (control) => {
          running = new Turn(preset, state, control, { ...this.order(state, earlier), onSession });
          return running;
        },
        converse: (input) => running?.begin(input),
      })
      .finally(() => running?.close());
    onSession();
    const turn = running as Turn;
    const { used, totals } = await this.account(state, turn, turn.isResumed ? earlier?.totals : undefined);
    // A session that never heard from the model is not worth resuming: each new try would add the prompt again.
    const isWorthResuming = state.worked || turn.isResumed || (turn.gaveWay && turn.hasPrompt);
    if (state.session && isWorthResuming) agent.ledger.record(state.session, this.use, totals);
    const result = conclude(preset, state, this.asEnded(ran, turn), {
      logbook,
      wasStopped: attempt.stopping,
      hadSchema: false,
      expectOutput: policy.expectOutput && !turn.gaveWay,
      settings,
      sharedLogin: false,
      now: clock.now(),
      timeZone: env.TZ,
    });
    const version = typeof turn.version === 'string' ? turn.version.slice(0, LONGEST_VERSION) : null;
    return {
      ...result,
      ...(turn.gaveWay && { gaveWay: true, hasResponded: turn.hasPrompt }),
      usage: this.runTotal(used),
      warnings: [...(result.warnings ?? []), ...this.doubtsOn(used, state, turn)],
      invocation: { argv: command, version },
    };
  }

  private order(state: RunState, earlier: Earlier | undefined): Order {
    const { task, folder, schema, askTool, onGiveWay, policy, onUsage } = this.request;
    let shown: Metered | undefined;
    return {
      ...{ askTool, onGiveWay, policy },
      clock: this.agent.clock,
      isStopping: () => this.attempt.stopping,
      folder: this.executor.inside(folder),
      earlier: earlier?.session,
      model: task.model,
      prompt(isResumed): string {
        const prompt = earlier && isResumed ? earlier.prompt : task.prompt;
        return schema ? withForm(prompt, schema) : prompt;
      },
      onEvent: (): void => {
        const total = state.usage !== shown && this.runTotal(state.usage);
        if (total) onUsage(total);
        shown = state.usage;
      },
    };
  }

  /** An agent may exit with 0 when it is stopped, and its log is no complaint. */
  private asEnded(ran: CommandResult, { headway: { silence } }: Turn): CommandResult {
    const { logLine } = this.agent.preset;
    if (silence) ran.execution.outcome = 'timeout';
    return {
      ...ran,
      failure: silence ?? ran.failure,
      exitCode: ran.stopped ? null : ran.exitCode,
      stderr: logLine ? ran.stderr.replace(logLine, '').trim() : ran.stderr,
    };
  }

  private async account(state: RunState, turn: Turn, before: Usage | undefined): Promise<Account> {
    const { preset, settings } = this.agent;
    const { executor, request } = this;
    if (preset.records) {
      const totals = await consultRecords(preset, settings, state, {
        processes: executor,
        env: executor.env,
        folder: request.folder,
      });
      const used = totals && usageSince(before, totals);
      // Records that could not be read now will still include this run when they are read next.
      return { used: tokensIn(used) > 0 ? used : undefined, totals: totals ?? before };
    }
    // The tokens are the turn's, and the cost is the session's. One of 0 is that of a model with no known prices.
    const { cost_usd: total } = usageOf(0, 0, 0, turn.updates.sessionCostUsd || null);
    if (total === null) return { used: state.usage, totals: before };
    const earlierUsd = before?.cost_usd ?? 0;
    const { cost_usd } = usageOf(0, 0, 0, total >= earlierUsd ? total - earlierUsd : total);
    return { used: { ...(state.usage ?? NO_USAGE), cost_usd }, totals: { ...NO_USAGE, cost_usd: total } };
  }

  private runTotal(used: Metered | undefined): Usage | undefined {
    return withEarlier(this.usedEarlier, used && priced(used, this.agent.settings.prices, this.request.task.model));
  }

  /** A task's tokens are a sum, which cannot show that a part is missing. */
  private doubtsOn(used: Metered | undefined, { worked, inTool }: RunState, turn: Turn): Warning[] {
    const { title, records } = this.agent.preset;
    // Records get a request's tokens only when its tools have ended.
    const isPartial = records !== undefined && (inTool || turn.wasCancelledInTool || !turn.isSettled);
    if (!worked || (tokensIn(used) > 0 && !isPartial)) return [];
    const what = tokensIn(used) > 0 ? 'its last request' : 'a run';
    const message = `${title} did not tell the tokens of ${what}. They are unknown, and the task's usage leaves them out.`;
    return [{ code: 'usage_incomplete', message }];
  }
}
