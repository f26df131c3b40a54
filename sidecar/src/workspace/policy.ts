// Which branches of a repository a task may push, and which a landing may.
import { isBranchName } from '../../../shared/src/git-names.js';
import { isLocalRepo, withoutLogin } from '../../../shared/src/repository.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { ForgeSettings } from '../settings/forge-settings.js';
import { isLocalRule, matchesBranch, matchesRule, type RepositoryRule } from '../settings/repository-rules.js';
import { localFormsOf } from './repository-gate.js';

const DEFAULT_PUSH = ['muster/*'];

interface PolicySettings {
  name: string;
  repositories?: readonly RepositoryRule[];
  /** For each repository whose entry has no `land`. */
  land: readonly string[];
}

const listed = (globs: readonly string[]): string => globs.map((glob) => JSON.stringify(glob)).join(', ') || 'none';

/** Each `repo` is as `locateRepo` gives it. A refusal is `invalid_task`, so that another sidecar gets a try. */
export class Policies {
  /** Of every entry, since one repository has many addresses, and a wide entry may match another of them. */
  private readonly reserved: string[];

  constructor(private readonly settings: PolicySettings) {
    const { land, repositories = [] } = settings;
    this.reserved = [...land, ...repositories.flatMap((rule) => rule.land ?? [])];
  }

  forgeOf(repo: string): ForgeSettings | undefined {
    return this.ruleFor(repo)?.forge;
  }

  requirePush(repo: string, branch: string): void {
    const { push = DEFAULT_PUSH } = this.ruleFor(repo) ?? {};
    const refusal = `A task may not push ${JSON.stringify(branch)} of ${withoutLogin(repo)} on ${this.settings.name}`;
    // A server whose file names ignore case takes `Main` for `main`.
    if (this.reserved.some((glob) => matchesBranch(glob.toLowerCase(), branch.toLowerCase()))) {
      throw new AttemptFailure('invalid_task', `${refusal}: only a landing may. Use "muster land".`);
    }
    if (isBranchName(branch) && push.some((glob) => matchesBranch(glob, branch))) return;
    throw new AttemptFailure('invalid_task', `${refusal}: "push" in "repositories" there allows ${listed(push)}.`);
  }

  requireLand(repo: string, branch: string): void {
    const { land = this.settings.land } = this.ruleFor(repo) ?? {};
    if (isBranchName(branch) && land.some((glob) => matchesBranch(glob, branch))) return;
    throw new AttemptFailure(
      'invalid_task',
      `${this.settings.name} may not land on ${JSON.stringify(branch)} of ${withoutLogin(repo)}: "land" there allows ${listed(land)}. Add the branch to it, or name another with --onto.`,
    );
  }

  /** The first that matches. */
  private ruleFor(repo: string): RepositoryRule | undefined {
    const isLocal = isLocalRepo(repo);
    const forms = isLocal ? localFormsOf(repo) : [repo];
    return this.settings.repositories?.find(
      (rule) => isLocalRule(rule) === isLocal && forms.some((form) => matchesRule(rule, form)),
    );
  }
}
