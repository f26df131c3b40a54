import { execFileSync } from 'node:child_process';
import { cpSync } from 'node:fs';
import { join } from 'node:path';

const sample = (name) => ({ command: [process.execPath, join(import.meta.dirname, 'samples', name)] });
const common = { allow_commands: true, kill_grace: '1s', runners: { 'sample-agent': sample('agent.js') } };

export const SIDECARS = [
  { ...common, name: 'sample-mini', slots: 2, land: ['main'] },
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

/** Runs git whatever the user's own git settings are. */
function git(cwd, ...args) {
  execFileSync('git', args, { cwd, env: { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: '1' }, stdio: 'pipe' });
}

/** Makes a bare repository of `demo/shop` in `folder`, which landings can push to, and a clone of it for the user. */
export function createRepository(folder) {
  const [repo, clone] = [join(folder, 'origin.git'), join(folder, 'shop')];
  const author = ['-c', 'user.name=Muster demo', '-c', 'user.email=demo@example.com'];
  git(folder, 'init', '--quiet', '--bare', '--initial-branch', 'main', repo);
  cpSync(join(import.meta.dirname, 'shop'), clone, { recursive: true });
  git(clone, 'init', '--quiet', '--initial-branch', 'main');
  git(clone, 'add', '.');
  git(clone, ...author, 'commit', '--quiet', '-m', 'Add prices');
  git(clone, 'remote', 'add', 'origin', repo);
  git(clone, 'push', '--quiet', '--set-upstream', 'origin', 'main');
  return { repo, clone };
}
