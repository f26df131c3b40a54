import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { systemClock } from '../../../shared/src/clock.js';
import { createLogger } from '../../../shared/src/node/logger.js';
import { Credentials } from '../link/credentials.js';
import { Secrets } from '../output/secrets.js';
import { Supervisor } from '../process/supervisor.js';
import { type SidecarSettings, sandboxBounds } from '../settings/load.js';
import type { Finding } from './finding.js';
import { checkForge, checkForgeTokens } from './forge-checks.js';
import { checkHubs } from './hub-checks.js';
import { checkDataFolder, checkFoundClis, checkSettings } from './local-checks.js';
import { checkRunner, checkService } from './runner-checks.js';

/** A token that cannot be read is a finding of the hub checks. */
function tokenOf({ token, token_file }: SidecarSettings): string | undefined {
  try {
    return new Credentials({ token, token_file }).token();
  } catch {
    return undefined;
  }
}

/** Checks what a sidecar with these settings would need. It takes no task, and disturbs no sidecar that is running. */
export async function diagnose(settings: SidecarSettings, { models }: { models: boolean }): Promise<Finding[]> {
  const scratch = mkdtempSync(join(tmpdir(), 'muster-doctor-'));
  const { name, kill_grace: killGraceMs } = settings;
  const logger = createLogger('doctor', 'silent', false);
  const processes = new Supervisor(scratch, killGraceMs, logger);
  const secrets = new Secrets([process.env, ...[...settings.runners, ...settings.services].map(({ env }) => env)]);
  const { tokens: ofForges, findings: onTokens } = checkForgeTokens(settings);
  const tokens = [tokenOf(settings) ?? [], ofForges].flat();
  for (const token of tokens) secrets.addToken(token);
  const startFolder = process.cwd();
  const host = {
    ...sandboxBounds(settings),
    name,
    dataDir: scratch,
    startFolder,
    killGraceMs,
    processes,
    secrets,
    clock: systemClock,
    logger,
  };
  try {
    const findings = await Promise.all([
      checkHubs(settings),
      ...(onTokens.length > 0 ? [onTokens] : (settings.repositories ?? []).map((rule) => checkForge(rule, host))),
      ...settings.runners.map((runner) => checkRunner(runner, { tokens, models, services: settings.services }, host)),
      ...settings.services.map((service) => checkService(service, host)),
    ]);
    return [
      { name: 'settings', ...checkSettings(settings) },
      ...checkFoundClis(settings),
      { name: 'data folder', ...checkDataFolder(settings.data_dir) },
      ...findings.flat(),
    ];
  } finally {
    await processes.close();
    rmSync(scratch, { recursive: true, force: true });
  }
}
