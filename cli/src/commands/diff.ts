import type { Command } from 'commander';
import { attemptOf, generationWithPatch, withOneCheckpoint } from '../../../shared/client/attempts.js';
import type { Attempt, Client, Task } from '../../../shared/client/index.js';
import { changesText } from '../../../shared/client/result-text.js';
import { unsavedWork, whyNotFinal } from '../../../shared/client/saved-work.js';
import { workSources } from '../../../shared/src/chains.js';
import { UserError } from '../../../shared/src/problem.js';
import { PATCH_ARTIFACT } from '../../../shared/src/statuses.js';
import { positiveInteger } from '../flag-values.js';
import { addExamples, TASK_ID_HELP } from '../help.js';
import { addHubFlags, type HubOptions, withHub } from '../hub-access/connect.js';
import { taskWithWork } from '../hub-access/ids.js';
import { note, paint, present, print, printJson, relay } from '../output/terminal.js';
import { oneLine } from '../output/text.js';
import { caveatOf } from '../views/checkpoint-text.js';
import { patchLines } from '../views/patch-lines.js';
import { ago, shortId } from '../views/values.js';

type Options = HubOptions & { generation?: number; stat?: boolean; own?: boolean };

/** A remark would not do: in `muster diff | git apply`, a part of the work would pass for all of it. */
function refuseIfIncomplete(task: Task, attempt: Attempt): void {
  const warning = unsavedWork(attempt);
  if (!warning) return;
  const { generation, checkpoint } = attempt;
  const age = checkpoint ? `, saved ${ago(checkpoint.saved_at)}` : '';
  const way = `muster diff ${shortId(task.id)} --generation ${generation} prints its last checkpoint${age}`;
  throw new UserError(`the hub lacks some of the work of attempt ${generation}; ${way}. ${warning.message}`);
}

async function download(client: Client, task: Task, attempt: Attempt, { own }: Options): Promise<Blob> {
  const { generation, checkpoint, result } = attempt;
  if (own && checkpoint?.work?.own_patch) return client.ownPatch(task.id, { generation });
  const isAllItsOwn = checkpoint ? !result?.own_changes : workSources(task.spec).length === 0;
  if (own && !isAllItsOwn) throw new UserError(`attempt ${generation} saved no patch of its own changes alone`);
  return client.artifact(task.id, PATCH_ARTIFACT, { generation });
}

function describe(task: Task, attempt: Attempt, patch: Blob): void {
  const { generation, checkpoint } = attempt;
  const isInterim = checkpoint !== undefined && whyNotFinal(attempt) !== undefined;
  const caveat = caveatOf(task, attempt, 'patch');
  if (caveat && (isInterim || patch.size > 0)) note(caveat);
  const hasAsides = Boolean(checkpoint?.work?.asides.length);
  if (patch.size === 0) note(isInterim || hasAsides ? 'the patch is empty' : `attempt ${generation} changed nothing`);
  if (hasAsides) note(`some work is not in the patch; see muster fetch ${shortId(task.id)} --generation ${generation}`);
}

function asJson(task: Task, attempt: Attempt, patch: string): object {
  const { generation, checkpoint, result } = attempt;
  return {
    task_id: task.id,
    generation,
    base_commit: checkpoint?.work?.base_commit ?? result?.base_commit ?? null,
    ...(checkpoint && whyNotFinal(attempt) && { checkpoint: { saved_at: checkpoint.saved_at, late: checkpoint.late } }),
    patch,
  };
}

function printStat(options: Options, task: Task, attempt: Attempt): void {
  if (options.own && attempt.checkpoint?.work?.own_patch && !attempt.result?.own_changes) {
    throw new UserError(
      `its own changes are counted when it ends; use muster diff ${shortId(task.id)} --own | git apply --stat`,
    );
  }
  const own = options.own ? attempt.result?.own_changes : undefined;
  const changes = own ?? attempt.checkpoint?.work?.changes ?? attempt.result?.changes;
  if (!changes) {
    const way = `muster diff ${shortId(task.id)} | git apply --stat`;
    throw new UserError(
      `the sidecar or the hub of attempt ${attempt.generation} is too old to count changes; use ${way}`,
    );
  }
  const caveat = caveatOf(task, attempt, 'change');
  if (caveat) note(caveat);
  const more = changes.files - changes.paths.length;
  present(options, changes, ({ paths }) => [
    ...paths.map(oneLine),
    ...(more > 0 ? [`… and ${more} more`] : []),
    paint('bold', changesText(changes)),
  ]);
}

export function define(command: Command): void {
  command
    .argument('<id>', TASK_ID_HELP)
    .option('--generation <n>', 'this attempt, and not the latest', positiveInteger)
    .option('--own', 'only what this task changed, without the earlier steps that it built on')
    .option('--stat', 'only the changed files, and how many lines');
  addHubFlags(command, 'print the patch and its base commit as JSON');
  addExamples(command, 'muster diff 5e1f09c2 | git apply');
  command.action((given: string, options: Options) =>
    withHub(options, async (client) => {
      const task = await taskWithWork(client, given, 'diff');
      const generation = await generationWithPatch(client, task, options.generation);
      if (options.stat) return printStat(options, task, await attemptOf(client, task.id, generation));
      // Read whole first: `git apply` would take the start of a broken download for all of it.
      const [attempt, patch] = await withOneCheckpoint(
        () => attemptOf(client, task.id, generation),
        'patch',
        (latest) => download(client, task, latest, options),
      );
      if (options.generation === undefined && task.status === 'partial_pass') refuseIfIncomplete(task, attempt);
      describe(task, attempt, patch);
      if (options.json) printJson(asJson(task, attempt, await patch.text()));
      else if (!process.stdout.isTTY) await relay(process.stdout, new Uint8Array(await patch.arrayBuffer()));
      else if (patch.size > 0) print(patchLines(await patch.text()));
    }),
  );
}
