import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { ClientOptions } from '../../../shared/client/index.js';
import {
  ADMIN_TOKEN_FILE,
  DEFAULT_PORT,
  defaultDataDir,
  expandHome,
  HUB_URL_FILE,
} from '../../../shared/src/node/paths.js';
import { readTextFile } from '../../../shared/src/node/text-file.js';

export interface HubFlags {
  hub?: string;
  token?: string;
  tokenFile?: string;
  tlsCa?: string;
}

function readSaved(path: string): string | undefined {
  return existsSync(path) ? readTextFile(path).trim() || undefined : undefined;
}

function canonical(address: string): string | undefined {
  if (!URL.canParse(address)) return undefined;
  const url = new URL(address);
  if (url.hostname === 'localhost') url.hostname = '127.0.0.1';
  return url.href.replace(/\/+$/, '');
}

function givenToken(flags: HubFlags, env: NodeJS.ProcessEnv): string | undefined {
  if (flags.token !== undefined) return flags.token;
  if (flags.tokenFile !== undefined) return readTextFile(expandHome(flags.tokenFile, env));
  if (env.MUSTER_TOKEN?.trim()) return env.MUSTER_TOKEN;
  return env.MUSTER_TOKEN_FILE ? readTextFile(expandHome(env.MUSTER_TOKEN_FILE, env)) : undefined;
}

/** Flags, then variables, then what the hub on this machine saved. Its token goes to its own address and no other. */
export function locateHub(flags: HubFlags, env: NodeJS.ProcessEnv): ClientOptions {
  const caFile = flags.tlsCa ?? env.MUSTER_TLS_CA;
  const ca = caFile ? readTextFile(expandHome(caFile, env)) : undefined;
  const hub = flags.hub ?? (env.MUSTER_HUB?.trim() || undefined);
  const token = givenToken(flags, env);
  if (hub !== undefined && token !== undefined) return { hub, token, ca };

  const dataDir = expandHome(env.MUSTER_DATA_DIR || defaultDataDir(env), env);
  const local = readSaved(join(dataDir, HUB_URL_FILE)) ?? `http://127.0.0.1:${DEFAULT_PORT}`;
  if (hub !== undefined && canonical(hub) !== canonical(local)) return { hub, ca };
  return { hub: local, token: token ?? readSaved(join(dataDir, ADMIN_TOKEN_FILE)), ca };
}
