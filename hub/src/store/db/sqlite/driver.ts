import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import type BetterSqlite from 'better-sqlite3';
import { messageOf, UserError } from '../../../../../shared/src/problem.js';
import { commandText } from '../../../../../shared/src/shell.js';

const require = createRequire(import.meta.url);

/** Version 13 brings its binaries, so it works where the package manager runs no install script. */
const PREBUILT = 'better-sqlite3-13';
/** Version 12 downloads or compiles a binding at install, for that Node alone. It runs where 13 does not. */
const BUILT_AT_INSTALL = 'better-sqlite3';
/** Version 13 needs Node-API 10, which came with Node 22.14. On less it does not throw, but crashes the process. */
const CANDIDATES = Number(process.versions.napi) >= 10 ? [PREBUILT, BUILT_AT_INSTALL] : [BUILT_AT_INSTALL];

const COMPILER_NOTE = 'which needs Python, make and a C++ compiler if it finds no binary to download';

function folderOf(name: string): string | undefined {
  try {
    return dirname(require.resolve(`${name}/package.json`));
  } catch {
    return undefined;
  }
}

function installCommand(name: string): string[] {
  const root = dirname(require.resolve('muster/package.json'));
  // Before npm 12, `npm ci` runs node-gyp on version 13 for nothing, and drops the package if that fails.
  const flags = name === PREBUILT ? ['--ignore-scripts'] : ['--ignore-scripts=false', '--foreground-scripts'];
  if (existsSync(join(root, 'package-lock.json')))
    return ['npm', 'ci', '--prefix', root, '--include=optional', ...flags];
  // Inside `dist` it is found first, however Muster was installed, and no other package is disturbed.
  const version: string = require('muster/package.json').optionalDependencies[name];
  return ['npm', 'install', '--prefix', join(root, 'dist'), '--no-save', ...flags, `${name}@${version}`];
}

function remedy(): string {
  if (CANDIDATES.includes(PREBUILT) && !folderOf(PREBUILT)) return `run: ${commandText(installCommand(PREBUILT))}`;
  const folder = folderOf(BUILT_AT_INSTALL);
  // Unlike `npm rebuild`, this runs whatever npm's policy on install scripts is.
  const command = folder ? ['npm', 'run', 'install', '--prefix', folder] : installCommand(BUILT_AT_INSTALL);
  return `run this, ${COMPILER_NOTE}: ${commandText(command)}`;
}

function describeFault(name: string, error: unknown): string {
  if (!folderOf(name)) return `${name} is not installed`;
  const message = messageOf(error);
  if (message.includes('Could not locate the bindings file')) return `the install script of ${name} has not run`;
  if (/NODE_MODULE_VERSION|did not self-register/.test(message)) return `${name} was built for another Node`;
  return `${name} does not load (${message.split('\n')[0]})`;
}

function load(): typeof BetterSqlite {
  const faults: string[] = [];
  for (const name of CANDIDATES) {
    try {
      const driver: typeof BetterSqlite = require(name);
      // The binding is loaded by the first connection.
      new driver(':memory:').close();
      return driver;
    } catch (error) {
      faults.push(describeFault(name, error));
    }
  }
  throw new UserError(
    `SQLite has no binding for Node ${process.version}: ${faults.join(', and ')}. To mend it, ${remedy()}`,
  );
}

/** The better-sqlite3 that works on this Node. Without one, importing this file throws a `UserError`. */
const Sqlite: typeof BetterSqlite = load();

declare namespace Sqlite {
  type Database = BetterSqlite.Database;
}

export default Sqlite;
