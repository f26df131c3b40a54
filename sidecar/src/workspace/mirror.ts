import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, utimes } from 'node:fs/promises';
import { join } from 'node:path';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { Logbook } from '../attempt/logbook.js';
import { entriesOf, isOlderThan, removeTree } from '../execution/clean-up.js';
import type { Host } from '../execution/host.js';
import type { Captured } from '../process/capture.js';
import { Git, type GitAccess, NO_SUCH_REF, withoutLogin } from './git.js';
import { inTurn, isTaken } from './turns.js';

const UNUSED_MS = 14 * 86_400_000;
const BRANCHES_AND_TAGS = ['+refs/heads/*:refs/heads/*', '+refs/tags/*:refs/tags/*'];
const ASKED = 'refs/muster/asked';
const OBJECT_ID = /^[0-9a-f]{40,64}$/;
/** Has none of the characters that mean something in a refspec. */
const PLAIN_REF = /^[^\s:*^~+?[\\][^\s:*^~?[\\]*$/;
/** What a git that was killed, or a full disk, leaves behind. */
const DAMAGED = /\.lock|cannot lock ref|not a git repository: '|bad object|corrupt|is empty|did not send all/;

/** Where mirrors are kept, and the clock by which they age. */
export type Shelf = Pick<Host, 'dataDir' | 'clock'>;

const mirrorsOf = ({ dataDir }: Shelf): string => join(dataDir, 'mirrors');

/** The sidecar's kept copy of one repository. One attempt uses it at a time, so none meets a git lock. */
export class Mirror {
  readonly path: string;
  private readonly git: Git;
  private readonly outside: Git;

  constructor(
    private readonly access: GitAccess,
    private readonly shelf: Shelf,
    private readonly repo: string,
  ) {
    this.path = join(mirrorsOf(shelf), `${createHash('sha256').update(repo).digest('hex').slice(0, 24)}.git`);
    this.outside = new Git(access, shelf.dataDir);
    this.git = this.outside.at(this.path);
  }

  /** `step` may call the other methods. */
  use<T>(step: () => Promise<T>): Promise<T> {
    return inTurn(this.path, this.access.signal, step);
  }

  async refresh(logbook: Pick<Logbook, 'say'>): Promise<void> {
    let fetched = await this.fetchAll();
    if (fetched.code !== 0 && DAMAGED.test(fetched.stderr)) {
      logbook.say('The mirror of the repository is damaged, so it is fetched anew.');
      await removeTree(this.path);
      fetched = await this.fetchAll();
    }
    if (fetched.code !== 0) throw this.git.failure(`Cannot fetch ${this.repo}`, fetched);
    const now = new Date(this.shelf.clock.now());
    await utimes(this.path, now, now);
  }

  /** The commit of a branch, a tag, a commit id, any other ref such as a pull request's, or `HEAD`. */
  async find(ref: string): Promise<string | undefined> {
    // The mirror's own HEAD says nothing of the repository's.
    const known = /^(?:HEAD|@)(?:$|[~^])/.test(ref) ? undefined : await this.git.commitOf(ref);
    if (known || !PLAIN_REF.test(ref)) return known && OBJECT_ID.test(known) ? known : undefined;
    const fetched = await this.fetch(`+${ref}:${ASKED}`);
    if (fetched.code === 0) return this.git.commitOf(ASKED);
    if (NO_SUCH_REF.test(fetched.stderr)) return undefined;
    throw this.git.failure(`Cannot fetch ${this.repo}`, fetched);
  }

  async require(ref: string | undefined): Promise<string> {
    const commit = await this.find(ref ?? 'HEAD');
    if (commit) return commit;
    const lack = ref ? `no branch, tag or commit "${ref}"` : 'no commit on a default branch';
    throw new AttemptFailure('invalid_task', `${withoutLogin(this.repo)} has ${lack}. Check "workspace.ref".`);
  }

  /** A local clone links the objects, so it is quick, and outlives the mirror. */
  async cloneTo(folder: string, kind: '--no-checkout' | '--bare'): Promise<void> {
    // A shallow mirror is not linked but fetched from, which brings only what a ref names.
    const flags =
      kind === '--bare' ? [] : ['--origin=origin', '--config=remote.origin.fetch=+refs/muster/*:refs/muster/*'];
    await this.outside.run('clone', '--quiet', kind, ...flags, '--', this.path, folder);
  }

  private async fetchAll(): Promise<Captured> {
    if (!existsSync(this.path)) {
      await mkdir(mirrorsOf(this.shelf), { recursive: true });
      await this.outside.run('init', '--quiet', '--bare', '--', this.path);
    }
    return this.fetch(...BRANCHES_AND_TAGS);
  }

  private fetch(...refspecs: string[]): Promise<Captured> {
    // Without --update-shallow the branches of a shallow repository are skipped, and git still exits with 0.
    const flags = ['--quiet', '--no-tags', '--update-shallow', ...(refspecs.length > 1 ? ['--prune'] : [])];
    return this.git.try('fetch', ...flags, '--', this.repo, ...refspecs);
  }
}

export async function removeUnusedMirrors(shelf: Shelf, signal: AbortSignal): Promise<void> {
  for (const path of await entriesOf(mirrorsOf(shelf))) {
    const unused = await isOlderThan(path, shelf.clock.now() - UNUSED_MS);
    if (unused && !isTaken(path)) await inTurn(path, signal, () => removeTree(path));
  }
}
