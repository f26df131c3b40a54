import { mkdirSync, symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { tempDir, tempFile } from './folders.js';
import { onPath } from './tools.js';

export type Environment = Record<string, string | undefined>;

const SYSTEM_PATH = ['/usr/bin', '/bin'];
const AGENT_CLIS = ['claude', 'codex', 'gemini', 'opencode', 'copilot'];

/**
 * An environment with a fresh HOME and nothing of the machine's but its system programs, Node and git.
 * `$HOME/bin` is first on its PATH, for a test's own fake programs.
 */
export function cleanEnv(extra: Environment = {}): Environment & { HOME: string; PATH: string } {
  const home = tempDir();
  const [own, guard] = [join(home, 'bin'), join(home, '.bin')];
  for (const folder of [own, guard]) mkdirSync(folder);
  // Node's own folder stays off the PATH, since that is where npm installs agent CLIs.
  symlinkSync(process.execPath, join(guard, 'node'));
  const git = onPath('git');
  if (git) symlinkSync(git, join(guard, 'git'));
  for (const name of AGENT_CLIS.filter((each) => onPath(each, SYSTEM_PATH))) {
    tempFile(name, `#!/bin/sh\necho "${name}: not found" >&2\nexit 127\n`, guard);
  }
  const PATH = [own, guard, ...SYSTEM_PATH].join(delimiter);
  return { HOME: home, PATH, LANG: 'C.UTF-8', GIT_CONFIG_NOSYSTEM: '1', ...extra };
}
