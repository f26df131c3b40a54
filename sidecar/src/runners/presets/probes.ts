import { tmpdir } from 'node:os';
import { lastBytes } from '../../output/text-tail.js';
import { type Captured, capture } from '../../process/capture.js';
import type { RunnerSettings } from '../../settings/runner-settings.js';
import type { ProbeContext, ProbeResult } from '../runner.js';
import { commandLine } from './command-line.js';
import type { Program } from './preset.js';

const QUOTED_BYTES = 400;

function ask(
  preset: Program,
  settings: RunnerSettings,
  context: ProbeContext,
  args: readonly string[],
): Promise<Captured> {
  const { processes, signal } = context;
  const env = { ...preset.quickStart, ...context.env };
  return capture(processes, {
    command: commandLine(preset, settings, args),
    cwd: context.sandboxFolder ?? tmpdir(),
    env,
    signal,
  });
}

export async function readVersion(
  preset: Program,
  settings: RunnerSettings,
  context: ProbeContext,
): Promise<string | null> {
  const { code, stdout } = await ask(preset, settings, context, ['--version']);
  return code === 0 ? (/\d+\.\d+\.\d+[\w.+-]*/.exec(stdout.slice(0, QUOTED_BYTES))?.[0] ?? null) : null;
}

/** Checks, for free, that the CLI starts and knows the flags that the preset passes, and can run commands. */
export async function probeFlags(
  preset: Program,
  settings: RunnerSettings,
  context: ProbeContext,
): Promise<ProbeResult> {
  const { title, install, help } = preset;
  const { code, stopped, startError, stdout, stderr } = await ask(preset, settings, context, help.args);
  const refuse = (message: string): ProbeResult => ({ ok: false, message, fix: install });
  const [program] = commandLine(preset, settings, []);
  if (startError?.code === 'ENOENT') return refuse(`${title} is not installed: ${program} was not found`);
  if (startError) return refuse(`${title} cannot start: ${startError.message}`);
  if (stopped) return { ok: false, message: `${title} did not print its help in time` };
  if (code !== 0) return refuse(`${title} exits with ${code}: ${lastBytes(stderr || stdout, QUOTED_BYTES).trim()}`);
  const missing = help.flags.filter((flag) => !stdout.includes(flag) && !stderr.includes(flag));
  if (missing.length > 0) return refuse(`This version of ${title} does not know ${missing.join(', ')}`);
  return (
    (await sandboxFault(preset, settings, context)) ?? {
      ok: true,
      message: `${title} runs and knows the preset's flags`,
    }
  );
}

async function sandboxFault(
  preset: Program,
  settings: RunnerSettings,
  context: ProbeContext,
): Promise<ProbeResult | undefined> {
  const check = preset.sandboxCheck;
  const args = check?.argv(settings.args, context.sandboxFolder !== undefined);
  if (!check || !args) return undefined;
  const { code, stderr } = await ask(preset, settings, context, args);
  // Any other failure may be that of a version which has no such command.
  if (code === 0 || !check.failure.test(stderr)) return undefined;
  const cause = lastBytes(stderr, QUOTED_BYTES).trim();
  return {
    ok: false,
    message: `${preset.title} cannot start its sandbox, so every command would fail: ${cause}`,
    fix: check.fix,
  };
}
