import { POLICIES } from '../../detection/policy.js';
import type { Executor } from '../../execution/executor.js';
import type { Host } from '../../execution/host.js';
import type { PresetName, RunnerSettings } from '../../settings/runner-settings.js';
import type { RestingSession } from '../local-session.js';
import type { Abilities, Runner, RunResult } from '../runner.js';
import { isOn, providerOf } from './access/access.js';
import { Logins } from './access/logins.js';
import { claude } from './claude.js';
import { placeOf } from './cli-home.js';
import { codex } from './codex.js';
import { gemini } from './gemini.js';
import { probeModel } from './model-probe.js';
import type { Preset } from './preset.js';
import { probeFlags, readVersion } from './probes.js';
import { withQuestionFile } from './question-file.js';
import { canTravel, restoreSession } from './restore-session.js';
import { PresetRun } from './run-preset.js';
import { SessionLedger } from './session-ledger.js';

export const PRESETS: Record<PresetName, Preset> = { claude, codex, gemini };
/** These CLIs update themselves while a sidecar runs. */
const VERSION_FRESH_MS = 3_600_000;
const VERSION_WAIT_MS = 10_000;

export const CODING_AGENT: Abilities = {
  takesPrompts: true,
  readsOnlyPrompt: true,
  takesTools: true,
  editsFolder: true,
  isInProcess: false,
  hasCircuit: true,
  policy: { ...POLICIES.default, silenceMs: 15 * 60_000 },
  slots: 1,
  costAdvice: `Give it "prices" in the sidecar's settings.`,
};

function variablesOf({ variables, switchedVariables = {} }: Preset, env: Record<string, string | undefined>): string[] {
  const switchedOn = Object.entries(switchedVariables).filter(([name]) => isOn(env[name]));
  return [...variables, ...switchedOn.flatMap(([, names]) => names)];
}

export function createPresetRunner(name: PresetName, settings: RunnerSettings, host: Host): Runner {
  const preset = PRESETS[name];
  const { clock } = host;
  const cli = {
    name,
    preset,
    settings,
    clock,
    ledger: new SessionLedger(host, settings.name),
    runs: { open: 0, begun: 0 },
  };
  const logins = new Logins(host, (context) => probeModel(preset, settings, context));
  let known: { version: string; at: number } | undefined;

  async function version(executor: Executor, stopped: AbortSignal): Promise<string | null> {
    const at = clock.monotonic();
    if (known && at - known.at < VERSION_FRESH_MS) return known.version;
    const late = new AbortController();
    const timer = clock.after(VERSION_WAIT_MS, () => late.abort());
    const signal = AbortSignal.any([stopped, late.signal]);
    const found = await readVersion(preset, settings, {
      processes: executor,
      env: executor.env,
      signal,
      sandboxFolder: executor.sandbox && '/tmp',
    });
    timer.cancel();
    if (found) known = { version: found, at };
    return found;
  }

  return {
    abilities: { ...CODING_AGENT, takesTools: !preset.takesNoTools },
    variables: (env) => variablesOf(preset, env),
    defaultEnv: preset.defaultEnv,
    async run(request, attempt, executor): Promise<RunResult> {
      const asked = version(executor, attempt.signal);
      const ledger = cli.ledger.of(executor);
      const running = new PresetRun({ ...cli, ledger }, request, attempt, executor).run().finally(() => asked);
      const asksByFile = preset.takesNoTools && request.task.wait_for_answer !== undefined;
      const run = await (asksByFile ? withQuestionFile(running, request, executor, clock) : running);
      return { ...run, invocation: run.invocation && { ...run.invocation, version: await asked } };
    },
    async restoreSession(request, executor): Promise<RestingSession | undefined> {
      const place = placeOf(executor, request.folder);
      if (request.saved.preset !== name || !canTravel(preset.sessions, place)) return undefined;
      return restoreSession(preset.sessions, { preset: name, ...place }, cli.ledger.of(executor), request);
    },
    provider: async (request) =>
      providerOf(preset.access({ env: request.runnerEnv, args: settings.args, logins }), request),
    probe: (context) => probeFlags(preset, settings, context),
    probeModel: (context) => probeModel(preset, settings, context),
  };
}
