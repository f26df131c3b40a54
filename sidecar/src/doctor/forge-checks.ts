import { messageOf } from '../../../shared/src/problem.js';
import { withoutLogin } from '../../../shared/src/repository.js';
import type { Host } from '../execution/host.js';
import { apiOf } from '../forge/address.js';
import { probeForge } from '../forge/connection.js';
import { forgeTokens } from '../forge/withheld-tokens.js';
import type { SidecarSettings } from '../settings/load.js';
import type { RepositoryRule } from '../settings/repository-rules.js';
import type { Finding } from './finding.js';

/** A glob such as `https://example.com/git/**` does not say whether `git` is an owner, or the path of the forge. */
const UNCLEAR_PATH = /^https?:\/\/[^/]+\/.+\*\*/i;

export function checkForgeTokens(settings: SidecarSettings): { tokens: string[]; findings: Finding[] } {
  try {
    return { tokens: forgeTokens(settings), findings: [] };
  } catch (error) {
    return { tokens: [], findings: [{ name: 'forge token', ok: false, message: messageOf(error) }] };
  }
}

export async function checkForge({ match, forge: settings }: RepositoryRule, host: Host): Promise<Finding[]> {
  if (!settings) return [];
  const name = `forge of ${withoutLogin(match)}`;
  const api = apiOf(settings, match);
  try {
    if (!api) throw new Error('"match" names no server. Set the forge\'s "url".');
    await probeForge({ settings, host, signal: new AbortController().signal }, api);
    return [{ name, ok: true, message: `${api.href} takes the token` }];
  } catch (error) {
    const isGuess = settings.url === undefined && UNCLEAR_PATH.test(match);
    const fix = isGuess ? 'If the forge lies under a path, set its "url".' : undefined;
    return [{ name, ok: false, message: messageOf(error), fix }];
  }
}
