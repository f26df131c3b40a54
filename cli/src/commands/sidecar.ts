import type { Command } from 'commander';
import { createLogger } from '../../../shared/src/node/logger.js';
import { loadSidecarSettings, SIDECAR_SETTINGS } from '../../../sidecar/src/settings/load.js';
import { openSidecar } from '../../../sidecar/src/start.js';
import { addExamples } from '../help.js';
import { addSettingFlags } from '../setting-flags.js';
import { onStopSignals } from '../signals.js';

export function define(command: Command): void {
  const sources = addSettingFlags(command, SIDECAR_SETTINGS);
  command.addHelpText(
    'after',
    '\nSIGTERM or Ctrl-C lets running tasks finish. A second one hands them back to the hub.',
  );
  addExamples(
    command,
    'muster sidecar --hub https://hub.example.com --token-file agent.token --find-runners --sandbox',
    'muster sidecar --config sidecar.yaml',
  );
  command.action(async () => {
    const settings = loadSidecarSettings(sources());
    const opening = openSidecar(settings, createLogger('sidecar', settings.log_level));
    // Whatever goes wrong in these also rejects `opening` or `closed`, and is reported below.
    const ignore = (): void => {};
    onStopSignals(
      () => opening.then((sidecar) => sidecar.drain()).catch(ignore),
      () => opening.then((sidecar) => sidecar.stop()).catch(ignore),
    );
    const sidecar = await opening;
    sidecar.connected.catch(ignore);
    await sidecar.closed;
    process.exit(0);
  });
}
