import type { Job } from '../../execution/job.js';
import type { PresetName, RunnerSettings } from '../../settings/runner-settings.js';
import type { Runner } from '../runner.js';
import type { AgentRequest, AgentRun } from './agent-run.js';
import { claude } from './claude.js';
import { codex } from './codex.js';
import { gemini } from './gemini.js';
import { probeModel } from './model-probe.js';
import type { Preset } from './preset.js';
import { probeFlags, readVersion } from './probes.js';
import { runPreset } from './run-preset.js';

const PRESETS: Record<PresetName, Preset> = { claude, codex, gemini };
/** These CLIs update themselves while a sidecar runs. */
const VERSION_FRESH_MS = 3_600_000;
const VERSION_WAIT_MS = 10_000;

export function createPresetRunner(settings: RunnerSettings): Runner {
  if (!settings.preset) throw new TypeError(`the runner ${settings.name} has no preset`);
  const preset = PRESETS[settings.preset];
  let known: { version: string; at: number } | undefined;

  async function version(job: Job): Promise<string | null> {
    const at = job.host.clock.monotonic();
    if (known && at - known.at < VERSION_FRESH_MS) return known.version;
    const late = new AbortController();
    const timer = job.host.clock.after(VERSION_WAIT_MS, () => late.abort());
    const signal = AbortSignal.any([job.signal, late.signal]);
    const found = await readVersion(preset, settings, { processes: job.host.processes, env: job.env(), signal });
    timer.cancel();
    if (found) known = { version: found, at };
    return found;
  }

  return {
    variables: preset.variables,
    async run(job: Job, request: AgentRequest): Promise<AgentRun> {
      const asked = version(job);
      const run = await runPreset(preset, job, request).finally(() => asked);
      return { ...run, invocation: run.invocation && { ...run.invocation, version: await asked } };
    },
    probe: (context) => probeFlags(preset, settings, context),
    probeModel: (context) => probeModel(preset, settings, context),
  };
}
