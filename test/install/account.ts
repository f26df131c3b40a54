import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { userInfo } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { expect } from 'vitest';
import { tempDir } from '../support/folders.js';
import { runProcess, startProcess } from '../support/processes.js';
import { CACHE, IS_ROOT, type Node, type Toolchain } from './toolchains.js';

export type User = 'root' | 'an ordinary user';

/** Only root can be both. */
export const USERS: User[] = IS_ROOT ? ['root', 'an ordinary user'] : ['an ordinary user'];

export const CLONE = 'git clone --quiet origin muster && cd muster';
export const inNewProject = (name: string) => `mkdir ${name} && cd ${name} && echo {} > package.json`;

const NETWORK_VARIABLE = /^((https?|no)_proxy|NODE_EXTRA_CA_CERTS|SSL_CERT_(FILE|DIR))$/i;
const PREBUILDS = join(CACHE, 'prebuilds');

const registry = execFileSync('npm', ['config', 'get', 'registry'], { encoding: 'utf8' }).trim();

/** A repository whose one commit is the working tree, so that a change is tested before it is committed. */
function commitWorkingTree(repository: string) {
  const listed = execFileSync('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard']);
  for (const file of listed.toString().split('\0').filter(existsSync)) cpSync(file, join(repository, file));
  const identity = ['-c', 'user.name=Test', '-c', 'user.email=test@localhost'];
  const env = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: '1' };
  for (const args of [['init'], ['add', '--all'], ['commit', '--message', 'Muster']]) {
    execFileSync('git', [...identity, ...args], { cwd: repository, env, stdio: 'pipe' });
  }
}

/** Somebody with an empty home, a toolchain, and Muster's repository at `~/origin`. */
export class Account {
  readonly home = tempDir();
  private readonly name: string;
  private readonly npmCache: string;

  constructor(
    public toolchain: Toolchain,
    user: User,
    private readonly variables = {},
  ) {
    this.name = IS_ROOT && user !== 'root' ? 'nobody' : userInfo().username;
    this.npmCache = join(CACHE, `npm-cache-${this.name}`);
    mkdirSync(this.npmCache, { recursive: true });
    commitWorkingTree(join(this.home, 'origin'));
    if (existsSync(PREBUILDS)) cpSync(PREBUILDS, join(this.home, 'prebuilds'), { recursive: true });
    execFileSync('chown', ['-R', this.name, this.home]);
    execFileSync('chown', [this.name, this.npmCache]);
  }

  /** Starts a shell command in the home folder. */
  start(command: string, env = {}) {
    return startProcess(this.argv(command), { cwd: this.home, env: { ...this.env(), ...env } });
  }

  attempt(command: string, env = {}) {
    return runProcess(this.argv(command), { cwd: this.home, env: { ...this.env(), ...env } });
  }

  /** Runs a command that must succeed, and returns what it printed. */
  async run(command: string, env = {}) {
    const { code, stdout, stderr } = await this.attempt(command, env);
    expect(code, `${command}\n${stdout.slice(-3_000)}${stderr.slice(-3_000)}`).toBe(0);
    return stdout;
  }

  /** Offers the binding that was compiled in `project` to later installs as their download, which saves minutes each. */
  keepBinding(project: string) {
    const folder = join(this.home, project, 'node_modules/better-sqlite3');
    const { node } = this.toolchain;
    if (node.hasPrebuiltSqlite || existsSync(join(PREBUILDS, node.abi))) return;
    const { version } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
    const name = `better-sqlite3-v${version}-node-v${node.abi}-${process.platform}-${process.arch}.tar.gz`;
    mkdirSync(join(PREBUILDS, node.abi), { recursive: true });
    execFileSync('tar', ['-czf', join(PREBUILDS, node.abi, name), '-C', folder, 'build/Release/better_sqlite3.node']);
    cpSync(PREBUILDS, join(this.home, 'prebuilds'), { recursive: true });
    execFileSync('chown', ['-R', this.name, join(this.home, 'prebuilds')]);
  }

  /** A home holds several installs, so to remove all homes at the file's end can outlast that hook's time. */
  remove() {
    rmSync(this.home, { recursive: true, force: true, maxRetries: 5 });
  }

  private argv(command: string) {
    const shell = ['sh', '-c', command];
    if (this.name !== 'nobody') return shell;
    const group = execFileSync('id', ['-g', this.name], { encoding: 'utf8' }).trim();
    return ['setpriv', '--reuid', this.name, '--regid', group, '--clear-groups', ...shell];
  }

  private env() {
    const { home, toolchain } = this;
    return {
      ...Object.fromEntries(Object.entries(process.env).filter(([name]) => NETWORK_VARIABLE.test(name))),
      ...this.bindingEnv(toolchain.node),
      HOME: home,
      PATH: [join(home, 'global/bin'), ...toolchain.path, '/usr/bin', '/bin'].join(delimiter),
      npm_config_prefix: join(home, 'global'),
      npm_config_cache: this.npmCache,
      npm_config_registry: registry,
      npm_config_audit: 'false',
      npm_config_update_notifier: 'false',
      pnpm_config_registry: registry,
      ...this.variables,
    };
  }

  /** Keeps the install script of better-sqlite3 12 off the network. */
  private bindingEnv(node: Node) {
    const prebuilds = join(this.home, 'prebuilds', node.abi);
    if (existsSync(prebuilds)) return { npm_config_better_sqlite3_local_prebuilds: prebuilds };
    const compile = { npm_config_build_from_source: 'true', npm_config_nodedir: dirname(node.bin) };
    // A Node that can load the shipped binaries must need no compiler.
    return node.hasPrebuiltSqlite ? { ...compile, CC: '/bin/false', CXX: '/bin/false' } : compile;
  }
}
