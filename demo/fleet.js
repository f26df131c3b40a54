import { execFileSync } from 'node:child_process';
import { cpSync } from 'node:fs';
import { join } from 'node:path';

const sample = (name) => ({ command: [process.execPath, join(import.meta.dirname, 'samples', name)] });
const common = { allow_commands: true, kill_grace: '1s', runners: { 'sample-agent': sample('agent.js') } };

export const SIDECARS = [
  { ...common, name: 'sample-mini', slots: 2 },
  {
    ...common,
    name: 'sample-server',
    slots: 4,
    tags: ['large'],
    runners: { ...common.runners, 'sample-talker': { ...sample('talker.js'), preset: 'claude' } },
  },
  {
    ...common,
    name: 'sample-laptop',
    slots: 2,
    runners: { ...common.runners, 'sample-outage': { ...sample('outage.js'), slots: 1 } },
  },
];

/** Makes a git repository of `demo/shop`, whatever the user's own git settings are. */
export function createRepository(folder) {
  cpSync(join(import.meta.dirname, 'shop'), folder, { recursive: true });
  const env = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: '1' };
  const git = (...args) => execFileSync('git', args, { cwd: folder, env, stdio: 'pipe' });
  git('init', '--quiet');
  git('add', '.');
  git('-c', 'user.name=Muster demo', '-c', 'user.email=demo@example.com', 'commit', '--quiet', '-m', 'Add prices');
  return folder;
}
