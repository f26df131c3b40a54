import { existsSync, mkdirSync, realpathSync, statSync } from 'node:fs';
import { mkdir, rename, writeFile } from 'node:fs/promises';
import { basename, dirname, join, relative, resolve } from 'node:path';
import type { AttemptFolder } from '../execution/attempt-folder.js';
import { entriesOf, removeFile, removeTree } from '../execution/clean-up.js';
import { readSmallFile } from '../execution/small-file.js';
import { type Fence, isInside, realPathOf } from '../sandbox/fence.js';
import { type Checkout, gitIn } from './checkout-state.js';
import { confined, unconfined } from './confinement.js';
import { Git, type GitAccess, lineEnded } from './git.js';
import { enableLfs, hasNoLfsStore, lfsStoreOf } from './lfs.js';
import { objectFormatOf } from './source-repository.js';
import { statsOf } from './work-tree.js';

const REMOVE_WITHIN_MS = 60_000;
const GIT_FILE_BYTES = 64 * 1024;
const SHALLOW_FILE_BYTES = 16 * 1024 * 1024;

/**
 * In a sandbox a filter of the task's can write these too. Each is a mount there, so it cannot become a link, and the
 * sidecar follows no link in them.
 */
const WRITTEN_BY_GIT = ['objects', 'objects/pack', 'indexes', 'lfs'];

const isFolder = (path: string): boolean => existsSync(path) && statSync(path).isDirectory();

/** Makes a repository with the kind of hash that `anyId` has. */
export async function initBare(access: GitAccess, path: string, anyId: string): Promise<void> {
  const git = new Git(access, dirname(path)).with({ GIT_DEFAULT_REF_FORMAT: 'files' });
  await git.run('init', '--quiet', '--bare', '--template=', `--object-format=${objectFormatOf(anyId)}`, '--', path);
}

/**
 * Muster's own repository beside an attempt's checkout. All that a snapshot writes goes here, so that it changes
 * nothing of the agent's and survives the loss of `.git`. It borrows the objects of the checkout and of the mirror.
 */
export class Vault {
  readonly path: string;
  /** With no work tree. */
  readonly git: Git;
  /** For git with the agent's settings. */
  private readonly agentAccess: GitAccess;

  constructor(
    private readonly access: GitAccess,
    private readonly folder: AttemptFolder,
    private readonly checkout: Checkout,
    private readonly mirrorPath: string,
  ) {
    const path = folder.file('vault.git');
    const folders = {
      read: [path, join(path, 'objects', 'info'), join(mirrorPath, 'objects')],
      write: WRITTEN_BY_GIT.map((name) => join(path, name)),
    };
    this.path = path;
    this.agentAccess = confined(access, folders);
    this.git = new Git(confined(access, folders, { HOME: '/nonexistent' }), path).at(path);
  }

  /** Around the files that a sandboxed task, or a filter of its, can write. */
  get fence(): Fence | undefined {
    const own = this.access.sandbox?.().fence.within;
    return (
      own && { within: [...own, join(realpathSync(this.folder.root), relative(this.folder.root, this.index('')))] }
    );
  }

  /** The real path of what git or the agent has named, unless that is not there or not the task's own. */
  locate(named: string): string | undefined {
    const sandbox = this.access.sandbox?.();
    const real = realPathOf(sandbox?.outside(named) ?? named);
    return real !== undefined && (!sandbox || isInside(sandbox.fence, real)) ? real : undefined;
  }

  /** Where the checkout's `.git` is, or where it leads if the agent has made it a file. */
  get agentDir(): string {
    const dotGit = join(this.checkout.folder, '.git');
    const stats = statsOf(dotGit);
    if (!stats?.isFile() || stats.size > GIT_FILE_BYTES) return dotGit;
    const named = /^gitdir: (.*)/.exec(readSmallFile(dotGit, GIT_FILE_BYTES, this.fence) ?? '')?.[1] ?? '.git';
    return this.locate(resolve(this.checkout.folder, named)) ?? dotGit;
  }

  /** The LFS stores that may hold the work's content. */
  async lfsStores(): Promise<string[]> {
    if (await hasNoLfsStore(this.agent, [this.agentDir, this.path])) return [];
    const agents = await lfsStoreOf(this.agent).catch(() => []);
    return [agents, await lfsStoreOf(this.git)].flat();
  }

  /** The path of a scratch file. */
  file(name: string): string {
    return join(this.path, 'scratch', name);
  }

  /** The path of a scratch file that git writes. */
  index(name: string): string {
    return join(this.path, 'indexes', name);
  }

  /** The checkout's repository, with its settings and its refs. New objects still go to the vault. */
  get agent(): Git {
    return this.writingHere(gitIn(this.agentAccess, this.checkout.folder));
  }

  /** The vault's settings on a folder's files, for want of a repository of their own. */
  over(folder: string): Git {
    return this.git.at(this.path, folder);
  }

  /** A repository of the agent's elsewhere, such as a submodule. */
  async inner(folder: string): Promise<Git | undefined> {
    const own = gitIn(this.agentAccess, folder);
    const found = await own.try('rev-parse', '--git-path', 'objects');
    if (found.code !== 0) return undefined;
    const objects = JSON.stringify(found.stdout.toString().replace(/\n$/, ''));
    return this.writingHere(own).with({ GIT_ALTERNATE_OBJECT_DIRECTORIES: objects });
  }

  /** Makes it, or mends it after a kill, and points it at the objects that are there now. */
  async open(): Promise<void> {
    if (!existsSync(join(this.path, 'scratch'))) await this.create();
    for (const name of WRITTEN_BY_GIT) mkdirSync(join(this.path, name), { recursive: true });
    for (const path of [...(await entriesOf(this.path)), ...(await entriesOf(this.index('')))]) {
      if (path.endsWith('.lock')) await removeFile(path);
    }
    const lenders = [this.agentDir, this.mirrorPath].filter((gitDir) => isFolder(join(gitDir, 'objects')));
    await writeFile(
      join(this.path, 'objects', 'info', 'alternates'),
      lineEnded(lenders.map((gitDir) => join(gitDir, 'objects'))),
    );
    const cuts = lenders.map((gitDir) => join(gitDir, 'shallow')).filter(existsSync);
    const isMirrors = (file: string): boolean => dirname(file) === this.mirrorPath;
    if (cuts.length > 0)
      await writeFile(
        join(this.path, 'shallow'),
        cuts.map((file) => readSmallFile(file, SHALLOW_FILE_BYTES, isMirrors(file) ? undefined : this.fence)).join(''),
      );
  }

  setHead(commit: string): Promise<void> {
    return writeFile(join(this.path, 'HEAD'), `${commit}\n`);
  }

  /** Replaces all of its refs. Nothing checks here that their commits exist. */
  async setRefs(refs: ReadonlyMap<string, string>): Promise<void> {
    // An earlier version of the sidecar kept a file for each, which would take precedence.
    await removeTree(join(this.path, 'refs', 'muster'));
    const draft = this.file('packed-refs');
    await writeFile(draft, lineEnded([...refs].map(([name, commit]) => `${commit} ${name}`)));
    await rename(draft, join(this.path, 'packed-refs'));
  }

  /** Keeps the objects of `bundle`, borrowed ones too, and drops those of earlier snapshots. */
  async keepOnly(bundle: string): Promise<void> {
    const packs = join(this.path, 'objects', 'pack');
    const before = await entriesOf(packs);
    await this.git.run('bundle', 'unbundle', bundle);
    // A bundle that is the same as the last one gives the same pack.
    const stale = (await entriesOf(packs)).length > before.length ? before : [];
    await this.removeObjects(stale);
    await this.dropLoose();
  }

  /** Drops what snapshots have written since the last `keepOnly`. */
  async dropLoose(): Promise<void> {
    const entries = await entriesOf(join(this.path, 'objects'));
    await this.removeObjects(entries.filter((path) => basename(path).length === 2));
  }

  private async removeObjects(paths: readonly string[]): Promise<void> {
    if (!this.access.sandbox) for (const path of paths) await removeTree(path);
    else if (paths.length > 0) {
      const { processes, env } = this.agentAccess;
      // A filter could swap a folder for a link while it is emptied. The attempt's own signal may have aborted long ago.
      const signal = AbortSignal.timeout(REMOVE_WITHIN_MS);
      await processes.start({ command: ['rm', '-rf', '--', ...paths], cwd: '/', env, signal }).ended;
    }
  }

  private writingHere(git: Git): Git {
    return git.with({ GIT_OBJECT_DIRECTORY: join(this.path, 'objects') });
  }

  private async create(): Promise<void> {
    await removeTree(this.path);
    const outside = unconfined(this.access);
    this.folder.make();
    await initBare(outside, this.path, this.checkout.startBase);
    if (this.checkout.usesLfs) await enableLfs(new Git(outside, this.path).at(this.path));
    await mkdir(join(this.path, 'scratch'));
  }
}
