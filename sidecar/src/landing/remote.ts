// What a landing asks of the repository: where its branch is, and to take a commit.
import type { PendingPush } from '../../../shared/src/landing.js';
import { withoutLogin } from '../../../shared/src/repository.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { Logbook } from '../attempt/logbook.js';
import { Git, type GitAccess } from '../workspace/git.js';
import { Mirror, type Shelf } from '../workspace/mirror.js';
import { fetchFailure } from '../workspace/source-repository.js';

export const LANDING_TRAILER = 'Muster-Landing';

const HEADS = 'refs/heads/';
const SPELLED_OUT = /^(?:refs\/heads\/|(?:refs\/)?(?:remotes\/)?origin\/)/;
/** Another push held the branch at that moment. */
const RACED = /stale info|cannot lock ref|failed to (?:update|lock)|incorrect old value|reference already exists/;
/** After any other failure, such as a broken link, the server may still be at work on the push. */
const REFUSED =
  /\[remote rejected\]|returned error: 40[13]|Authentication failed|could not read (?:Username|Password)|[Pp]ermission.* denied|access denied|read.only/;
const CHECKED_OUT = /branch is currently checked out/;

export class Remote {
  readonly mirror: Mirror;
  private readonly git: Git;

  constructor(
    private readonly access: GitAccess,
    private readonly shelf: Shelf,
    readonly repo: string,
  ) {
    access.gate?.require(repo, 'The repository');
    this.mirror = new Mirror(access, shelf, repo);
    this.git = new Git(access, shelf.dataDir).with({ GIT_DIR: this.mirror.path });
  }

  /** Call it while the mirror is in use. `named` is the landing's `onto`, or else the ref that the work started from. */
  async findBranch(named: string | undefined): Promise<{ branch: string; tip: string }> {
    const names = named === undefined ? [] : [named, named.replace(SPELLED_OUT, '')];
    if (named === undefined || names.includes('HEAD')) names.splice(0, 2, await this.defaultBranch());
    for (const branch of names) {
      const tip = await this.tipOf(branch);
      if (tip) return { branch, tip };
    }
    const lack = `${withoutLogin(this.repo)} has no branch ${JSON.stringify(names[0])}`;
    throw new AttemptFailure('landing_refused', `${lack}. Name the branch to land on with --onto.`);
  }

  /** Where the branch is now, and the commit on it that this landing pushed onto `parent`, if that has arrived. */
  look(
    logbook: Pick<Logbook, 'say'>,
    landingId: string,
    { branch, parent }: PendingPush,
  ): Promise<{ tip?: string; arrived?: string }> {
    const search = async (): Promise<{ tip?: string; arrived?: string }> => {
      const tip = await this.tipOf(branch);
      if (!tip || !(await this.git.commitOf(parent))) return { tip };
      // By its trailer, since each attempt makes a commit of its own, and an earlier one's push may be the one that won.
      const marked = ['--fixed-strings', `--grep=${LANDING_TRAILER}: ${landingId}`];
      const lines = await this.git.lines('rev-list', '--parents', ...marked, tip, `^${parent}`, '--');
      return { tip, arrived: lines.find((line) => line.endsWith(` ${parent}`))?.split(' ')[0] };
    };
    return this.mirror.mending(logbook, () => this.mirror.use(branch, search));
  }

  /**
   * `from` has the commit. Resolves to why it failed, if it did: with `push_refused` only if it is certain not to arrive.
   * The lease makes it fail on a branch that has moved in any way, also backwards.
   */
  async push(from: Git, { branch, commit, parent }: PendingPush): Promise<AttemptFailure | undefined> {
    const flags = ['--quiet', '--no-follow-tags', '--no-signed', '--recurse-submodules=no'];
    const lease = `--force-with-lease=${HEADS}${branch}:${parent}`;
    const pushed = await from.try('push', ...flags, lease, '--', this.repo, `${commit}:${HEADS}${branch}`);
    if (pushed.code === 0) return undefined;
    if (RACED.test(pushed.stderr) || !REFUSED.test(pushed.stderr))
      return from.failure(`Cannot push to ${this.repo}`, pushed);
    if (CHECKED_OUT.test(pushed.stderr)) {
      const message = `${branch} is checked out in ${this.repo}, so git refuses a push to it. Use "muster apply" there, or run "git config receive.denyCurrentBranch updateInstead" there and land again.`;
      return new AttemptFailure('push_refused', message);
    }
    const { message } = from.failure(`${this.repo} refused the push to ${branch}`, pushed);
    const advice = `The work is kept. If the branch is protected, let ${this.access.sidecar} push to it, or open a pull request with "muster land --pr".`;
    return new AttemptFailure('push_refused', `${message}\n${advice}`);
  }

  private async tipOf(branch: string): Promise<string | undefined> {
    return this.mirror.branches.includes(HEADS + branch) ? this.mirror.find(branch) : undefined;
  }

  private async defaultBranch(): Promise<string> {
    const outside = new Git(this.access, this.shelf.dataDir);
    const listed = await outside.try('ls-remote', '--symref', '--', this.repo, 'HEAD');
    if (listed.code !== 0) throw await fetchFailure(outside, this.repo, listed);
    return /^ref: refs\/heads\/(.+)\tHEAD$/m.exec(listed.stdout.toString())?.[1] ?? 'HEAD';
  }
}
