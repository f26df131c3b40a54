// From the hub to the clone: an attempt's checkpoint, as commits.

import { attemptOf, withOneCheckpoint } from '../../../shared/client/attempts.js';
import type { Attempt, Client, Work } from '../../../shared/client/index.js';
import { formatBytes, LIMITS } from '../../../shared/src/limits.js';
import { UserError } from '../../../shared/src/problem.js';
import { saveArtifact } from '../artifact-folder.js';
import { type FetchedRef, importWork, requireBase } from '../clone/import-work.js';
import { withScratch } from '../clone/scratch.js';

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
