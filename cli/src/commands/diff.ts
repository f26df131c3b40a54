import type { Command } from 'commander';
import { type Artifact, type Client, isEnded, type Task, type TaskResult } from '../../../shared/client/index.js';
import { UserError } from '../../../shared/src/problem.js';
import { PATCH_ARTIFACT } from '../../../shared/src/statuses.js';
import { positiveInteger } from '../flag-values.js';
import { addExamples, TASK_ID_HELP } from '../help.js';
import { addHubFlags, type HubOptions, withHub } from '../hub-access/connect.js';
import { resolveTask } from '../hub-access/ids.js';
import { note, paint, print, printJson, relay, type Style } from '../output/terminal.js';
import { printable } from '../output/text.js';

const LINE_STYLES: Record<string, Style> = { '+': 'green', '-': 'red', '@': 'cyan', d: 'bold' };

async function resultOf(client: Client, task: Task, generation: number): Promise<TaskResult | null> {
  for await (const attempt of client.attempts(task.id)) if (attempt.generation === generation) return attempt.result;
  return null;
}

/** An attempt that changed nothing leaves an empty patch, so a missing one always has another cause. */
async function whyNoPatch(client: Client, task: Task, generation: number | undefined): Promise<string> {
  if (!task.spec.workspace) return 'the task has no workspace, so it has no patch; --repo gives a task one';
  if (generation === undefined) {
    return isEnded(task.status)
      ? `the task ended as ${task.status}, and left no patch`
      : `the task is ${task.status}, and has no patch yet`;
  }
  const warnings = (await resultOf(client, task, generation))?.warnings ?? [];
  return [`attempt ${generation} left no patch`, ...warnings.map(({ message }) => message)].join('; ');
}

async function findPatch(client: Client, task: Task, asked: number | undefined): Promise<Artifact> {
  // An earlier attempt's patch must not stand in for that of the one which succeeded.
  const hasSucceeded = task.status === 'completed' || task.status === 'partial_pass';
  const generation = asked ?? (hasSucceeded ? task.assignment_generation : undefined);
  const artifacts = await client.artifacts(task.id, { generation }).all();
  const patch = artifacts.find(({ name }) => name === PATCH_ARTIFACT);
  if (!patch) throw new UserError(await whyNoPatch(client, task, generation));
  return patch;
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
      const { generation, size_bytes } = await findPatch(client, task, options.generation);
      if (size_bytes === 0) note(`attempt ${generation} changed nothing`);
      else if (task.status !== 'completed' || generation !== task.assignment_generation) {
        note(`this is the patch of attempt ${generation}; the task is ${task.status}`);
      }
      // Read whole first: `git apply` would take the start of a broken download for all of it.
      const patch = await client.artifact(task.id, PATCH_ARTIFACT, { generation });
      if (options.json) {
        const base_commit = (await resultOf(client, task, generation))?.base_commit ?? null;
        printJson({ task_id: task.id, generation, base_commit, patch: await patch.text() });
      } else if (!process.stdout.isTTY) await relay(process.stdout, new Uint8Array(await patch.arrayBuffer()));
      else if (patch.size > 0) {
        const lines = printable((await patch.text()).trimEnd()).split('\n');
        print(lines.map((line) => paint(LINE_STYLES[line.charAt(0)], line)));
      }
    }),
  );
}
