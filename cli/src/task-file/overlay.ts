// What the command line lays over a task of a file.
import type { BatchTask, Matrix } from '../../../shared/src/batch-task.js';
import { holdsPlaceholder } from '../../../shared/src/matrix/task-template.js';
import { listOf } from '../../../shared/src/task-rules.js';
import type { TaskInput } from '../../../shared/src/task-spec.js';
import { THIS_REPO } from '../task-input/local-paths.js';

/** The field of the first flag that holds a placeholder, be it a matrix's or a column's. */
export function flagWithPlaceholder(flags: TaskInput): string | undefined {
  return Object.entries(flags).find(([, given]) => /\$\{\{/.test(JSON.stringify(given)))?.[0];
}

/** The flags for fields that a matrix's key can set, under the key's name, which is the flag's too. */
export function keyFlags({ runner, model, workspace }: TaskInput): [key: string, values: string[]][] {
  const repo = workspace?.repo === THIS_REPO ? undefined : workspace?.repo;
  return Object.entries({ runner, model, repo, ref: workspace?.ref })
    .filter(([, value]) => value !== undefined && !holdsPlaceholder(value))
    .map(([key, value]) => [key, [...listOf(value)]]);
}

/** Such a flag takes the place of the key's values. */
function narrowed(matrix: Matrix, flags: TaskInput): Matrix {
  return { ...matrix, ...Object.fromEntries(keyFlags(flags).filter(([key]) => key in matrix)) };
}

/** A flag for one part of a field leaves the other parts as the file has them. */
export function overlay<Task extends BatchTask>(task: Task, flags: TaskInput, defaults?: BatchTask): Task {
  const { workspace, concurrency, matrix } = { ...defaults, ...task };
  const repoOf = ({ repo }: { repo: string }): string => (repo === THIS_REPO && workspace?.repo) || repo;
  return {
    ...task,
    ...(matrix?.ref && !workspace && { workspace: { repo: THIS_REPO } }),
    ...flags,
    ...(matrix && { matrix: narrowed(matrix, flags) }),
    ...(flags.labels && { labels: { ...task.labels, ...flags.labels } }),
    ...(flags.env && { env: { ...task.env, ...flags.env } }),
    ...(flags.workspace && { workspace: { ...workspace, ...flags.workspace, repo: repoOf(flags.workspace) } }),
    ...(flags.concurrency && { concurrency: { ...concurrency, ...flags.concurrency } }),
  };
}
