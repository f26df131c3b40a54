import { join, resolve } from 'node:path';
import { isLocalRepo } from '../../../shared/src/repository.js';
import type { TaskSpec } from '../../../shared/src/task-spec.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { Logbook } from '../attempt/logbook.js';
import { removeTree } from '../execution/clean-up.js';
import { Git, type GitAccess, withoutLogin } from './git.js';
import { Mirror, removeUnusedMirrors, type Shelf } from './mirror.js';

export type Workspace = NonNullable<TaskSpec['workspace']>;

const HAS_SCHEME = /^[\w+.-]+:(?::|\/\/)/;

export interface CheckoutRequest {
  workspace: Workspace;
  folder: string;
  branch: string;
  /** The commit that earlier work began from. It takes the place of `ref` while the repository has it. */
  earlierBase?: string | null;
}

export interface Checkout {
  folder: string;
  repo: string;
  branch: string;
  baseCommit: string;
}

/** The hub checks this too, but a sidecar does not rest on that. */
function refuseOptions(workspace: Workspace): void {
  for (const field of ['repo', 'ref'] as const) {
    if (workspace[field]?.startsWith('-')) {
      throw new AttemptFailure('invalid_task', `"workspace.${field}" must not begin with "-".`);
    }
  }
}

export function gitIn(access: GitAccess, folder: string, env?: Record<string, string>): Git {
  return new Git(access, folder).at(join(folder, '.git'), folder, env);
}

/** Makes an attempt's own checkout, from a mirror that is refreshed first. */
export async function checkOut(
  access: GitAccess,
  host: Shelf & { startFolder: string },
  logbook: Pick<Logbook, 'say'>,
  { workspace, folder, branch, earlierBase }: CheckoutRequest,
): Promise<Checkout> {
  refuseOptions(workspace);
  await removeUnusedMirrors(host, access.signal);
  await removeTree(folder);
  const isPath = isLocalRepo(workspace.repo) && !HAS_SCHEME.test(workspace.repo);
  const repo = isPath ? resolve(host.startFolder, workspace.repo) : workspace.repo;
  const mirror = new Mirror(access, host, repo);
  const baseCommit = await mirror.use(async () => {
    await mirror.refresh(logbook);
    const earlier = earlierBase ? await mirror.find(earlierBase) : undefined;
    const commit = earlier ?? (await mirror.require(workspace.ref));
    await mirror.cloneTo(folder, '--no-checkout');
    return commit;
  });
  const git = gitIn(access, folder);
  await git.run('config', '--', 'remote.origin.url', withoutLogin(repo));
  await git.run('checkout', '--quiet', '--force', '-B', branch, baseCommit, '--');
  logbook.say(`Checked out ${withoutLogin(repo)} at ${baseCommit.slice(0, 12)}.`);
  return { folder, repo, branch, baseCommit };
}

/** Returns why the patch does not apply, if it does not. The checkout is then unchanged. */
export async function applyPatch(access: GitAccess, { folder }: Checkout, file: string): Promise<string | undefined> {
  const git = gitIn(access, folder);
  // With --index, a file that git would ignore but that was added by force stays in the next patch.
  const applied = await git.try('apply', '--index', '--whitespace=nowarn', '--', file);
  return applied.code === 0 ? undefined : git.failure('git apply failed', applied).message;
}
