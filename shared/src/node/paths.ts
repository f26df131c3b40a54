import { homedir } from 'node:os';
import { isAbsolute, join } from 'node:path';

export const DEFAULT_PORT = 4000;
/** In a hub's data folder: the admin token that it made. */
export const ADMIN_TOKEN_FILE = 'admin-token';
/** In a hub's data folder: the address that it last listened on, for the CLI on the same machine. */
export const HUB_URL_FILE = 'hub-url';
/** In a hub's data folder: the SQLite store. */
export const DATABASE_FILE = 'muster.db';

/** No shell does this for a path in a settings file, a unit's variable or `--flag=~/path`. */
export function expandHome(path: string, env: NodeJS.ProcessEnv = process.env): string {
  return /^~(\/|$)/.test(path) ? join(env.HOME || homedir(), path.slice(1)) : path;
}

export function defaultDataDir(env: NodeJS.ProcessEnv = process.env): string {
  const xdg = env.XDG_DATA_HOME;
  return join(xdg && isAbsolute(xdg) ? xdg : expandHome('~/.local/share', env), 'muster');
}

export function defaultSidecarDataDir(name: string, env: NodeJS.ProcessEnv = process.env): string {
  return join(defaultDataDir(env), 'sidecars', name);
}
