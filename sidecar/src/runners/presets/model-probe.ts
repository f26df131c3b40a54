import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { systemClock, type Timer } from '../../../../shared/src/clock.js';
import { Secrets } from '../../output/secrets.js';
import { textStream } from '../../output/text-stream.js';
import { lastBytes, TextTail } from '../../output/text-tail.js';
import type { RunnerSettings } from '../../settings/runner-settings.js';
import type { ProbeContext, ProbeResult } from '../runner.js';
import { commandLine } from './command-line.js';
import type { Preset } from './preset.js';
import { Transcript } from './transcript.js';
import { failureOf, finalFault } from './verdict.js';
import { watch } from './watch.js';

const TINY_PROMPT = 'Reply with the single word OK. Use no tools.';
const QUOTED_BYTES = 400;

/** Makes one tiny real request, to prove the login and the model. */
export async function probeModel(
  preset: Preset,
  settings: RunnerSettings,
  context: ProbeContext,
): Promise<ProbeResult> {
  const { processes, env, signal } = context;
  const folder = await mkdtemp(join(tmpdir(), 'muster-doctor-'));
  const masker = new Secrets([env]).masker();
  const transcript = new Transcript(() => {}, masker);
  const reader = preset.read(transcript);
  const timers: Timer[] = [];
  const stopAfter = (ms: number): Timer => {
    const timer = systemClock.after(ms, () => running.stop());
    timers.push(timer);
    return timer;
  };
  const output = watch(reader, transcript, { holdSilence: () => {}, stopAfter }, { killOnError: true });
  const errors = new TextTail();
  const stdout = textStream(masker, { rawLine: output.stdout });
  const stderr = textStream(masker, { rawLine: output.stderr, masked: (text) => errors.add(text) });
  const running = processes.start({
    command: commandLine(preset, settings, preset.argv({ folder, model: settings.model, args: settings.args })),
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
  for (const timer of timers) timer.cancel();
  await rm(folder, { recursive: true, force: true });
  reader.exited?.(code);

  const complaints = errors.text();
  const fault = finalFault(transcript, stopped ? null : code, complaints);
  if (fault) {
    const masked = { ...fault, message: masker.mask(fault.message) };
    return { ok: false, message: failureOf(masked, preset, systemClock.now(), env.TZ).message };
  }
  if (transcript.ending) return { ok: true, message: `${settings.model ?? 'The default model'} answered` };
  const cause = startError?.message ?? (stopped ? 'it took too long' : lastBytes(complaints, QUOTED_BYTES).trim());
  return { ok: false, message: `${preset.title} gave no answer: ${cause}` };
}
