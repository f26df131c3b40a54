import { secretSchema } from '../../../shared/src/node/settings.js';
import { readTextFile } from '../../../shared/src/node/text-file.js';
import { messageOf, UserError } from '../../../shared/src/problem.js';
import type { ForgeSettings } from '../settings/forge-settings.js';

/** Anything shorter is no forge's token, and to mask it would spoil ordinary text. */
const SHORTEST_TOKEN = 16;
/** As GitHub and Gitea make them. Quotes or `NAME=` around one would otherwise show only as a refusal. */
const TOKEN = /^[\w.-]+$/;

export const tokenSource = ({ token_file, token_env }: ForgeSettings): string =>
  token_file ?? `the variable ${token_env}`;

function readSource({ token_file, token_env = '' }: ForgeSettings): string {
  if (token_file === undefined) {
    const value = process.env[token_env];
    if (value) return value;
    // The value is not shown, in case it is the token and not a name.
    throw new UserError(`forge: the variable that "token_env" names is not set`);
  }
  try {
    return readTextFile(token_file);
  } catch (error) {
    throw new UserError(`forge: ${messageOf(error)}`);
  }
}

/** A file is read anew each time, so that a token can be replaced while the sidecar runs. */
export function readForgeToken(settings: ForgeSettings): string {
  const token = secretSchema.safeParse(readSource(settings)).data ?? '';
  if (token.length >= SHORTEST_TOKEN && TOKEN.test(token)) return token;
  throw new UserError(
    `forge: ${tokenSource(settings)} must hold one token, of ${SHORTEST_TOKEN} characters or more, and nothing else`,
  );
}
