import { capture } from '../../process/capture.js';
import type { Processes } from '../../process/types.js';
import type { RunnerSettings } from '../../settings/runner-settings.js';
import { commandLine } from '../presets/command-line.js';
import { faultOf } from '../presets/faults.js';
import type { Metered } from '../presets/metering.js';
import type { RunState } from '../presets/run-state.js';
import type { AcpPreset } from './acp-preset.js';
import { CUT_SHORT } from './endings.js';

const WAIT_MS = 15_000;

interface Place {
  processes: Processes;
  env: Record<string, string>;
  folder: string;
}

/**
 * Asks an agent that has exited what it has saved of the session. Returns the session's totals, and corrects how the
 * run ended. It does so after a cancel too, since the tokens were spent.
 */
export async function consultRecords(
  preset: AcpPreset,
  settings: RunnerSettings,
  state: RunState,
  { processes, env, folder }: Place,
): Promise<Metered | undefined> {
  const { session, ending } = state;
  if (!preset.records || !session) return undefined;
  const command = commandLine(preset, settings, preset.records.args(session));
  const { code, stdout } = await capture(processes, {
    command,
    cwd: folder,
    env,
    signal: AbortSignal.timeout(WAIT_MS),
  });
  const records = code === 0 ? preset.records.parse(stdout) : undefined;
  if (records?.status && ending?.kind === 'fault') {
    state.end({ kind: 'fault', fault: faultOf(ending.fault.message, records.status) });
  }
  const cutShort = ending?.kind === 'answered' && CUT_SHORT.get(records?.finishReason);
  if (cutShort) state.end(cutShort);
  return records?.totals;
}
