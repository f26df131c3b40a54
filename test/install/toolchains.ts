import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { onPath } from '../support/tools.js';

export const IS_ROOT = process.getuid?.() === 0;

const userCache = process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache');
/** An ordinary user runs these tools too, and cannot enter root's home. */
export const CACHE = join(IS_ROOT ? '/var/cache' : userCache, 'muster-install-tests');

export interface Node {
  /** Holds `node` and the npm that came with it. */
  bin: string;
  version: string;
  major: number;
  abi: string;
  hasPrebuiltSqlite: boolean;
}

export interface Toolchain {
  node: Node;
  program: 'npm' | 'pnpm';
  version: string;
  major: number;
  /** The folders that go first on the PATH. */
  path: string[];
}

function describeNode(program: string): Node {
  const { node, modules, napi } = JSON.parse(
    execFileSync(program, ['-p', 'JSON.stringify(process.versions)'], { encoding: 'utf8' }),
  );
  const major = Number.parseInt(node, 10);
  return { bin: dirname(resolve(program)), version: node, major, abi: modules, hasPrebuiltSqlite: Number(napi) >= 10 };
}

function fromCondaForge(version: string) {
  const prefix = join(CACHE, `node-${version}`);
  const program = join(prefix, 'bin/node');
  if (existsSync(program)) return program;
  if (!onPath('micromamba')) {
    throw new Error(`these tests need Node ${version}: install micromamba, or name your own Nodes in TEST_NODES`);
  }
  const args = ['create', '--quiet', '--yes', '--prefix', prefix, '--channel', 'conda-forge', `nodejs=${version}`];
  execFileSync('micromamba', args, { stdio: 'inherit' });
  return program;
}

/** `TEST_NODES` lists the paths of `node` programs, or versions to take from conda-forge, with colons between. */
export function nodes(): Node[] {
  const entries = (process.env.TEST_NODES || '20:22:24').split(delimiter);
  return entries.map((entry) => describeNode(/^[\d.]+$/.test(entry) ? fromCondaForge(entry) : entry));
}

export function ownNpm(node: Node): Toolchain {
  const env = { ...process.env, PATH: node.bin };
  const version = execFileSync(join(node.bin, 'npm'), ['--version'], { encoding: 'utf8', env }).trim();
  return { node, program: 'npm', version, major: Number.parseInt(version, 10), path: [node.bin] };
}

function fromRegistry(node: Node, program: Toolchain['program'], major: number): Toolchain {
  const prefix = join(CACHE, `${program}-${major}`);
  const bin = join(prefix, 'node_modules/.bin');
  if (!existsSync(join(bin, program))) {
    mkdirSync(prefix, { recursive: true });
    const manifest = { private: true, dependencies: { [program]: `${major}` }, allowScripts: { [program]: true } };
    writeFileSync(join(prefix, 'package.json'), JSON.stringify(manifest));
    execFileSync('npm', ['install', '--prefix', prefix, '--no-audit', '--no-fund', '--loglevel=error'], {
      cwd: prefix,
    });
  }
  const { version } = JSON.parse(readFileSync(join(prefix, 'node_modules', program, 'package.json'), 'utf8'));
  return { node, program, version, major, path: [bin, node.bin] };
}

/** The first minor version of each older Node that npm 12 runs on. */
const NPM_12_FROM: Record<number, number> = { 22: 22, 24: 15 };

export function npm12(node: Node): Toolchain | undefined {
  const runs = node.major >= 26 || Number(node.version.split('.')[1]) >= NPM_12_FROM[node.major];
  return runs ? fromRegistry(node, 'npm', 12) : undefined;
}

export function pnpm(node: Node): Toolchain {
  return fromRegistry(node, 'pnpm', 12);
}

export function titleOf({ node, program, version }: Toolchain) {
  return `Node ${node.version} with ${program} ${version}`;
}
