import { z } from 'zod';
import { sleep } from '../../../shared/src/clock.js';
import { messageOf } from '../../../shared/src/problem.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { Host } from '../execution/host.js';
import type { ForgeSettings } from '../settings/forge-settings.js';
import { locateOnForge } from './address.js';
import { ForgeApi } from './api.js';
import type { ForgeKind, Pulls } from './forge.js';
import { gitea } from './gitea.js';
import { github } from './github.js';
import { readForgeToken, tokenSource } from './token.js';

const KINDS: Record<ForgeSettings['type'], ForgeKind> = { github, gitea };
const TRIES = 3;
const PAUSE_MS = 1_000;
/** A longer wait would keep a slot idle. */
const LONGEST_WAIT_MS = 30_000;

export interface ForgeAccess {
  settings: ForgeSettings;
  host: Pick<Host, 'name' | 'clock' | 'secrets'>;
  signal: AbortSignal;
  say(line: string): void;
}

export interface ForgeRepository {
  pulls: Pulls;
  defaultBranch: string;
}

/** `full_name` differs from the name in the address once the repository has been renamed or moved. */
const repositorySchema = z.object({
  full_name: z.string().regex(/^[\w.-]+\/[\w.-]+$/),
  default_branch: z.string(),
});

function openApi({ settings, host, signal }: Omit<ForgeAccess, 'say'>, root: URL): ForgeApi {
  try {
    const token = readForgeToken(settings);
    host.secrets.addToken(token);
    const tokenPlace = `${tokenSource(settings)} on ${host.name}`;
    return new ForgeApi({ root, token, tokenPlace, headers: KINDS[settings.type].headers, clock: host.clock, signal });
  } catch (error) {
    throw new AttemptFailure('forge_refused', `${host.name} has no token for its ${messageOf(error)}.`);
  }
}

/** Runs `use` again after a short outage or rate limit, so it must look at what an earlier run has done. */
export async function withForge<T>(
  access: ForgeAccess,
  repo: string,
  use: (repository: ForgeRepository) => Promise<T>,
): Promise<T> {
  const { settings, host, signal } = access;
  const { api: root, name } = locateOnForge(settings, repo);
  for (let tries = 1; ; tries++) {
    try {
      const api = openApi(access, root);
      const found = api.read(await api.send('GET', `repos/${name}`), repositorySchema, `read ${name}`);
      return await use({
        pulls: KINDS[settings.type].pulls(api, found.full_name),
        defaultBranch: found.default_branch,
      });
    } catch (error) {
      if (!(error instanceof AttemptFailure) || error.failure.code !== 'forge_unavailable') throw error;
      const waitMs = error.failure.retry_after_ms ?? tries * PAUSE_MS;
      if (tries === TRIES || waitMs > LONGEST_WAIT_MS) throw error;
      access.say(`${error.message} Trying again.`);
      await sleep(host.clock, waitMs, signal);
    }
  }
}

/** Throws unless the forge at `root` takes the token. What the token may write cannot be asked without writing. */
export async function probeForge(access: Omit<ForgeAccess, 'say'>, root: URL): Promise<void> {
  const api = openApi(access, root);
  api.read(await api.send('GET', KINDS[access.settings.type].probePath), z.object({}), 'read repositories');
}
