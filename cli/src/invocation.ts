import { accessSync, constants, realpathSync, statSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { shellQuote } from '../../shared/src/shell.js';

/** The programs that Muster has a preset for, which is also what their runners are usually named. */
export const AGENT_CLIS = ['claude', 'codex', 'gemini', 'opencode', 'copilot'];

export function findOnPath(program: string, path: string = process.env.PATH ?? ''): string | undefined {
  const candidates = path
    .split(delimiter)
    .filter(Boolean)
    .map((folder) => join(folder, program));
  return candidates.find((candidate) => {
    try {
      accessSync(candidate, constants.X_OK);
      return statSync(candidate).isFile();
    } catch {
      return false;
    }
  });
}

/** What starts this very program from another of the user's terminals. */
export function invocation(): string {
  const script = realpathSync(process.argv[1] as string);
  // npm and npx put these folders on the PATH of their own children only.
  const lasting = (process.env.PATH ?? '').split(delimiter).filter((folder) => !folder.endsWith('node_modules/.bin'));
  const installed = findOnPath('muster', lasting.join(delimiter));
  return installed && realpathSync(installed) === script ? 'muster' : `node ${shellQuote(script)}`;
}
