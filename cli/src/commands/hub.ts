import type { Command } from 'commander';
import { startHub } from '../../../hub/src/index.js';
import { HUB_SETTINGS, loadHubSettings } from '../../../hub/src/settings.js';
import { createLogger } from '../../../shared/src/node/logger.js';
import { addExamples } from '../help.js';
import { addSettingFlags } from '../setting-flags.js';
import { stopRequested } from '../signals.js';

export function define(command: Command): void {
  const sources = addSettingFlags(command, HUB_SETTINGS);
  addExamples(command, 'muster hub', 'muster hub --config hub.yaml --port 4100');
  command.action(async () => {
    const settings = loadHubSettings(sources());
    const stopping = stopRequested();
    const hub = await startHub(settings, createLogger('hub', settings.log_level));
    await stopping;
    await hub.stop();
    process.exit(0);
  });
}
