import { systemClock } from '../../../../shared/src/clock.js';
import { POLICIES } from '../../detection/policy.js';
import { modelFor, type RunnerSettings } from '../../settings/runner-settings.js';
import { TINY_PROMPT, tryOut } from '../presets/model-probe.js';
import { probeFlags } from '../presets/probes.js';
import type { ProbeContext, ProbeResult } from '../runner.js';
import type { AcpPreset } from './acp-preset.js';
import { consultRecords } from './records.js';
import { Turn } from './turn.js';

/** A probe has a time limit of its own. */
const POLICY = { ...POLICIES.off, killOnError: true };

function tryTurn(
  preset: AcpPreset,
  settings: RunnerSettings,
  context: ProbeContext,
  prompt?: () => string,
): Promise<ProbeResult> {
  const { processes, env, sandboxFolder } = context;
  const model = modelFor(settings, context.tier);
  return tryOut(preset, settings, context, (state, control, folder) => {
    const turn = new Turn(preset, state, control, { folder, model, prompt, policy: POLICY, clock: systemClock });
    return {
      ...preset.start({ settings, model, env, isSandboxed: sandboxFolder !== undefined }),
      reader: turn,
      converse: (input) => turn.begin(input),
      async exited(): Promise<void> {
        await turn.close();
        if (state.ending?.kind === 'fault') await consultRecords(preset, settings, state, { processes, env, folder });
      },
    };
  });
}

/** Checks, for free, that the agent starts: by its help, or else by a greeting. */
export async function probeAgent(
  preset: AcpPreset,
  settings: RunnerSettings,
  context: ProbeContext,
): Promise<ProbeResult> {
  if (preset.help.flags.length > 0) return probeFlags(preset, settings, context);
  const greeted = await tryTurn(preset, settings, context);
  return greeted.ok
    ? { ok: true, message: 'it speaks the Agent Client Protocol' }
    : { ...greeted, fix: preset.install };
}

export function probeAgentsModel(
  preset: AcpPreset,
  settings: RunnerSettings,
  context: ProbeContext,
): Promise<ProbeResult> {
  return tryTurn(preset, settings, context, () => TINY_PROMPT);
}
