import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { systemClock } from '../../../../shared/src/clock.js';
import { Secrets } from '../../output/secrets.js';
import { textStream } from '../../output/text-stream.js';
import { lastBytes, TextTail } from '../../output/text-tail.js';
import type { RunnerSettings } from '../../settings/runner-settings.js';
import type { ProbeContext, ProbeResult } from '../runner.js';
import { commandLine } from './command-line.js';
import { Narration } from './narration.js';
import type { Preset } from './preset.js';
import { RunState } from './run-state.js';
import { failureOf, finalFault } from './verdict.js';
import { Watch } from './watch.js';

const TINY_PROMPT = 'Reply with the single word OK. Use no tools.';
const QUOTED_BYTES = 400;

/** Makes one tiny real request, to prove the login and the model. */
export async function probeModel(
  preset: Preset,
  settings: RunnerSettings,
  context: ProbeContext,
): Promise<ProbeResult> {
  const { processes, env, signal, sandboxFolder } = context;
  const scratch = await mkdtemp(join(tmpdir(), 'muster-doctor-'));
  const folder = sandboxFolder ?? scratch;
  const isSandboxed = sandboxFolder !== undefined;
  const masker = new Secrets([env]).masker();
  const state = new RunState(new Narration(() => {}, masker));
  const reader = preset.read(state, { env, clock: systemClock });
  const around = { clock: systemClock, killOnError: true, backgroundWaitMs: () => 0 };
  const watch = new Watch(reader, state, { holdSilence: () => {}, stop: () => running.stop() }, around);
  const errors = new TextTail();
  const stdout = textStream(masker, { rawLine: (line) => watch.stdout(line) });
  const stderr = textStream(masker, { rawLine: (line) => watch.stderr(line), masked: (text) => errors.add(text) });
  const running = processes.start({
    command: commandLine(
      preset,
      settings,
      preset.argv({ folder, isSandboxed, model: settings.model, args: settings.args }),
    ),
    cwd: folder,
    env,
    signal,
    input: TINY_PROMPT,
    onStdout: stdout.write,
    onStderr: stderr.write,
  });
  const { code, stopped, startError } = await running.ended;
  stdout.end();
  stderr.end();
  watch.close();
  await rm(scratch, { recursive: true, force: true });
  await reader.exited?.(code);

  const complaints = errors.text();
  const fault = finalFault(state, stopped ? null : code, complaints);
  if (fault) {
    const masked = { ...fault, message: masker.mask(fault.message) };
    return { ok: false, message: failureOf(masked, preset, systemClock.now(), env.TZ).message };
  }
  if (state.ending) return { ok: true, message: `${settings.model ?? 'The default model'} answered` };
  const cause = startError?.message ?? (stopped ? 'it took too long' : lastBytes(complaints, QUOTED_BYTES).trim());
  return { ok: false, message: `${preset.title} gave no answer: ${cause}` };
}
