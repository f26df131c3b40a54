import { realpathSync } from 'node:fs';
import { delimiter } from 'node:path';
import { findOnPath } from '../../shared/src/node/find-on-path.js';
import { shellQuote } from '../../shared/src/shell.js';

/** What starts this very program from another of the user's terminals. */
export function invocation(): string {
  const script = realpathSync(process.argv[1] as string);
  // npm and npx put these folders on the PATH of their own children only.
  const lasting = (process.env.PATH ?? '').split(delimiter).filter((folder) => !folder.endsWith('node_modules/.bin'));
  const installed = findOnPath('muster', lasting.join(delimiter));
  return installed && realpathSync(installed) === script ? 'muster' : `node ${shellQuote(script)}`;
}
