import type { Command } from 'commander';
import type { Artifact } from '../../../shared/client/index.js';
import { formatBytes } from '../../../shared/src/limits.js';
import { UserError } from '../../../shared/src/problem.js';
import { saveArtifact } from '../artifact-folder.js';
import { positiveInteger } from '../flag-values.js';
import { addExamples, TASK_ID_HELP } from '../help.js';
import { addHubFlags, type HubOptions, withHub } from '../hub-access/connect.js';
import { resolveTask } from '../hub-access/ids.js';
import { printList } from '../output/list.js';
import { table } from '../output/table.js';
import { note, present, relay } from '../output/terminal.js';
import { oneLine } from '../output/text.js';

interface Options extends HubOptions {
  output?: string;
  force?: boolean;
  generation?: number;
}

function artifactTable(artifacts: Artifact[]): string[] {
  return table(artifacts, [
    { title: 'ATTEMPT', text: ({ generation }) => generation },
    { title: 'SIZE', text: ({ size_bytes }) => formatBytes(size_bytes) },
    { title: 'NAME', text: ({ name }) => name },
  ]);
}

function choose(artifacts: Artifact[], name: string | undefined): Artifact[] {
  const chosen = artifacts.filter((artifact) => name === undefined || artifact.name === name);
  if (name !== undefined && chosen.length === 0) throw new UserError(`the task has no artifact named "${name}"`);
  return chosen;
}

export function define(command: Command): void {
  command
    .argument('<id>', TASK_ID_HELP)
    .argument('[name]', 'one artifact; it goes to standard output unless --output is given')
    .option('-o, --output <folder>', 'download into this folder')
    .option('--force', 'replace files that are there')
    .option('--generation <n>', 'this attempt, and not the latest that has any', positiveInteger);
  addHubFlags(command);
  addExamples(command, 'muster artifacts 5e1f09c2', 'muster artifacts 5e1f09c2 --output results');
  command.action((given: string, name: string | undefined, options: Options) =>
    withHub(options, async (client) => {
      const id = await resolveTask(client, given);
      const listing = client.artifacts(id, { generation: options.generation });
      const { output, force = false } = options;
      if (output === undefined && name === undefined)
        return printList(listing, options, artifactTable, 'the task has no artifacts');

      const saved: (Artifact & { path: string })[] = [];
      for (const artifact of choose(await listing.all(), name)) {
        const bytes = client.download(id, artifact.name, { generation: artifact.generation });
        if (output !== undefined) saved.push({ ...artifact, path: await saveArtifact(output, artifact, bytes, force) });
        else for await (const piece of bytes) await relay(process.stdout, piece);
      }
      if (output === undefined) return;
      if (saved.length === 0) note('the task has no artifacts');
      present(options, saved, (all) => all.map(({ path }) => oneLine(path)));
    }),
  );
}
