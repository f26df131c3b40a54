// From the hub to the clone: an attempt's checkpoint, as commits.
import { type Attempt, type Client, HubError, isEnded, type Task, type Work } from '../../../shared/client/index.js';
import { unsavedWork } from '../../../shared/client/saved-work.js';
import { formatBytes, LIMITS } from '../../../shared/src/limits.js';
import { UserError } from '../../../shared/src/problem.js';
import { saveArtifact } from '../artifact-folder.js';
import { type FetchedRef, importWork, requireBase } from '../clone/import-work.js';
import { attemptOf, generationMeant, withOneCheckpoint } from '../hub-access/attempts.js';
import { isOldHub } from '../hub-access/old-hub.js';
import { shortId } from '../views/values.js';
import { withScratch } from './scratch.js';

async function whyNoCheckpoint(client: Client, task: Task, generation: number | undefined): Promise<string> {
  const forPatch = `muster diff ${shortId(task.id)} prints`;
  if (await isOldHub(client)) return `this hub is too old to keep commits; ${forPatch} the patch`;
  const attempt = generation === undefined ? undefined : await attemptOf(client, task.id, generation);
  const subject = attempt ? `attempt ${generation}` : 'the task';
  if (attempt ? attempt.outcome === null : !isEnded(task.status)) return `${subject} has saved no checkpoint yet`;
  const cause = (attempt && unsavedWork(attempt)?.message) ?? `An older sidecar saves only a patch, which ${forPatch}`;
  return `${subject} saved no checkpoint. ${cause}`;
}

export async function generationWithCheckpoint(client: Client, task: Task, asked: number | undefined): Promise<number> {
  if (!task.spec.workspace)
    throw new UserError('the task has no workspace, so it has no commits; --repo gives a task one');
  const generation = generationMeant(task, asked);
  try {
    return (await client.checkpoint(task.id, { generation })).generation;
  } catch (error) {
    if (!(error instanceof HubError) || error.code !== 'not_found') throw error;
    throw new UserError(await whyNoCheckpoint(client, task, generation));
  }
}

async function* withinLimit(bytes: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array, void> {
  let size = 0;
  for await (const piece of bytes) {
    size += piece.length;
    if (size > LIMITS.checkpointPartBytes) {
      throw new UserError(`the bundle is past the limit of ${formatBytes(LIMITS.checkpointPartBytes)}`);
    }
    yield piece;
  }
}

async function download(
  client: Client,
  taskId: string,
  { generation, checkpoint }: Attempt,
  folder: string,
): Promise<{ work: Work; bundlePath?: string }> {
  const work = checkpoint?.work;
  if (!work) throw new UserError(`the checkpoint of attempt ${generation} holds no commits`);
  await requireBase(work);
  if (work.bundle === null) return { work };
  const bytes = withinLimit(client.checkpointBundle(taskId, { generation }));
  return { work, bundlePath: await saveArtifact(folder, { name: 'work.bundle', sha256: work.bundle }, bytes, true) };
}

/** `attempt` is as it was when it had this `work`. */
export function fetchCheckpoint(
  client: Client,
  taskId: string,
  generation: number,
): Promise<{ attempt: Attempt; work: Work; refs: FetchedRef[] }> {
  return withScratch(async (folder) => {
    const [attempt, { work, bundlePath }] = await withOneCheckpoint(
      () => attemptOf(client, taskId, generation),
      'bundle',
      (latest) => download(client, taskId, latest, folder),
    );
    return { attempt, work, refs: await importWork(taskId, generation, work, bundlePath) };
  });
}
