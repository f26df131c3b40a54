// What a landing asks of the repository: where its branch is, and to take a commit.

import { SPELLED_OUT } from '../../../shared/src/git-names.js';
import type { PendingPush } from '../../../shared/src/landing.js';
import { withoutLogin } from '../../../shared/src/repository.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { Logbook } from '../attempt/logbook.js';
import { type Exit, Git, type GitAccess } from '../workspace/git.js';
import { Mirror, type Shelf } from '../workspace/mirror.js';
import { isRefusedPush, PUSH } from '../workspace/push.js';
import { fetchFailure } from '../workspace/source-repository.js';

export const LANDING_TRAILER = 'Muster-Landing';

const HEADS = 'refs/heads/';
const CHECKED_OUT = /branch is currently checked out/;
const UNCLEAN = /Working directory has (?:un)?staged changes|Could not update working tree/;

/** After an `unknown` one, such as a broken link, the server may still be at work on the push. */
export interface PushFault {
  kind: 'refused' | 'locked' | 'unknown';
  failure: AttemptFailure;
}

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

  /** `from` has the commit. The lease makes the push fail on a branch that has moved in any way, also backwards. */
  async push(from: Git, { branch, commit, parent }: PendingPush): Promise<PushFault | undefined> {
    const lease = `--force-with-lease=${HEADS}${branch}:${parent}`;
    const pushed = await from.try(...PUSH, lease, '--', this.repo, `${commit}:${HEADS}${branch}`);
    if (pushed.code === 0) return undefined;
    if (!isRefusedPush(pushed)) {
      const kind = pushed.stderr.includes('[remote rejected]') ? 'locked' : 'unknown';
      return { kind, failure: from.failure(`Cannot push to ${this.repo}`, pushed) };
    }
    return { kind: 'refused', failure: new AttemptFailure('push_refused', this.explainRefusal(branch, pushed)) };
  }

  private explainRefusal(branch: string, pushed: Exit): string {
    const where = `${branch} is checked out in ${withoutLogin(this.repo)}`;
    if (CHECKED_OUT.test(pushed.stderr)) {
      return `${where}, so git refuses a push to it. Use "muster apply" there, or run "git config receive.denyCurrentBranch updateInstead" there and land again.`;
    }
    if (UNCLEAN.test(pushed.stderr))
      return `${where}, with changes that are in the way. Commit or stash them, and land again.`;
    const { message } = this.git.failure(`${this.repo} refused the push to ${branch}`, pushed);
    return `${message}\nThe work is kept. If the branch is protected, let ${this.access.sidecar} push to it, or open a pull request with "muster land --pr".`;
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
