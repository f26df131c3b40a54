// The `forge` of an entry of `repositories`: where its pull requests are opened.
import { resolve } from 'node:path';
import { z } from 'zod';
import { expandHome } from '../../../shared/src/node/paths.js';
import { isLocalRepo } from '../../../shared/src/repository.js';
import { variableNameSchema } from '../../../shared/src/task-spec.js';
import { strictObject } from '../../../shared/src/validation.js';

const forgeUrl = z
  .url({ protocol: /^https?$/, error: 'must be an address such as "https://git.example.com"', abort: true })
  .refine((text) => !/^[^/]*\/\/[^/]*@|[?#]/.test(text), 'must not hold a user, a password or a query');

export const forgeSchema = strictObject({
  type: z.enum(['github', 'gitea']),
  url: forgeUrl.optional(),
  token_file: z.string().min(1).optional(),
  token_env: variableNameSchema.optional(),
}).refine(
  ({ token_file, token_env }) => (token_file === undefined) !== (token_env === undefined),
  'needs either "token_file" or "token_env"',
);
export type ForgeSettings = z.output<typeof forgeSchema>;

const WILDCARD_IN_SERVER = /^(?:[^/]*:\/\/[^/]*|[^/:]*)\*/;

/** With no `url` the token goes to the repository's server, so no task may be able to choose that. */
export function needsUrl(match: string): boolean {
  return WILDCARD_IN_SERVER.test(match) || isLocalRepo(match.replaceAll('*', 'x'));
}

export function anchorForge(forge: ForgeSettings, folder: string): ForgeSettings {
  return forge.token_file === undefined
    ? forge
    : { ...forge, token_file: resolve(folder, expandHome(forge.token_file)) };
}
