// What the tools of `muster mcp` make of the repository that it was started in.
import type { Client, TaskInput } from '../../../shared/client/index.js';
import type { Workplace } from '../../../shared/mcp/tool.js';
import { UserError } from '../../../shared/src/problem.js';
import { UsageError } from '../exit-status.js';
import { collectNotes } from '../output/terminal.js';
import { withLinksResolved } from '../task-input/links.js';
import { THIS_REPO, withAbsolutePaths } from '../task-input/local-paths.js';
import { type SurroundingOptions, Surroundings } from './surroundings.js';

/** The remarks are those of `muster submit`, and name its flags. */
function withFieldNames(remark: string): string {
  return remark
    .replace(/--(local-changes|runner|repo)\b/g, (_flag, name: string) => `"${name.replace('-', '_')}"`)
    .replace('--no-project', 'a server started with --no-project');
}

async function complete(client: Client, given: TaskInput, options: SurroundingOptions): Promise<TaskInput> {
  const fields = withAbsolutePaths(given, '.');
  const surroundings = await Surroundings.find(options, fields);
  if (fields.workspace?.repo === THIS_REPO && !surroundings.knowsRepo) throw new UserError('"ref" needs "repo" here');
  const task = await withLinksResolved(client, surroundings.completeAlone(fields));
  await surroundings.prepare(client, [task]);
  return task;
}

/** The repository is read for each task, since the caller commits, pushes and changes branch as it works. */
export function thisWorkplace(project: boolean): Workplace {
  return {
    thisRepo: THIS_REPO,
    async complete(client, given, localChanges): ReturnType<Workplace['complete']> {
      const options = { project, localChanges, assumesRepo: true };
      const [task, notes] = await collectNotes(() => complete(client, given, options)).catch((error: unknown) => {
        throw error instanceof UsageError ? new UserError(withFieldNames(error.message)) : error;
      });
      return { task, notes: notes.map(withFieldNames) };
    },
  };
}
