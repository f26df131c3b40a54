import { writeFileSync } from 'node:fs';
import type { Usage } from '../../../../shared/src/result.js';
import { addUsage, NO_USAGE } from '../../../../shared/src/usage.js';
import { AttemptFailure } from '../../attempt/attempt-failure.js';
import type { Job } from '../../execution/job.js';
import { runCommand } from '../../execution/run-command.js';
import { priced } from '../prices.js';
import type { AgentRequest, AgentRun } from './agent-run.js';
import { commandLine } from './command-line.js';
import { conclude } from './conclude.js';
import { usageSince } from './metering.js';
import type { Invocation, Preset } from './preset.js';
import { SessionLedger } from './session-ledger.js';
import { Transcript } from './transcript.js';
import { watch } from './watch.js';

/** One start of the CLI. `before` is what the resumed session had used. */
interface Launch {
  prompt: string;
  session?: string;
  before?: Usage;
}

function ledgerOf(preset: Preset, job: Job, { folder }: AgentRequest): SessionLedger {
  return new SessionLedger(job, preset.sessionsByFolder ? folder : undefined);
}

function handOverSchema(preset: Preset, job: Job, request: AgentRequest): Invocation['schema'] {
  const shaped = request.schema && !request.withholdSchema && preset.schemaFor?.(request.schema);
  if (!shaped) return undefined;
  const schema = { json: JSON.stringify(shaped), file: job.files.path('schema.json') };
  writeFileSync(schema.file, schema.json);
  return schema;
}

async function launch(preset: Preset, job: Job, request: AgentRequest, start: Launch): Promise<AgentRun> {
  const { folder, iteration, budgetUsd } = request;
  const { settings, model } = job;
  const schema = handOverSchema(preset, job, request);
  const args = preset.argv({ folder, model, session: start.session, schema, budgetUsd, args: settings.args });
  const command = commandLine(preset, settings, args);
  const form = `\n\nEnd with a message that is only JSON, valid under this JSON Schema:\n${JSON.stringify(request.schema)}\n`;
  const input = request.schema && !schema ? start.prompt + form : start.prompt;

  const transcript = new Transcript((text) => job.log('stdout', text), job.masker);
  const reader = preset.read(transcript);
  let shown: Usage | undefined;
  const onEvent = (): void => {
    if (transcript.usage && transcript.usage !== shown)
      request.onUsage?.(priced(transcript.usage, settings.prices, model));
    shown = transcript.usage;
  };
  const ran = await runCommand(job, {
    kind: 'runner',
    command,
    folder,
    iteration,
    input,
    read: (control) => watch(reader, transcript, control, { killOnError: job.policy.killOnError, onEvent }),
  });
  reader.exited?.(ran.exitCode);

  const { session } = transcript;
  const totals = transcript.sessionTotals ?? (session ? await preset.savedTotals?.(session, job.env()) : undefined);
  // A session that never heard from the model is not worth resuming: each new try would add the prompt again.
  if (session && (transcript.worked || start.session)) {
    // Saved totals that could not be read now will still include this run when they are read next.
    const counted =
      preset.savedTotals && transcript.usage ? addUsage(start.before ?? NO_USAGE, transcript.usage) : start.before;
    ledgerOf(preset, job, request).record(session, totals ?? counted);
  }
  const usage = transcript.usage ?? (totals && usageSince(start.before, totals));
  return {
    ...conclude(preset, job, transcript, ran, schema !== undefined),
    usage: usage && priced(usage, settings.prices, model),
    invocation: { argv: command, version: null },
  };
}

/** Runs the CLI once, in the request's session if this machine still has it, and else in a new one. */
export async function runPreset(preset: Preset, job: Job, request: AgentRequest): Promise<AgentRun> {
  if (job.model?.startsWith('-')) throw new AttemptFailure('invalid_task', 'A "model" must not begin with "-".');
  const ledger = ledgerOf(preset, job, request);
  await ledger.forgetOld();
  const { session, resume } = request;
  const entry = session && resume && ledger.claim(session, resume.holder);
  if (entry) {
    const run = await launch(preset, job, request, { prompt: resume.prompt, session, before: entry.totals });
    if (run.fault !== 'session_missing') return run;
    job.say(`${preset.title} cannot resume the earlier session here, so it starts a new one.`);
  }
  return launch(preset, job, request, { prompt: request.prompt });
}
