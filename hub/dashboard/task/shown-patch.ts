// Fetches the patch that a page shows: all of a thread's work, or what one step changed.
import type { Artifact, Client } from '../../../shared/client/index.js';
import { PATCH_ARTIFACT } from '../../../shared/src/statuses.js';
import { never, useQuery } from '../live/query.js';
import type { Details } from './details.js';

const LARGEST_DIFF_BYTES = 8 * 1024 * 1024;

export type Scope = 'whole' | 'step';

export interface Content {
  bytes: number;
  /** Missing if it is too large to show. */
  text?: string;
}

export interface ShownPatch {
  /** The whole diff. Without it there is nothing to fetch. */
  artifact: Artifact | undefined;
  hasOwnPart: boolean;
  scope: Scope;
  content: Content | undefined;
  error: string | undefined;
  download(client: Client): Promise<Blob>;
}

async function contentOf(blob: Blob): Promise<Content> {
  return { bytes: blob.size, text: blob.size > LARGEST_DIFF_BYTES ? undefined : await blob.text() };
}

export async function loadWholePatch(client: Client, taskId: string, artifact?: Artifact): Promise<Content> {
  const bytes = artifact?.size_bytes ?? 0;
  if (bytes === 0 || bytes > LARGEST_DIFF_BYTES) return { bytes };
  return contentOf(await client.artifact(taskId, PATCH_ARTIFACT, { generation: artifact?.generation }));
}

export function useShownPatch({ task, attempt, artifacts }: Details, wanted: Scope): ShownPatch {
  const artifact = artifacts.find(({ name }) => name === PATCH_ARTIFACT);
  const ownHash = artifact && attempt?.checkpoint?.work?.own_patch;
  const scope = ownHash ? wanted : 'whole';
  const choice = { generation: attempt?.generation };
  const download = (client: Client): Promise<Blob> =>
    scope === 'step' ? client.ownPatch(task.id, choice) : client.artifact(task.id, PATCH_ARTIFACT, choice);
  const load = async (client: Client): Promise<Content> =>
    scope === 'whole' ? loadWholePatch(client, task.id, artifact) : contentOf(await download(client));
  // An older checkpoint stays on the page until the newer has come, but never another scope or attempt.
  const subject = `${scope} ${artifact?.generation}`;
  const { data, error } = useQuery(
    `${subject} ${scope === 'step' ? ownHash : artifact?.sha256}`,
    async (client) => ({ subject, content: await load(client) }),
    never,
  );
  const content = data?.subject === subject ? data.content : undefined;
  return { artifact, hasOwnPart: !!ownHash, scope, content, error, download };
}
