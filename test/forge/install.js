// Fills the cache of `tools.js`. It needs micromamba, unless `gitea` is on the PATH.
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { CACHE, GITEA_PREFIX, GITEA_VERSION, GITHUB_SCHEMA, SCHEMA_VERSION } from './tools.js';

const isOnPath = (program) => !spawnSync(program, ['--version']).error;

function installGitea() {
  if (!isOnPath('micromamba')) throw new Error('install micromamba, or put gitea on the PATH');
  const flags = ['--quiet', '--yes', '--prefix', GITEA_PREFIX, '--channel', 'conda-forge'];
  execFileSync('micromamba', ['create', ...flags, `gitea=${GITEA_VERSION}`], { stdio: 'inherit' });
}

/** The package is 400 MB unpacked, so only this one file of it is kept. */
function fetchSchema() {
  const cwd = mkdtempSync(join(CACHE, 'download-'));
  const file = 'package/generated/api.github.com.json';
  try {
    const archive = execFileSync('npm', ['pack', '--silent', `@octokit/openapi@${SCHEMA_VERSION}`], { cwd });
    execFileSync('tar', ['-xzf', archive.toString().trim(), file], { cwd });
    renameSync(join(cwd, file), GITHUB_SCHEMA);
  } finally {
    rmSync(cwd, { recursive: true });
  }
}

mkdirSync(CACHE, { recursive: true });
if (!existsSync(join(GITEA_PREFIX, 'bin/gitea')) && !isOnPath('gitea')) installGitea();
if (!existsSync(GITHUB_SCHEMA)) fetchSchema();
