import { UserError } from '../../../shared/src/problem.js';
import type { SidecarSettings } from '../settings/load.js';
import { readForgeToken } from './token.js';

/** The tokens of all forges. Throws a `UserError` if one cannot be read, or if the settings hand it to tasks. */
export function forgeTokens({ repositories = [], runners, services }: SidecarSettings): string[] {
  const tokens = repositories.flatMap(({ forge }) => (forge ? readForgeToken(forge) : []));
  for (const [kind, entries] of Object.entries({ runners, services })) {
    for (const { name, env } of entries) {
      const variable = Object.keys(env).find((key) => tokens.some((token) => env[key]?.includes(token)));
      if (variable === undefined) continue;
      throw new UserError(
        `${kind}.${name}.env.${variable}: holds a forge's token, which no task may have; use another`,
      );
    }
  }
  return tokens;
}
