import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { systemClock } from '../../../../shared/src/clock.js';
import type { OutputReader, RunControl } from '../../execution/command-types.js';
import { Secrets } from '../../output/secrets.js';
import { textStream } from '../../output/text-stream.js';
import { lastBytes, TextTail } from '../../output/text-tail.js';
import type { OpenInput } from '../../process/types.js';
import { modelFor, type RunnerSettings } from '../../settings/runner-settings.js';
import type { ProbeContext, ProbeResult } from '../runner.js';
import { commandLine } from './command-line.js';
import { Narration } from './narration.js';
import type { Preset, Program } from './preset.js';
import { RunState } from './run-state.js';
import { failureOf, finalFault } from './verdict.js';
import { Watch } from './watch.js';

export const TINY_PROMPT = 'Reply with the single word OK. Use no tools.';
const QUOTED_BYTES = 400;

/** One start of a CLI, outside any attempt. */
export interface Trial {
  args: string[];
  env?: Record<string, string>;
  reader: Required<OutputReader>;
  /** Without it, the tiny prompt is the CLI's input. */
  converse?(input: OpenInput): void;
  /** Leaves the state as the run ended. */
  exited(code: number | null): Promise<void>;
}

type Prepare = (state: RunState, control: RunControl, folder: string) => Trial;

/** Makes one tiny real request, to prove the login and the model. */
export function probeModel(preset: Preset, settings: RunnerSettings, context: ProbeContext): Promise<ProbeResult> {
  return tryOut(preset, settings, context, (state, control, folder) => {
    const reader = preset.read(state, { env: context.env, clock: systemClock });
    const watch = new Watch(reader, state, control, {
      clock: systemClock,
      killOnError: true,
      backgroundWaitMs: () => 0,
    });
    const isSandboxed = context.sandboxFolder !== undefined;
    return {
      args: preset.argv({ folder, isSandboxed, model: modelFor(settings, context.tier), args: settings.args }),
      reader: watch,
      async exited(code): Promise<void> {
        watch.close();
        await reader.exited?.(code);
      },
    };
  });
}

/** Runs a trial in an empty folder, and says whether the CLI answered. */
export async function tryOut(
  preset: Program,
  settings: RunnerSettings,
  context: ProbeContext,
  prepare: Prepare,
): Promise<ProbeResult> {
  const { processes, env, signal, sandboxFolder } = context;
  const scratch = await mkdtemp(join(tmpdir(), 'muster-doctor-'));
  const folder = sandboxFolder ?? scratch;
  const masker = new Secrets([env]).masker();
  const state = new RunState(new Narration(() => {}, masker));
  const trial = prepare(state, { holdSilence: () => {}, stop: () => running.stop() }, folder);
  const { reader } = trial;
  const errors = new TextTail();
  const stdout = textStream(masker, { rawLine: (line) => reader.stdout(line) });
  const stderr = textStream(masker, { rawLine: (line) => reader.stderr(line), masked: (text) => errors.add(text) });
  const running = processes.start({
    command: commandLine(preset, settings, trial.args),
    cwd: folder,
    env: { ...env, ...trial.env },
    signal,
    ...(trial.converse ? { keepsInputOpen: true } : { input: TINY_PROMPT }),
    onStdout: stdout.write,
    onStderr: stderr.write,
  });
  trial.converse?.(running);
  const { code, stopped, startError } = await running.ended;
  stdout.end();
  stderr.end();
  await trial.exited(code);
  await rm(scratch, { recursive: true, force: true });

  const complaints = errors.text();
  const fault = finalFault(state, stopped ? null : code, complaints);
  if (fault) {
    const masked = { ...fault, message: masker.mask(fault.message) };
    return { ok: false, message: failureOf(masked, preset, systemClock.now(), env.TZ).message };
  }
  if (state.ending) return { ok: true, message: `${modelFor(settings, context.tier) ?? 'The default model'} answered` };
  const cause = startError?.message ?? (stopped ? 'it took too long' : lastBytes(complaints, QUOTED_BYTES).trim());
  return { ok: false, message: `${preset.title} gave no answer: ${cause}` };
}
