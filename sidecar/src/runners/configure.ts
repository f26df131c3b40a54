import { cleanEnvironment } from '../execution/environment.js';
import type { RunnerSettings } from '../settings/runner-settings.js';
import { commandRunner, shellRunner } from './command-runner.js';
import { functionRunner } from './function-runner.js';
import { withPrices } from './prices.js';
import type { ConfiguredRunner, Runner } from './runner.js';

function plainRunner({ run, command, args }: RunnerSettings): Runner {
  if (run) return functionRunner(run);
  return command === undefined ? shellRunner : commandRunner(command, args);
}

async function createRunner(settings: RunnerSettings): Promise<Runner> {
  // Loaded on demand: the smaller this process is, the faster it starts others.
  if (settings.preset) return (await import('./presets/preset-runner.js')).createPresetRunner(settings);
  return settings.prices ? withPrices(plainRunner(settings), settings.prices) : plainRunner(settings);
}

/** The environment of a runner or a service. No variable passes `token` on, whatever its name. */
export function environmentOf(
  { env, pass_env }: Pick<RunnerSettings, 'env' | 'pass_env'>,
  token: string | undefined,
  variables: readonly string[] = [],
): Record<string, string> {
  const passed = Object.entries(cleanEnvironment([...variables, ...pass_env])).filter(([, value]) => value !== token);
  return { ...Object.fromEntries(passed), ...env };
}

export async function configureRunner(settings: RunnerSettings, token: string | undefined): Promise<ConfiguredRunner> {
  const runner = await createRunner(settings);
  return { settings, runner, env: environmentOf(settings, token, runner.variables) };
}
