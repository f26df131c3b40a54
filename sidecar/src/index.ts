import { createLogger } from '../../shared/src/node/logger.js';
import { checkSidecarOptions } from './settings/load.js';
import type { SidecarOptions } from './settings/sidecar-schema.js';
import { openSidecar, type Sidecar } from './start.js';

export type { RunnerAnswer, RunnerFunction, RunnerTask, RunnerTools } from './settings/runner-function.js';
export type { Sidecar, SidecarOptions };

/**
 * Starts a sidecar inside this process, and resolves once it is connected. It keeps trying while the hub is away, and
 * rejects on bad settings or a refused token.
 *
 * @example
 * const sidecar = await startSidecar({
 *   hub: 'http://127.0.0.1:4000',
 *   token,
 *   runners: { shout: async (task) => ({ output: task.prompt.toUpperCase() }) },
 * });
 * process.once('SIGTERM', () => sidecar.drain());
 */
export async function startSidecar(options: SidecarOptions): Promise<Sidecar> {
  const settings = checkSidecarOptions(options);
  const { connected, ...sidecar } = await openSidecar(settings, createLogger('sidecar', settings.log_level));
  await connected;
  return sidecar;
}
