import { mkdir, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import type { AttemptContext } from '../../../shared/src/messages.js';
import { isLocalRepo } from '../../../shared/src/task-rules.js';
import type { TaskSpec } from '../../../shared/src/task-spec.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { Job } from '../execution/job.js';
import { removeOldEntries, removeTree } from './clean-up.js';
import { Git, withoutLogin } from './git.js';
import { Mirror, removeUnusedMirrors } from './mirror.js';

type Workspace = NonNullable<TaskSpec['workspace']>;
type Previous = AttemptContext['previous'];

/** For a checkout whose patch never reached the hub, so that a person can still rescue the work. */
const KEEP_MS = 7 * 86_400_000;
const HAS_SCHEME = /^[\w+.-]+:(?::|\/\/)/;

const inUse = new Set<string>();

export interface Checkout {
  folder: string;
  repo: string;
  branch: string;
  baseCommit: string;
  /** It began with the changes of earlier work. */
  carried: boolean;
}

/** The hub checks this too, but a sidecar does not rest on that. */
function refuseOptions(workspace: Workspace): void {
  for (const field of ['repo', 'ref'] as const) {
    if (workspace[field]?.startsWith('-')) {
      throw new AttemptFailure('invalid_task', `"workspace.${field}" must not begin with "-".`);
    }
  }
}

/** Follow-ups are about the earlier changes, and make no sense without them. A retry can start again. */
function cannotCarry(job: Job, previous: NonNullable<Previous>, cause: string): void {
  const message = `The changes of task ${previous.task_id}, attempt ${previous.generation}, do not apply: ${cause}`;
  if (job.task.follow_up_of) throw new AttemptFailure('invalid_task', message);
  job.warn('patch_not_applied', message);
  job.say(`${message}\nThis attempt starts without them.`);
}

async function applyEarlierChanges(job: Job, git: Git, previous: Previous): Promise<boolean> {
  if (previous?.base_commit && !previous.has_patch) {
    job.warn('patch_not_applied', `The hub has no patch of task ${previous.task_id}, attempt ${previous.generation}.`);
  }
  if (!previous?.has_patch) return false;
  const file = job.files.path('previous.patch');
  await job.host.hub.downloadPatch(job, file, job.signal);
  if ((await stat(file)).size === 0) return false;
  // With --index, a file that git would ignore but that was added by force stays in the next patch.
  const applied = await git.try('apply', '--index', '--whitespace=nowarn', '--', file);
  if (applied.code !== 0) cannotCarry(job, previous, git.failure('git apply failed', applied).message);
  else job.say(`Carrying on from the changes of task ${previous.task_id}, attempt ${previous.generation}.`);
  return applied.code === 0;
}

async function fill(job: Job, workspace: Workspace, folder: string, previous: Previous): Promise<Checkout> {
  const isPath = isLocalRepo(workspace.repo) && !HAS_SCHEME.test(workspace.repo);
  const repo = isPath ? resolve(job.host.startFolder, workspace.repo) : workspace.repo;
  const mirror = new Mirror(job, repo, job.signal);
  const baseCommit = await mirror.use(async () => {
    await mirror.refresh();
    const earlier = previous?.base_commit ? await mirror.find(previous.base_commit) : undefined;
    const commit = earlier ?? (await mirror.require(workspace.ref));
    await mirror.cloneTo(folder, '--no-checkout');
    return commit;
  });
  const branch = `muster/${job.task_id}`;
  const git = new Git(job, job.signal, folder).at(join(folder, '.git'), folder);
  await git.run('config', '--', 'remote.origin.url', withoutLogin(repo));
  await git.run('checkout', '--quiet', '--force', '-B', branch, baseCommit, '--');
  job.say(`Checked out ${withoutLogin(repo)} at ${baseCommit.slice(0, 12)}.`);
  return { folder, repo, branch, baseCommit, carried: await applyEarlierChanges(job, git, previous) };
}

/** Makes the attempt's own checkout, from the commit and the patch of `previous` if there is one. */
export async function checkOut(job: Job, workspace: Workspace, previous: Previous): Promise<Checkout> {
  refuseOptions(workspace);
  const checkouts = join(job.host.dataDir, 'checkouts');
  const folder = join(checkouts, `${job.task_id}.${job.generation}`);
  await removeOldEntries(checkouts, job.host.clock.now() - KEEP_MS, inUse);
  await removeUnusedMirrors(job);
  await mkdir(checkouts, { recursive: true });
  await removeTree(folder);
  inUse.add(folder);
  try {
    return await fill(job, workspace, folder, previous);
  } catch (error) {
    await leaveCheckout(folder, false);
    throw error;
  }
}

export async function leaveCheckout(folder: string, keep: boolean): Promise<void> {
  if (!keep) await removeTree(folder);
  inUse.delete(folder);
}
