import type { Host } from '../../execution/host.js';
import { type AcpPresetName, modelFor, type RunnerSettings } from '../../settings/runner-settings.js';
import { providerOf } from '../presets/access/access.js';
import { Logins } from '../presets/access/logins.js';
import { CODING_AGENT } from '../presets/preset-runner.js';
import { SessionLedger } from '../presets/session-ledger.js';
import type { ProbeContext, ProbeResult, Runner } from '../runner.js';
import type { AcpPreset } from './acp-preset.js';
import { AcpRun } from './acp-run.js';
import { anyAgent } from './any-agent.js';
import { copilot } from './copilot.js';
import { opencode } from './opencode.js';
import { probeAgent, probeAgentsModel } from './probes.js';

export const ACP_PRESETS: Record<AcpPresetName, AcpPreset> = { opencode, copilot, acp: anyAgent };
/** It covers the agent's start and the first sign of its model. */
const FIRST_OUTPUT_MS = 2 * 60_000;

export function createAcpRunner(name: AcpPresetName, settings: RunnerSettings, host: Host): Runner {
  const preset = ACP_PRESETS[name];
  const { access } = preset;
  const ledger = new SessionLedger(host, settings.name);
  const probeModel = (context: ProbeContext): Promise<ProbeResult> => probeAgentsModel(preset, settings, context);
  const logins = new Logins(host, probeModel);
  return {
    abilities: {
      ...CODING_AGENT,
      policy: { ...CODING_AGENT.policy, firstOutputMs: FIRST_OUTPUT_MS, ...preset.policy },
    },
    variables: () => preset.variables,
    defaultEnv: preset.defaultEnv,
    run: (request, attempt, executor) =>
      new AcpRun(
        { preset, settings, clock: host.clock, ledger: ledger.of(executor) },
        request,
        attempt,
        executor,
      ).run(),
    provider:
      access &&
      (async (request) =>
        providerOf(access({ env: request.runnerEnv, args: settings.args, logins }, modelFor(settings)), request)),
    probe: (context) => probeAgent(preset, settings, context),
    probeModel,
  };
}
