// Finds the attempt that is meant, and gets its work into the clone, from a checkpoint or from a patch.
import { writeFileSync } from 'node:fs';
import { attemptOf, generationWithPatch } from '../../../shared/client/attempts.js';
import type { Attempt, Client, Task } from '../../../shared/client/index.js';
import { unsavedWork } from '../../../shared/client/saved-work.js';
import { patchBase } from '../../../shared/src/checkpoint.js';
import { UserError } from '../../../shared/src/problem.js';
import { PATCH_ARTIFACT } from '../../../shared/src/statuses.js';
import { taskTitle } from '../../../shared/src/task-rules.js';
import { requireCommit } from '../clone/import-work.js';
import { shortId } from '../views/values.js';
import type { Change } from './change.js';
import { type Authorship, byMuster, ownCommit } from './commits.js';
import { fetchCheckpoint } from './download.js';
import type { Repository } from './repository.js';

const SUBJECT_LENGTH = 72;

async function attemptMeant(client: Client, task: Task, asked: number | undefined): Promise<Attempt> {
  const generation = await generationWithPatch(client, task, asked);
  const attempt = await attemptOf(client, task.id, generation);
  const warning = asked === undefined && unsavedWork(attempt);
  if (!warning) return attempt;
  const way = `muster apply ${shortId(task.id)} --generation ${generation} takes its last checkpoint`;
  throw new UserError(`the hub lacks some of the work of attempt ${generation}; ${way}. ${warning.message}`);
}

/** Worded as a sidecar words the commit of what an agent left uncommitted. */
function summaryOf({ id, spec }: Task, { generation, finished_at, assigned_at }: Attempt): Authorship {
  const subject = taskTitle(spec).replaceAll('\0', '').slice(0, SUBJECT_LENGTH).toWellFormed().trim() || id;
  const message = `${subject}\n\nMuster-Task: ${id}\nMuster-Generation: ${generation}`;
  return byMuster(message, new Date(finished_at ?? assigned_at));
}

async function treeOfPatch(repository: Repository, base: string, patch: Blob): Promise<string> {
  if (patch.size === 0) return repository.treeOf(base);
  const file = repository.scratchPath();
  writeFileSync(file, new Uint8Array(await patch.arrayBuffer()));
  const aside = repository.aside().with({ settings: ['apply.ignoreWhitespace=no'] });
  await aside.run(['read-tree', base]);
  await aside.run(['apply', '--cached', '--whitespace=nowarn', file]);
  return aside.run(['write-tree']);
}

export async function obtainChange(
  client: Client,
  task: Task,
  asked: number | undefined,
  repository: Repository,
): Promise<{ attempt: Attempt; change: Change }> {
  const meant = await attemptMeant(client, task, asked);
  const { generation } = meant;
  const about = { taskId: task.id, label: `muster/${shortId(task.id)}`, summary: summaryOf(task, meant) };
  if (meant.checkpoint?.work) {
    const { attempt, work } = await fetchCheckpoint(client, task.id, generation);
    const { commit, start, base_commit } = work;
    const base = patchBase(work);
    return { attempt, change: { ...about, base, commit, start, isOnLocalChanges: base !== base_commit } };
  }
  const base = meant.result?.base_commit;
  if (!base) {
    const way = `muster diff ${shortId(task.id)} --generation ${generation} prints it`;
    throw new UserError(`attempt ${generation} did not say which commit its patch builds on; ${way}`);
  }
  await requireCommit(base, task.spec.workspace?.ref ?? null);
  const tree = await treeOfPatch(repository, base, await client.artifact(task.id, PATCH_ARTIFACT, { generation }));
  const commit = await ownCommit(repository, tree, [base], about.summary);
  return { attempt: meant, change: { ...about, base, commit, isOnLocalChanges: false } };
}
