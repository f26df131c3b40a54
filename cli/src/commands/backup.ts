import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Command } from 'commander';
import { backupHub } from '../../../hub/src/backup.js';
import { HUB_SETTINGS, loadHubSettings } from '../../../hub/src/settings.js';
import { formatBytes } from '../../../shared/src/limits.js';
import { UserError } from '../../../shared/src/problem.js';
import { addExamples } from '../help.js';
import { present } from '../output/terminal.js';
import { addSettingFlags } from '../setting-flags.js';

export function define(command: Command): void {
  command.argument('<file>', 'where to write the copy').option('--json', 'print JSON');
  const sources = addSettingFlags(command, { data_dir: HUB_SETTINGS.data_dir });
  addExamples(command, 'muster backup muster-friday.db', 'muster backup /backups/muster.db --config hub.yaml');
  command.action(async (given: string, options: { json?: boolean }) => {
    const settings = loadHubSettings(sources());
    if (settings.database_url) throw new UserError("this hub's store is PostgreSQL; back it up with pg_dump");
    const file = resolve(given);
    await backupHub(settings.data_dir, file);
    present(
      options,
      { file, size_bytes: statSync(file).size },
      ({ size_bytes }) => `wrote ${file} (${formatBytes(size_bytes)})`,
    );
  });
}
