import { writeFileSync } from 'node:fs';
import type { Clock } from '../../../../shared/src/clock.js';
import type { Usage } from '../../../../shared/src/result.js';
import { addUsage, NO_USAGE } from '../../../../shared/src/usage.js';
import type { Attempt } from '../../attempt/attempt.js';
import { AttemptFailure } from '../../attempt/attempt-failure.js';
import type { CommandResult } from '../../execution/command-types.js';
import type { Executor } from '../../execution/executor.js';
import { commandSetting, type RunnerSettings } from '../../settings/runner-settings.js';
import { priced } from '../prices.js';
import type { RunRequest, RunResult } from '../runner.js';
import { commandLine } from './command-line.js';
import { conclude } from './conclude.js';
import { usageSince } from './metering.js';
import type { Invocation, Preset } from './preset.js';
import type { SessionLedger, SessionUse } from './session-ledger.js';
import { Transcript } from './transcript.js';
import { watch } from './watch.js';

/** An agent CLI, as one runner of this sidecar has it. */
interface Cli {
  preset: Preset;
  settings: RunnerSettings;
  ledger: SessionLedger;
  clock: Clock;
}

/** One start of the CLI. `before` is what the resumed session had used. */
interface Launch {
  prompt: string;
  session?: string;
  before?: Usage;
}

/** Runs the CLI once, in the request's session if this machine still has it, and else in a new one. */
export class PresetRun {
  private readonly use: SessionUse;

  constructor(
    private readonly cli: Cli,
    private readonly request: RunRequest,
    private readonly attempt: Pick<Attempt, 'logbook' | 'stopping'>,
    private readonly executor: Executor,
  ) {
    this.use = { holder: request.task.id, place: cli.preset.sessionsByFolder ? request.folder : undefined };
  }

  async run(): Promise<RunResult> {
    const { ledger, preset } = this.cli;
    const { task, resume } = this.request;
    if (task.model?.startsWith('-')) throw new AttemptFailure('invalid_task', 'A "model" must not begin with "-".');
    await ledger.forgetOld();
    const entry = resume && ledger.claim(resume.session, resume.holder, this.use);
    if (entry) {
      const run = await this.launch({ prompt: resume.prompt, session: resume.session, before: entry.totals });
      if (run.fault !== 'session_missing') return run;
      this.attempt.logbook.say(`${preset.title} cannot resume the earlier session here, so it starts a new one.`);
    }
    return this.launch({ prompt: task.prompt });
  }

  private async launch(start: Launch): Promise<RunResult> {
    const { preset, settings, clock } = this.cli;
    const { task, folder, budgetUsd, policy, schema: wanted } = this.request;
    const { logbook } = this.attempt;
    const { model } = task;
    const schema = this.handOverSchema();
    const args = preset.argv({ folder, model, session: start.session, schema, budgetUsd, args: settings.args });
    const command = commandLine(preset, settings, args);
    const form = `\n\nEnd with a message that is only JSON, valid under this JSON Schema:\n${JSON.stringify(wanted)}\n`;
    const transcript = new Transcript((text) => logbook.write('stdout', text), logbook.masker);
    const ran = await this.execute(command, wanted && !schema ? start.prompt + form : start.prompt, transcript);
    const usage = await this.account(start, transcript);
    const result = conclude(preset, transcript, ran, {
      logbook,
      wasStopped: this.attempt.stopping,
      hadSchema: schema !== undefined,
      expectOutput: policy.expectOutput,
      errorPatterns: settings.error_patterns,
      now: clock.now(),
      timeZone: this.executor.env.TZ,
    });
    return {
      ...result,
      usage: usage && priced(usage, settings.prices, model),
      invocation: { argv: command, version: null },
    };
  }

  private handOverSchema(): Invocation['schema'] {
    const { schema, withholdSchema } = this.request;
    const shaped = schema && !withholdSchema && this.cli.preset.schemaFor?.(schema);
    if (!shaped) return undefined;
    const handed = { json: JSON.stringify(shaped), file: this.executor.folder.file('schema.json') };
    writeFileSync(handed.file, handed.json);
    return handed;
  }

  private async execute(command: string[], prompt: string, transcript: Transcript): Promise<CommandResult> {
    const { preset, settings } = this.cli;
    const { task, folder, policy, onUsage } = this.request;
    const reader = preset.read(transcript);
    let shown: Usage | undefined;
    const onEvent = (): void => {
      if (transcript.usage && transcript.usage !== shown)
        onUsage(priced(transcript.usage, settings.prices, task.model));
      shown = transcript.usage;
    };
    const ran = await this.executor.run({
      kind: 'runner',
      command,
      folder,
      task: { ...task, prompt },
      input: prompt,
      policy,
      setting: commandSetting(settings),
      read: (control) => watch(reader, transcript, control, { killOnError: policy.killOnError, onEvent }),
    });
    reader.exited?.(ran.exitCode);
    return ran;
  }

  /** Notes the session's totals in the ledger, and returns what this launch used. */
  private async account(start: Launch, transcript: Transcript): Promise<Usage | undefined> {
    const { preset, ledger } = this.cli;
    const { session, usage } = transcript;
    const totals =
      transcript.sessionTotals ?? (session ? await preset.savedTotals?.(session, this.executor.env) : undefined);
    // A session that never heard from the model is not worth resuming: each new try would add the prompt again.
    if (session && (transcript.worked || start.session)) {
      // Saved totals that could not be read now will still include this run when they are read next.
      const counted = preset.savedTotals && usage ? addUsage(start.before ?? NO_USAGE, usage) : start.before;
      ledger.record(session, this.use, totals ?? counted);
    }
    return usage ?? (totals && usageSince(start.before, totals));
  }
}
