import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import type { Command } from 'commander';
import { type Hub, startHub } from '../../../hub/src/index.js';
import { HUB_SETTINGS, loadHubSettings } from '../../../hub/src/settings.js';
import { createLogger } from '../../../shared/src/node/logger.js';
import { type SettingsTable, variableName } from '../../../shared/src/node/settings.js';
import { shellQuote } from '../../../shared/src/shell.js';
import { findRunners, noneFoundText } from '../../../sidecar/src/settings/find-runners.js';
import { loadSidecarSettings, SIDECAR_SETTINGS, type SidecarSettings } from '../../../sidecar/src/settings/load.js';
import { PASSED_NAME } from '../../../sidecar/src/settings/runner-settings.js';
import { openSidecar } from '../../../sidecar/src/start.js';
import { collectList, positiveInteger } from '../flag-values.js';
import { addExamples } from '../help.js';
import { locateHub } from '../hub-access/locate.js';
import { invocation } from '../invocation.js';
import { facts } from '../output/table.js';
import { paint, print } from '../output/terminal.js';
import { addSettingFlags } from '../setting-flags.js';
import { stopRequested } from '../signals.js';

const SIDECAR_NAME = 'local';
const OF_THE_SIDECAR = {
  sandbox: SIDECAR_SETTINGS.sandbox,
  repositories: SIDECAR_SETTINGS.repositories,
  land: SIDECAR_SETTINGS.land,
} as SettingsTable;

/** The flags that reach `hub`, unless another terminal finds it by itself, with or without this one's variables. */
function hubFlags({ url, adminToken }: Hub): string[] {
  const found = [process.env, { HOME: homedir() }].map((env) => locateHub({}, env));
  const isDefault = found.every(({ hub, token }) => hub === url && token === adminToken);
  return isDefault ? [] : ['--hub', shellQuote(url), '--token', shellQuote(adminToken)];
}

function landingText({ land, repositories = [] }: SidecarSettings): string {
  const branches = new Set([...land, ...repositories.flatMap((rule) => rule.land ?? [])]);
  if (branches.size > 0) return `muster land may push ${[...branches].join(', ')}`;
  const state = repositories.some(({ forge }) => forge) ? 'pull requests only' : 'off';
  return `${state}. With --land main, muster land puts accepted work on main`;
}

function welcome(hub: Hub, dataDir: string, agentClis: string[], sidecar: SidecarSettings): string[] {
  const isSandboxed = sidecar.runners.some(({ sandbox }) => sandbox);
  const run = [invocation(), 'run', ...hubFlags(hub)].join(' ');
  const runners = agentClis.length > 0 ? ['shell', ...agentClis].join(', ') : `shell (${noneFoundText()})`;
  return [
    '',
    paint('bold', 'Muster is running. Ctrl-C stops it.'),
    '',
    ...facts([
      ['Dashboard', `${hub.url}/dashboard#token=${encodeURIComponent(hub.adminToken)}`, 'cyan'],
      ['Runners', runners],
      ['Sandbox', isSandboxed ? 'on' : 'off, so tasks can do all that you can. On Linux, --sandbox confines them'],
      ['Landing', landingText(sidecar)],
      ['Data', dataDir],
    ]),
    '',
    'Run a first task from another terminal:',
    '',
    `  ${paint('bold', `${run} -- echo hello`)}`,
    '',
  ];
}

export function define(command: Command): void {
  command.option('--slots <n>', 'how many tasks run at once (the number of cores)', positiveInteger);
  command.option('--pass-env <names>', 'variables to pass on to tasks, such as GITHUB_TOKEN or "AWS_*"', collectList);
  // Its sidecar is on loopback, which a certificate seldom names.
  const { tls_cert, tls_key, log_level, ...table } = HUB_SETTINGS;
  const sources = addSettingFlags(command, {
    ...table,
    log_level: { ...log_level, help: 'such as info or debug (warn)' },
    ...OF_THE_SIDECAR,
  });
  addExamples(
    command,
    'muster dev',
    'muster dev --land main',
    "muster dev --sandbox '{network: [registry.example.com]}'",
    'muster dev --port 4100 --data-dir /tmp/muster',
  );
  command.action(async ({ slots, passEnv: pass_env = [] }: { slots?: number; passEnv?: string[] }) => {
    const given = sources();
    const quiet = given.configFile === undefined && { MUSTER_LOG_LEVEL: 'warn' };
    const settings = loadHubSettings({ ...given, env: { ...quiet, ...given.env } });
    if (settings.tls_cert) command.error('dev does not serve TLS; start muster hub and muster sidecar instead');
    const odd = pass_env.find((name) => !PASSED_NAME.test(name));
    if (odd) command.error(`--pass-env: "${odd}" is not the name of a variable, or a prefix and "*"`);
    const stopping = stopRequested();
    const hub = await startHub(settings, createLogger('hub', settings.log_level));
    try {
      const found = findRunners();
      const agentClis = found.map(({ preset }) => preset);
      const chosen = (key: string): unknown =>
        given.flags?.[key] ?? (process.env[variableName(key)]?.trim() || undefined);
      const flags = {
        ...Object.fromEntries(Object.keys(OF_THE_SIDECAR).map((key) => [key, chosen(key)])),
        hub: hub.url,
        token: hub.adminToken,
        name: SIDECAR_NAME,
        slots,
        allow_commands: true,
        runners: {
          shell: { pass_env },
          ...Object.fromEntries(found.map((runner) => [runner.preset, { ...runner, pass_env }])),
        },
        data_dir: join(settings.data_dir, 'sidecars', SIDECAR_NAME),
      };
      const own = loadSidecarSettings({ flags });
      own.privatePaths.push(settings.data_dir, ...(given.configFile ? [resolve(given.configFile)] : []));
      const sidecar = await openSidecar(own, createLogger('sidecar', settings.log_level));
      const ready = sidecar.connected.then(() => print(welcome(hub, settings.data_dir, agentClis, own)));
      await Promise.race([stopping, Promise.all([ready, sidecar.closed])]).finally(() => sidecar.stop());
    } finally {
      await hub.stop();
    }
    process.exit(0);
  });
}
