import type { Command } from 'commander';
import type { SettingSources } from '../../../shared/src/node/settings.js';
import { UserError } from '../../../shared/src/problem.js';
import { diagnose } from '../../../sidecar/src/doctor/diagnose.js';
import type { Finding } from '../../../sidecar/src/doctor/finding.js';
import { loadSidecarSettings, SIDECAR_SETTINGS } from '../../../sidecar/src/settings/load.js';
import { EXIT } from '../exit-status.js';
import { addExamples } from '../help.js';
import { paint, present } from '../output/terminal.js';
import { oneLine } from '../output/text.js';
import { addSettingFlags } from '../setting-flags.js';

async function examine(sources: SettingSources, models: boolean): Promise<Finding[]> {
  try {
    return await diagnose(loadSidecarSettings(sources), { models });
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    const fix = 'give doctor the same flags, variables or --config as the sidecar';
    return [{ name: 'settings', ok: false, message: error.message, fix }];
  }
}

function findingLines({ name, ok, message, fix }: Finding): string[] {
  const mark = ok ? paint('green', 'ok  ') : paint('red', 'FAIL');
  return [`${mark}  ${oneLine(`${name}: ${message}`)}`, ...(fix ? [`      fix: ${oneLine(fix)}`] : [])];
}

export function define(command: Command): void {
  command
    .option('--models', 'also make one tiny real request with each agent CLI, to prove its login and model')
    .option('--json', 'print JSON');
  const sources = addSettingFlags(command, SIDECAR_SETTINGS);
  addExamples(command, 'muster doctor --config sidecar.yaml');
  command.action(async (options: { models?: boolean; json?: boolean }) => {
    const findings = await examine(sources(), options.models ?? false);
    if (findings.some(({ ok }) => !ok)) process.exitCode = EXIT.failed;
    present(options, findings, (all) => all.flatMap(findingLines));
  });
}
