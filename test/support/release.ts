import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { describe } from 'vitest';
import { startHub, startSidecar } from './fleet.js';
import { reportMissing } from './tools.js';

/** Version 1.0.0. */
const RELEASED_COMMIT = '1c2e762ed9ac2aca042d7578d09479186f6aa213';
const SOURCES = ['package.json', 'tsconfig.base.json', 'tsconfig.json', 'scripts', 'shared', 'hub', 'sidecar', 'cli'];

/** The release finds this tree's packages above its folder, apart from these. */
function linkPackages(folder: string) {
  const link = (name: string, target = name) =>
    symlinkSync(resolve('node_modules', target), join(folder, 'node_modules', name));
  mkdirSync(join(folder, 'node_modules'));
  // Its build reads their licences by path.
  for (const name of ['preact', 'uplot', 'anser']) link(name);
  // It knows only version 12, which has no binding after an install by npm 12.
  if (Number(process.versions.napi) >= 10 && existsSync('node_modules/better-sqlite3-13')) {
    link('better-sqlite3', 'better-sqlite3-13');
  }
}

function buildRelease() {
  const folder = mkdtempSync(join(process.env.TEST_BUILD_DIR as string, 'release-'));
  execFileSync('git', ['archive', '--output', join(folder, 'source.tar'), RELEASED_COMMIT, ...SOURCES]);
  execFileSync('tar', ['-xf', 'source.tar'], { cwd: folder });
  linkPackages(folder);
  execFileSync(process.execPath, ['scripts/build.js'], { cwd: folder });
  return join(folder, 'dist');
}

let built: string | undefined;

/** A file's first call builds the release, in a second or two. */
function builtFile(path: string) {
  built ??= buildRelease();
  return join(built, path);
}

/** The argv that starts the released `muster`. */
export function releasedMuster() {
  return [process.execPath, builtFile('cli/src/main.js')];
}

/** A module of the release, such as `shared/client/index.js`, which is its `muster/client`. */
export function importReleased(path: string) {
  return import(builtFile(path));
}

/** A suite that uses the release. It is skipped where the history lacks it, as in a shallow clone. */
export function describeRelease(title: string, suite: () => void) {
  const found = spawnSync('git', ['cat-file', '-e', `${RELEASED_COMMIT}^{commit}`]).status === 0;
  if (!found)
    reportMissing(`the released commit ${RELEASED_COMMIT} is not here; use a full clone, or git fetch --unshallow`);
  describe.skipIf(!found)(title, suite);
}

/** A file of the repository, as it was released. */
export function releasedFile(path: string) {
  return execFileSync('git', ['show', `${RELEASED_COMMIT}:${path}`], { encoding: 'utf8' });
}

/** `startHub`, with the released code. */
export const startReleasedHub: typeof startHub = (settings, options) =>
  startHub(settings, { ...options, muster: releasedMuster() });

/** `startSidecar`, with the released code. */
export const startReleasedSidecar: typeof startSidecar = (hub, settings, options) =>
  startSidecar(hub, settings, { ...options, muster: releasedMuster() });
