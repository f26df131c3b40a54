import type { Command } from 'commander';
import { isEnded, type Task } from '../../../shared/client/index.js';
import { UserError } from '../../../shared/src/problem.js';
import { PATCH_ARTIFACT } from '../../../shared/src/statuses.js';
import { positiveInteger } from '../flag-values.js';
import { addExamples, TASK_ID_HELP } from '../help.js';
import { addHubFlags, type HubOptions, withHub } from '../hub-access/connect.js';
import { resolveTask } from '../hub-access/ids.js';
import { note, paint, print, printJson, relay, type Style } from '../output/terminal.js';
import { printable } from '../output/text.js';

const LINE_STYLES: Record<string, Style> = { '+': 'green', '-': 'red', '@': 'cyan', d: 'bold' };

/** No patch is a fine answer from a task that finished its work, and an error from any other. */
function explainNoPatch({ spec, status }: Task): void {
  if (!spec.workspace) throw new UserError('the task has no workspace, so it has no patch; --repo gives a task one');
  if (!isEnded(status)) throw new UserError(`the task is ${status}, and has no patch yet`);
  if (status !== 'completed' && status !== 'partial_pass')
    throw new UserError(`the task ended as ${status}, and left no patch`);
  note('the task changed nothing');
}

export function define(command: Command): void {
  command
    .argument('<id>', TASK_ID_HELP)
    .option('--generation <n>', 'this attempt, and not the latest', positiveInteger);
  addHubFlags(command, 'print the patch and its base commit as JSON');
  addExamples(command, 'muster diff 5e1f09c2 | git apply');
  command.action((given: string, options: HubOptions & { generation?: number }) =>
    withHub(options, async (client) => {
      const task = await client.task(await resolveTask(client, given));
      const artifacts = await client.artifacts(task.id, { generation: options.generation }).all();
      const { generation, size_bytes } = artifacts.find(({ name }) => name === PATCH_ARTIFACT) ?? {};
      if (generation === undefined) explainNoPatch(task);
      else if (size_bytes === 0) note(`attempt ${generation} changed nothing`);
      else if (task.status !== 'completed' || generation !== task.assignment_generation) {
        note(`this is the patch of attempt ${generation}; the task is ${task.status}`);
      }
      // Read whole first: `git apply` would take the start of a broken download for all of it.
      const patch =
        generation === undefined ? new Blob([]) : await client.artifact(task.id, PATCH_ARTIFACT, { generation });
      if (options.json) {
        const attempt = (await client.attempts(task.id).all()).find((each) => each.generation === generation);
        const base_commit = (attempt ?? task).result?.base_commit ?? null;
        printJson({ task_id: task.id, generation: generation ?? null, base_commit, patch: await patch.text() });
      } else if (!process.stdout.isTTY) await relay(process.stdout, new Uint8Array(await patch.arrayBuffer()));
      else if (patch.size > 0) {
        const lines = printable((await patch.text()).trimEnd()).split('\n');
        print(lines.map((line) => paint(LINE_STYLES[line.charAt(0)], line)));
      }
    }),
  );
}
