import { existsSync, readdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { GITEA_PREFIX } from '../forge/tools.js';

const POSTGRES_ROOT = '/usr/lib/postgresql';

function postgresFolders() {
  const versions = existsSync(POSTGRES_ROOT) ? readdirSync(POSTGRES_ROOT) : [];
  return versions.sort((a, b) => Number(b) - Number(a)).map((version) => join(POSTGRES_ROOT, version, 'bin'));
}

const TOOLS = {
  postgres: { programs: ['postgres'], debian: 'postgresql' },
  chromium: { programs: ['chromium', 'chromium-browser', 'google-chrome'], debian: 'chromium' },
  promtool: { programs: ['promtool'], debian: 'prometheus' },
  nginx: { programs: ['nginx'], debian: 'nginx-light' },
  pgbouncer: { programs: ['pgbouncer'], debian: 'pgbouncer' },
  lfs: { programs: ['git-lfs'], debian: 'git-lfs' },
  openssl: { programs: ['openssl'], debian: 'openssl' },
  script: { programs: ['script'], debian: 'bsdutils' },
  python: { programs: ['python3'], debian: 'python3-venv' },
  gitea: { programs: ['gitea'], debian: undefined },
};

export function onPath(program: string, further: string[] = []) {
  const folders = [...further, ...(process.env.PATH ?? '').split(delimiter).filter(Boolean), '/usr/sbin'];
  return folders.map((folder) => join(folder, program)).find((path) => existsSync(path));
}

const reported = new Set<string>();

/** Says once why some tests are skipped, or fails the file if `REQUIRE_TEST_TOOLS=1`. */
export function reportMissing(advice: string) {
  if (process.env.REQUIRE_TEST_TOOLS === '1') throw new Error(advice);
  if (!reported.has(advice)) process.stderr.write(`Skipping some tests: ${advice}\n`);
  reported.add(advice);
}

/** The path of a program that some tests need, for `describe.skipIf(!path)`. A missing one is reported. */
export function findTool(name: keyof typeof TOOLS) {
  const { programs, debian } = TOOLS[name];
  const places = name === 'gitea' ? [join(GITEA_PREFIX, 'bin')] : postgresFolders();
  const path = programs.map((program) => onPath(program, places)).find(Boolean);
  const advice = debian ? `on Debian: apt-get install ${debian}` : 'run "npm run install:forges"';
  if (!path) reportMissing(`${name} is not installed; ${advice}`);
  return path;
}
