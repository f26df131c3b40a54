// A schedule stores a file's rows and cells as tasks, with their values filled in. A flag cannot reach back to the file.
import type { BatchInput } from '../../../shared/src/batch.js';
import type { BatchTask } from '../../../shared/src/batch-task.js';
import { sortKeys } from '../../../shared/src/json-object.js';
import { VALUE_LABEL_PREFIX } from '../../../shared/src/matrix/cell-labels.js';
import type { TaskInput } from '../../../shared/src/task-spec.js';
import { UsageError } from '../exit-status.js';
import { flagWithPlaceholder, keyFlags } from '../task-file/overlay.js';

/** Tasks that differ only in their names and labels do the same work. */
function countKinds(tasks: readonly BatchTask[]): number {
  return new Set(tasks.map((task) => JSON.stringify({ ...task, name: null, labels: null }, sortKeys))).size;
}

function whyFileIsNeeded(
  { tasks, defaults }: BatchInput,
  changed: readonly BatchTask[],
  flags: TaskInput,
): string | undefined {
  const hasMatrices = tasks.every(({ matrix = defaults?.matrix }) => Object.keys(matrix ?? {}).length > 0);
  if (!hasMatrices && flagWithPlaceholder(flags)) return 'a placeholder is filled only as the file is read';
  if (flags.prompt !== undefined && new Set(tasks.map(({ prompt }) => prompt)).size > 1)
    return "--prompt would replace each task's own prompt";
  for (const [key] of keyFlags(flags)) {
    if (tasks.some(({ labels }) => labels?.[VALUE_LABEL_PREFIX + key] !== undefined))
      return `--${key} would replace each cell's own ${key}, which its matrix gave it`;
  }
  return countKinds(changed) < countKinds(tasks) ? 'this would make some of its tasks alike' : undefined;
}

/** `changed` are the tasks of `stored`, with `flags` laid over them. */
export function refuseWhatNeedsTheFile(stored: BatchInput, changed: readonly BatchTask[], flags: TaskInput): void {
  const why = whyFileIsNeeded(stored, changed, flags);
  if (why) throw new UsageError(`${why}; give the file again with -f`);
}
