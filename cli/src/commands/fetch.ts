import type { Command } from 'commander';
import { attemptOf, generationMeant } from '../../../shared/client/attempts.js';
import { type Client, HubError, isEnded, type Task } from '../../../shared/client/index.js';
import { unsavedWork } from '../../../shared/client/saved-work.js';
import { UserError } from '../../../shared/src/problem.js';
import { fetchCheckpoint } from '../apply/download.js';
import { type FetchedRef, requireClone } from '../clone/import-work.js';
import { positiveInteger } from '../flag-values.js';
import { addExamples, TASK_ID_HELP } from '../help.js';
import { addHubFlags, type HubOptions, withHub } from '../hub-access/connect.js';
import { taskWithWork } from '../hub-access/ids.js';
import { isOldHub } from '../hub-access/old-hub.js';
import { table } from '../output/table.js';
import { note, present } from '../output/terminal.js';
import { caveatOf } from '../views/checkpoint-text.js';
import { shortId } from '../views/values.js';

async function whyNoCheckpoint(client: Client, task: Task, generation: number | undefined): Promise<string> {
  const forPatch = `muster diff ${shortId(task.id)} prints`;
  if (await isOldHub(client)) return `this hub is too old to keep commits; ${forPatch} the patch`;
  const attempt = generation === undefined ? undefined : await attemptOf(client, task.id, generation);
  const subject = attempt ? `attempt ${generation}` : 'the task';
  if (attempt ? attempt.outcome === null : !isEnded(task.status)) return `${subject} has saved no checkpoint yet`;
  const cause = (attempt && unsavedWork(attempt)?.message) ?? `An older sidecar saves only a patch, which ${forPatch}`;
  return `${subject} saved no checkpoint. ${cause}`;
}

async function generationWithCheckpoint(client: Client, task: Task, asked: number | undefined): Promise<number> {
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

function refTable({ refs }: { refs: FetchedRef[] }): string[] {
  return table(refs, [
    { title: 'REF', text: ({ ref }) => ref },
    { title: 'COMMIT', text: ({ commit }) => commit.slice(0, 12) },
    { title: 'HOLDS', text: ({ holds }) => holds, maxWidth: 80 },
  ]);
}

export function define(command: Command): void {
  command
    .argument('<id>', TASK_ID_HELP)
    .option('--generation <n>', 'this attempt, and not the latest that has a checkpoint', positiveInteger);
  addHubFlags(command);
  command.addHelpText(
    'after',
    '\nRun it inside a clone. It makes refs under refs/muster/, and leaves HEAD, the index and your files alone.',
  );
  addExamples(command, 'muster fetch 5e1f09c2', 'muster fetch 5e1f09c2 --generation 1');
  command.action(async (given: string, options: HubOptions & { generation?: number }) => {
    await requireClone();
    await withHub(options, async (client) => {
      const task = await taskWithWork(client, given, 'fetch');
      const generation = await generationWithCheckpoint(client, task, options.generation);
      const { attempt, work, refs } = await fetchCheckpoint(client, task.id, generation);
      const caveat = caveatOf(task, attempt, 'work');
      if (caveat) note(caveat);
      present(options, { task_id: task.id, generation, base_commit: work.base_commit, refs }, refTable);
    });
  });
}
