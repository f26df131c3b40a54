import { createHash } from 'node:crypto';
import { existsSync, statSync } from 'node:fs';
import { mkdir, readFile, utimes } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { messageOf } from '../../../shared/src/problem.js';
import { withoutLogin } from '../../../shared/src/repository.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { Logbook } from '../attempt/logbook.js';
import { entriesOf, isOlderThan, removeTree } from '../execution/clean-up.js';
import type { Host } from '../execution/host.js';
import { type Exit, Git, type GitAccess, lineEnded, linesIn, NO_SUCH_REF } from './git.js';
import { caseTwins, DAMAGED_SOURCE, fetchFailure, objectFormatOf } from './source-repository.js';
import { inTurn, isTaken } from './turns.js';

const UNUSED_MS = 14 * 86_400_000;
const BRANCHES_AND_TAGS = ['+refs/heads/*:refs/heads/*', '+refs/tags/*:refs/tags/*'];
/** Where a refresh puts the repository's HEAD. */
const THEIR_HEAD = 'refs/muster/head';
const OBJECT_ID = /^[0-9a-f]{40,64}$/;
/** Has none of the characters that mean something in a refspec. */
const PLAIN_REF = /^[^\s:*^~+?[\\][^\s:*^~?[\\]*$/;
const AS_IN_A_CLONE = /^(?:refs\/)?(?:remotes\/)?origin\//;
/** What a git that was killed, or a full disk, leaves behind. */
const DAMAGED =
  /\.lock|cannot lock ref|not a git repository: '|bad (?:object|config|tree)|corrupt|is empty|did not send all|unable to (?:read|unpack)|inflate|mismatched algorithms|invalid object|packfile|packed-refs|bad shallow|gitfile/;

/** Where mirrors are kept, and the clock by which they age. */
export type Shelf = Pick<Host, 'dataDir' | 'clock'>;

const mirrorsOf = ({ dataDir }: Shelf): string => join(dataDir, 'mirrors');

export const isDamage = (text: string): boolean => DAMAGED.test(text) && !DAMAGED_SOURCE.test(text);

/** The sidecar's kept copy of one repository. One attempt uses it at a time, so none meets a git lock. */
export class Mirror {
  readonly path: string;
  private readonly git: Git;
  private readonly outside: Git;
  /** Refs that the mirror cannot hold on this file system. They are fetched when they are asked for. */
  private twins: string[] = [];
  private asked = 0;
  /** The commits that the refresh left at its branches, and at `THEIR_HEAD` if that was fetched. */
  private fresh = new Map<string, string>();

  constructor(
    private readonly access: GitAccess,
    private readonly shelf: Shelf,
    private readonly repo: string,
  ) {
    this.path = join(mirrorsOf(shelf), `${createHash('sha256').update(repo).digest('hex').slice(0, 24)}.git`);
    this.outside = new Git(access, shelf.dataDir);
    this.git = this.outside.with({ GIT_DIR: this.path });
  }

  /** Refreshes it, and runs `step`, which may call the other methods. `wanted` is a ref that it will look for. */
  use<T>(wanted: string, step: () => Promise<T>): Promise<T> {
    return inTurn(this.path, this.access.signal, async () => {
      await this.refresh(wanted === 'HEAD');
      return step();
    });
  }

  /** As `use`, with no refresh. */
  hold<T>(step: () => Promise<T>): Promise<T> {
    return inTurn(this.path, this.access.signal, step);
  }

  /** Their full names, as of the latest refresh. */
  get branches(): string[] {
    return [...this.fresh.keys()].filter((ref) => ref !== THEIR_HEAD);
  }

  /** Runs `step` once more, on a new mirror, if it meets damage: in this one, or in the objects that a clone shares. */
  async mending<T>(logbook: Pick<Logbook, 'say'>, step: () => Promise<T>): Promise<T> {
    try {
      return await step();
    } catch (error) {
      const isTasksFault = error instanceof AttemptFailure && error.failure.code !== 'setup_failed';
      if (isTasksFault || !isDamage(messageOf(error))) throw error;
      logbook.say('The mirror of the repository is damaged, so it is fetched anew.');
      await inTurn(this.path, this.access.signal, () => removeTree(this.path));
      return step();
    }
  }

  /** As for `git clone -b`, a branch goes before a tag. Then come a commit id and any other ref, or `HEAD`. */
  async find(ref: string): Promise<string | undefined> {
    const found = await this.findAsNamed(ref);
    return found ?? (AS_IN_A_CLONE.test(ref) ? this.findAsNamed(ref.replace(AS_IN_A_CLONE, '')) : undefined);
  }

  noSuchRef(ref: string | undefined): AttemptFailure {
    const lack = ref ? `no branch, tag or commit "${ref}"` : 'no commit on a default branch';
    return new AttemptFailure('invalid_task', `${withoutLogin(this.repo)} has ${lack}. Check "workspace.ref".`);
  }

  /** Its branches and tags, with what each points to. It needs no turn. */
  refs(): Promise<Map<string, string>> {
    return this.refsAt('refs/heads', 'refs/tags');
  }

  async tips(): Promise<string[]> {
    return [...(await this.refs()).values()];
  }

  /** Whether a branch, a tag or one of `others` has `commit` in its history. */
  async reaches(commit: string, others: readonly string[]): Promise<boolean> {
    const excluded = lineEnded([...(await this.tips()), ...others].map((tip) => `^${tip}`));
    return (await this.git.fed(excluded).run('rev-list', '--max-count=1', '--stdin', commit)) === '';
  }

  /** A local clone links the objects, so it is quick, and outlives the mirror. */
  async cloneTo(folder: string): Promise<void> {
    // A shallow mirror is not linked but fetched from, which brings only what a ref names.
    const flags = ['--origin=origin', '--config=remote.origin.fetch=+refs/muster/*:refs/muster/*'];
    // The reflog tells which commits the agent made.
    flags.push('--config=core.logAllRefUpdates=true');
    await this.outside.run(
      '-c',
      'clone.rejectShallow=false',
      'clone',
      '--quiet',
      '--no-checkout',
      ...flags,
      '--',
      this.path,
      folder,
    );
  }

  private async refsAt(...places: string[]): Promise<Map<string, string>> {
    const { stdout } = await this.git.try('for-each-ref', '--format=%(refname) %(objectname)', ...places);
    return new Map(linesIn(stdout).map((line) => line.split(' ') as [string, string]));
  }

  private async findAsNamed(ref: string): Promise<string | undefined> {
    const place = ref === 'HEAD' ? THEIR_HEAD : `refs/heads/${ref}`;
    if (this.fresh.has(place) && !this.twins.includes(place)) return this.fresh.get(place);
    // The mirror's own HEAD says nothing of the repository's.
    const names = /^(?:HEAD|@)(?:$|[~^])/.test(ref) ? [] : [`refs/heads/${ref}`, `refs/tags/${ref}`, ref];
    for (const name of names) {
      const known = await (this.twins.includes(name) ? this.ask(name) : this.git.commitOf(name));
      if (known) return OBJECT_ID.test(known) ? known : undefined;
    }
    return PLAIN_REF.test(ref) ? this.ask(ref) : undefined;
  }

  private async ask(ref: string): Promise<string | undefined> {
    const place = `refs/muster/asked-${this.asked++}`;
    const fetched = await this.fetch(`+${ref}:${place}`);
    if (fetched.code === 0) return this.git.commitOf(place);
    if (NO_SUCH_REF.test(fetched.stderr)) return undefined;
    throw await fetchFailure(this.outside, this.repo, fetched);
  }

  private async refresh(withHead: boolean): Promise<void> {
    if (await this.hasEmptyObject()) throw new Error('an object file is empty');
    if (!existsSync(this.path)) await this.create();
    for (const path of await entriesOf(join(this.path, 'objects', 'pack'))) {
      if (basename(path).startsWith('tmp_')) await removeTree(path);
    }
    if (await this.ignoresCase()) {
      this.twins = caseTwins((await this.list('--heads', '--tags', '--refs', '--', this.repo)).map(([, name]) => name));
    }
    const refspecs = [...BRANCHES_AND_TAGS, ...this.twins.map((name) => `^${name}`)];
    let fetched = await this.fetch(...refspecs, ...(withHead ? [`+HEAD:${THEIR_HEAD}`] : []));
    const hasHead = withHead && fetched.code === 0;
    // A repository's HEAD may name a branch that it lacks.
    if (withHead && !hasHead && NO_SUCH_REF.test(fetched.stderr)) fetched = await this.fetch(...refspecs);
    if (fetched.code !== 0) throw await fetchFailure(this.outside, this.repo, fetched);
    this.fresh = await this.refsAt('refs/heads', ...(hasHead ? [THEIR_HEAD] : []));
    const now = new Date(this.shelf.clock.now());
    await utimes(this.path, now, now);
  }

  /** `git init` notes that of the file system. */
  private async ignoresCase(): Promise<boolean> {
    return /^\s*ignorecase = true$/m.test(await readFile(join(this.path, 'config'), 'utf8').catch(() => ''));
  }

  /** A loss of power leaves such files, and no fetch looks at the older ones. */
  private async hasEmptyObject(): Promise<boolean> {
    for (const folder of await entriesOf(join(this.path, 'objects'))) {
      if (basename(folder).length === 2 && (await entriesOf(folder)).some((file) => statSync(file).size === 0))
        return true;
    }
    return false;
  }

  /** With the repository's own kind of hash, whatever this machine's default is. */
  private async create(): Promise<void> {
    const [first] = await this.list('--', this.repo);
    await mkdir(mirrorsOf(this.shelf), { recursive: true });
    const format = `--object-format=${objectFormatOf(first?.[0] ?? '')}`;
    await this.outside.run('init', '--quiet', '--bare', '--template=', format, '--', this.path);
  }

  private async list(...args: string[]): Promise<[commit: string, name: string][]> {
    const listed = await this.outside.try('ls-remote', ...args);
    if (listed.code !== 0) throw await fetchFailure(this.outside, this.repo, listed);
    return linesIn(listed.stdout).map((line) => line.split('\t') as [string, string]);
  }

  private fetch(...refspecs: string[]): Promise<Exit> {
    // Without --update-shallow the branches of a shallow repository are skipped, and git still exits with 0.
    const flags = ['--quiet', '--no-tags', '--update-shallow', ...(refspecs.length > 1 ? ['--prune'] : [])];
    return this.git.try('fetch', ...flags, '--no-recurse-submodules', '--', this.repo, ...refspecs);
  }
}

export async function removeUnusedMirrors(shelf: Shelf, signal: AbortSignal, unusedMs = UNUSED_MS): Promise<void> {
  for (const path of await entriesOf(mirrorsOf(shelf))) {
    const unused = await isOlderThan(path, shelf.clock.now() - unusedMs);
    if (unused && !isTaken(path)) await inTurn(path, signal, () => removeTree(path));
  }
}
