import { dirname, resolve } from 'node:path';
import { LOG_LEVELS } from '../../../shared/src/node/logger.js';
import { DEFAULT_PORT, defaultDataDir, defaultSidecarDataDir, expandHome } from '../../../shared/src/node/paths.js';
import {
  loadSettings,
  type SettingSources,
  type SettingsTable,
  variableName,
} from '../../../shared/src/node/settings.js';
import { summarizeErrors, UserError } from '../../../shared/src/problem.js';
import { DEFAULT_RUNNER, LANDING_RUNNER, SHELL_RUNNER } from '../../../shared/src/statuses.js';
import { check } from '../../../shared/src/validation.js';
import { findRunners } from './find-runners.js';
import { findIdentity, type Identity, type Unnamed } from './identity.js';
import { anchorCommand } from './local-paths.js';
import { anchorRule } from './repository-rules.js';
import { type RunnerSettings, runnerSchema, type ServiceSettings } from './runner-settings.js';
import { anchorSandbox, sandboxFor } from './sandbox-settings.js';
import { type Fields, type SidecarOptions, sidecarSchema, takesLandings } from './sidecar-schema.js';

export const SIDECAR_SETTINGS: SettingsTable = {
  hub: { kind: 'list', help: `the hub's address, or several (default: http://127.0.0.1:${DEFAULT_PORT})` },
  token: { kind: 'text', help: 'a token with the role agent' },
  token_file: { kind: 'path', help: 'a file that holds the token, read again on each connect' },
  tls_ca: { kind: 'path', help: "a PEM file with the private CA that signed the hub's certificate" },
  name: { kind: 'text', help: "this sidecar's name (default: the host name at its first start)" },
  slots: { kind: 'number', help: 'how many tasks run at once (default: the number of cores)' },
  tags: { kind: 'list', help: 'tags that a task may require' },
  allow_commands: { kind: 'boolean', help: 'let submitters run any command here; offers the shell runner' },
  find_runners: { kind: 'boolean', help: 'offer the agent CLIs that are on the PATH, each under its own name' },
  wake_command: { kind: 'text', help: 'the command for tasks that name no runner' },
  runners: { kind: 'json', help: 'the runners, by name, as YAML or JSON' },
  services: { kind: 'json', help: 'the services that runners need, by name, as YAML or JSON' },
  sandbox: { kind: 'switch', help: 'run every task in a sandbox; takes its settings as YAML or JSON' },
  repositories: {
    kind: 'json',
    help: 'the only repositories to fetch, and their push, land and forge, as YAML or JSON',
  },
  land: { kind: 'list', help: 'the branches that a landing may push, where repositories names none' },
  data_dir: { kind: 'path', help: 'the folder for the journal and checkouts (default: one for each name)' },
  setup_cache_size: { kind: 'text', help: 'the most that the setup cache holds; 0 turns it off (default: 10G)' },
  kill_grace: { kind: 'text', help: 'the time between SIGTERM and SIGKILL (default: 3s)' },
  checkpoint_interval: { kind: 'text', help: 'how often work that has changed is saved to the hub (default: 1m)' },
  drain_timeout: { kind: 'text', help: 'how long a drain waits before it hands tasks back (default: no limit)' },
  log_level: { kind: 'text', help: `one of ${LOG_LEVELS.join(', ')} (default: info)` },
};

/** Durations are milliseconds. `runners` includes those that are built in, and the `wake_command`. */
export interface SidecarSettings
  extends Omit<Fields, 'runners' | 'services' | 'wake_command' | 'sandbox' | keyof Identity>,
    Identity {
  runners: RunnerSettings[];
  services: ServiceSettings[];
  /** With `find_runners`: the agent CLIs on the PATH, those whose name a configured runner has taken included. */
  foundClis?: string[];
  /** There when no `name` was given. */
  unnamed?: Unnamed;
  /** Files and folders that no sandbox shows, beside `data_dir` and the files of tokens. */
  privatePaths: string[];
}

/** 2 for a key set by a flag, 1 by a variable, and 0 otherwise. */
function strength({ flags, env }: SettingSources, key: string): number {
  if (flags?.[key] !== undefined) return 2;
  return env?.[variableName(key)]?.trim() ? 1 : 0;
}

function chooseToken({ token, token_file }: Fields, sources: SettingSources): Pick<Fields, 'token' | 'token_file'> {
  if (token === undefined || token_file === undefined) return { token, token_file };
  const lead = strength(sources, 'token') - strength(sources, 'token_file');
  if (lead === 0) throw new UserError('both "token" and "token_file" are set; keep one');
  return lead > 0 ? { token, token_file: undefined } : { token: undefined, token_file };
}

function anchor<T extends Pick<RunnerSettings, 'command' | 'probe' | 'cwd'>>(entry: T, folder: string): T {
  return {
    ...entry,
    ...(entry.command !== undefined && { command: anchorCommand(entry.command, folder) }),
    ...(entry.probe !== undefined && { probe: anchorCommand(entry.probe, folder) }),
    ...(entry.cwd !== undefined && { cwd: resolve(folder, expandHome(entry.cwd)) }),
  };
}

/** A flag or a variable that only turns it on keeps the file's paths, which are still relative to the file. */
function sandboxFolder({ flags, env, configFile }: SettingSources): string {
  const hasDetails = [flags?.sandbox, env?.[variableName('sandbox')]].some((given) => String(given).includes(':'));
  return resolve(configFile !== undefined && !hasDetails ? dirname(configFile) : '.');
}

function identityOf({ name, data_dir }: Fields, { env }: SettingSources): Identity & { unnamed?: Unnamed } {
  if (name !== undefined) return { name, data_dir: resolve(data_dir ?? defaultSidecarDataDir(name, env)) };
  const unnamed = findIdentity(data_dir && resolve(data_dir), env);
  return { ...(unnamed.formerly[0] ?? unnamed.afresh), unnamed };
}

function complete(loaded: Fields, sources: SettingSources): SidecarSettings {
  const { wake_command, sandbox, ...rest } = loaded;
  const folderOf = (key: string): string =>
    resolve(sources.configFile !== undefined && strength(sources, key) === 0 ? dirname(sources.configFile) : '.');
  const runners = new Map(
    Object.entries(loaded.runners).map(([name, each]) => [name, anchor(each, folderOf('runners'))]),
  );
  const found = loaded.find_runners ? findRunners(sources.env?.PATH) : undefined;
  for (const runner of found ?? []) {
    if (!runners.has(runner.preset)) runners.set(runner.preset, runnerSchema.parse(runner));
  }
  if (loaded.allow_commands && !runners.has(SHELL_RUNNER)) runners.set(SHELL_RUNNER, runnerSchema.parse({}));
  if (wake_command !== undefined) {
    const command = anchorCommand(wake_command, folderOf('wake_command'));
    runners.set(DEFAULT_RUNNER, { ...(runners.get(DEFAULT_RUNNER) ?? runnerSchema.parse({})), command });
  }
  if (takesLandings(loaded)) {
    // It must not be the one runner that keeps the sidecar from having `sandbox:on`.
    const areAllSandboxed = runners.size > 0 && [...runners.values()].every((runner) => runner.sandbox ?? sandbox);
    const own = runners.get(LANDING_RUNNER) ?? runnerSchema.parse(areAllSandboxed ? { sandbox: true } : {});
    runners.set(LANDING_RUNNER, own);
  }
  const sandboxOf = (name: string, own: Fields['sandbox']): RunnerSettings['sandbox'] => {
    const merged = sandboxFor(anchorSandbox(sandbox, sandboxFolder(sources)), anchorSandbox(own, folderOf('runners')));
    const isOwn = !sandbox || (typeof own === 'object' && own.network !== undefined);
    return merged && { ...merged, networkSetting: `${isOwn ? `runners.${name}.` : ''}sandbox.network` };
  };
  return {
    ...rest,
    foundClis: found?.map(({ preset }) => preset),
    repositories: loaded.repositories?.map((rule) => anchorRule(rule, folderOf('repositories'))),
    privatePaths: [defaultDataDir(sources.env), ...(sources.configFile ? [resolve(sources.configFile)] : [])],
    ...chooseToken(loaded, sources),
    runners: [...runners].map(([name, runner]) => ({ ...runner, name, sandbox: sandboxOf(name, runner.sandbox) })),
    services: Object.entries(loaded.services).map(([name, each]) => ({ ...anchor(each, folderOf('services')), name })),
    ...identityOf(loaded, sources),
  };
}

export function loadSidecarSettings(sources: SettingSources): SidecarSettings {
  return complete(loadSettings(sidecarSchema, SIDECAR_SETTINGS, sources), sources);
}

/** For a program that gives its settings itself: no file and no variable is read. */
export function checkSidecarOptions(options: SidecarOptions): SidecarSettings {
  const checked = check(sidecarSchema, options);
  if (checked.errors) throw new UserError(summarizeErrors(checked.errors));
  return complete(checked.value, {});
}

/** What the sandboxes of a sidecar must know of its settings. */
export function sandboxBounds(settings: SidecarSettings): { privatePaths: string[]; writtenByAny: string[] } {
  const { privatePaths, data_dir, token_file, runners, repositories = [] } = settings;
  const tokenFiles = [token_file, ...repositories.map(({ forge }) => forge?.token_file)];
  return {
    privatePaths: [...privatePaths, data_dir, ...new Set(tokenFiles.flatMap((file) => (file ? resolve(file) : [])))],
    writtenByAny: runners.flatMap(({ sandbox }) => sandbox?.write ?? []),
  };
}
