import { cleanEnvironment } from '../execution/environment.js';
import type { Host } from '../execution/host.js';
import { Sandbox } from '../sandbox/sandbox.js';
import { filesNamedBy } from '../settings/local-paths.js';
import { type RunnerSettings, type ServiceSettings, speaksAcp } from '../settings/runner-settings.js';
import { commandRunner, shellRunner } from './command-runner.js';
import { functionRunner } from './function-runner.js';
import { withPrices } from './prices.js';
import type { ConfiguredRunner, Runner } from './runner.js';

function plainRunner(settings: RunnerSettings, host: Host): Runner {
  const { run, command } = settings;
  if (run) return functionRunner(run, host);
  return command === undefined ? shellRunner(settings) : commandRunner(command, settings);
}

/** The one place that tells the kinds of runner apart. */
async function createRunner(settings: RunnerSettings, host: Host): Promise<Runner> {
  // Loaded on demand: the smaller this process is, the faster it starts others.
  const { preset } = settings;
  if (preset && speaksAcp(preset)) return (await import('./acp/acp-runner.js')).createAcpRunner(preset, settings, host);
  if (preset) return (await import('./presets/preset-runner.js')).createPresetRunner(preset, settings, host);
  const runner = plainRunner(settings, host);
  return settings.prices ? withPrices(runner, settings.prices) : runner;
}

/** A shorter token could be a part of any value by chance. */
const UNMISTAKABLE_LENGTH = 16;

const holds = (value: string, token: string): boolean =>
  token.length < UNMISTAKABLE_LENGTH ? value === token : value.includes(token);

/** The environment of a runner or a service. No variable passes one of `tokens` on, whatever its name. */
export function environmentOf(
  { env, pass_env }: Pick<RunnerSettings, 'env' | 'pass_env'>,
  tokens: readonly string[],
  variables: readonly string[] = [],
): Record<string, string> {
  const passed = Object.entries(cleanEnvironment([...variables, ...pass_env])).filter(
    ([, value]) => !tokens.some((token) => holds(value, token)),
  );
  return { ...Object.fromEntries(passed), ...env };
}

export async function configureRunner(
  settings: RunnerSettings,
  tokens: readonly string[],
  host: Host,
  services: readonly ServiceSettings[] = [],
): Promise<ConfiguredRunner> {
  const runner = await createRunner(settings, host);
  const variables = runner.variables?.({ ...process.env, ...settings.env });
  const env = { ...runner.defaultEnv, ...environmentOf(settings, tokens, variables) };
  const sandbox =
    settings.sandbox &&
    new Sandbox(host, {
      settings: settings.sandbox,
      env,
      ownEnv: settings.env,
      programs: filesNamedBy(settings.command ?? []),
      services: services.filter(({ name }) => settings.services.includes(name)).map(({ ready }) => ready),
    });
  return { settings, runner, env, sandbox };
}
