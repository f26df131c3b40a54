// What the week would download: Muster's source, its SQLite binding, and two projects.
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, readFileSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { freePort, startProcess, tempDir, tempFile } from '../support/index.js';
import { type Account, eventually } from './week-account.js';

export const MUSTER_ROOT = resolve(import.meta.dirname, '../..');
export const SAMPLE_PROJECTS = process.env.SAMPLE_PROJECTS as string;

/** The working tree, as a clone would be after `npm ci`. That command would compile SQLite, which takes minutes. */
export function copyMuster(folder: string) {
  const args = ['ls-files', '-z', '--cached', '--others', '--exclude-standard', '--', ':!node_modules'];
  const files = execFileSync('git', args, { cwd: MUSTER_ROOT, encoding: 'utf8' }).split('\0');
  for (const file of files.filter((each) => each && existsSync(join(MUSTER_ROOT, each)))) {
    cpSync(join(MUSTER_ROOT, file), join(folder, file));
  }
  symlinkSync(join(MUSTER_ROOT, 'node_modules'), join(folder, 'node_modules'));
}

/** A folder from which the install script of better-sqlite3 takes this tree's binding in place of a download. */
export function offerSqliteBinding() {
  const offered = tempDir();
  const installed = join(MUSTER_ROOT, 'node_modules/better-sqlite3');
  const binding = 'build/Release/better_sqlite3.node';
  // A newer Node may have only version 13, which ships its binding.
  if (!existsSync(join(installed, binding))) return offered;
  const { version } = JSON.parse(readFileSync(join(installed, 'package.json'), 'utf8'));
  const name = `better-sqlite3-v${version}-node-v${process.versions.modules}-${process.platform}-${process.arch}.tar.gz`;
  execFileSync('tar', ['-czf', join(offered, name), '-C', installed, binding]);
  return offered;
}

/**
 * Given several files, tape 3 loads each in a callback of its own, and fails when the first file's tests end before the
 * next is loaded. It loads the files of one pattern together. The other project's tape 1 has neither patterns nor that race.
 */
const STEADY_TEST_SCRIPTS = { 'deep-equal': "tape 'test/*.js'" };

/** Makes a bare repository of each sample project, and returns the address of a git server that has them. */
export async function serveRepositories(server: Account, projects: string[]) {
  for (const project of projects) {
    const source = join(SAMPLE_PROJECTS, 'node_modules', project);
    const copy = join(server.home, project);
    cpSync(source, copy, { recursive: true, filter: (path) => path !== join(source, 'node_modules') });
    // npm leaves this file out of a package.
    tempFile('.gitignore', 'node_modules\n', copy);
    await server.run(`cd ${project}; git init -b main; git add --all; git commit -m 'As published'`);
    const script = STEADY_TEST_SCRIPTS[project];
    if (script) {
      await server.run(`cd ${project}; npm pkg set "scripts.test=${script}"; git commit -am 'Load the tests together'`);
    }
    await server.run(`git clone --bare ${project} served/${project}.git`);
  }
  const port = await freePort();
  const access = [`--base-path=${join(server.home, 'served')}`, '--export-all', '--enable=receive-pack'];
  startProcess(['git', 'daemon', '--listen=127.0.0.1', `--port=${port}`, ...access]);
  const url = `git://127.0.0.1:${port}`;
  await eventually(() => server.run(`git ls-remote ${url}/${projects[0]}.git`));
  return url;
}
