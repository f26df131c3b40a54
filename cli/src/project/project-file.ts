// Reads `muster.yaml`. It comes with a repository, which may be a stranger's, so it can name no hub and no token.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { checkWritten } from '../../../shared/src/loosen.js';
import { parseSource } from '../../../shared/src/node/parse-source.js';
import { readTextFile } from '../../../shared/src/node/text-file.js';
import type { FieldError } from '../../../shared/src/problem.js';
import { UserError } from '../../../shared/src/problem.js';
import { PROJECT_FILE } from '../../../shared/src/statuses.js';
import { type TaskInput, taskInputSchema } from '../../../shared/src/task-spec.js';
import { note } from '../output/terminal.js';
import { TaskFile } from '../task-file/submission.js';
import { withAbsolutePaths, withThisRepo } from '../task-input/local-paths.js';

const OF_ONE_TASK: readonly string[] = [
  'name',
  'idempotency_key',
  'follow_up_of',
  'starts_from',
  'depends_on',
  'run_at',
  'local_changes',
  'catch_up',
  'cwd',
  'workspace.branch',
] satisfies (keyof TaskInput | 'workspace.branch')[];
const OF_TASK_FILE = ['tasks', 'prompt', 'prompt_file', 'command'];
const OF_HUB_ACCESS = ['hub', 'token', 'token_file', 'tls_ca'];

/** The name was free in the first release, so a repository may have a file of settings or of tasks under it. */
async function otherUse(keys: readonly string[]): Promise<string | undefined> {
  if (keys.some((key) => OF_TASK_FILE.includes(key))) return 'tasks';
  if (keys.every((key) => key in taskInputSchema.shape)) return undefined;
  const [{ HUB_SETTINGS }, { SIDECAR_SETTINGS }] = await Promise.all([
    import('../../../hub/src/settings.js'),
    import('../../../sidecar/src/settings/load.js'),
  ]);
  const areSettings = [HUB_SETTINGS, SIDECAR_SETTINGS].some((table) => keys.every((key) => key in table));
  return areSettings ? 'the settings of a hub or a sidecar' : undefined;
}

function misplaced(path: string): FieldError[] {
  if (OF_ONE_TASK.includes(path)) return [{ path, message: 'belongs to one task, and cannot be a default' }];
  const message = 'this file holds task fields only; give the hub and its token as flags or variables';
  return OF_HUB_ACCESS.includes(path) ? [{ path, message }] : [];
}

/** Nothing if the repository has no such file. A `workspace` with no `repo` has `THIS_REPO`. */
export async function readProjectFile(root: string): Promise<TaskInput | undefined> {
  const path = join(root, PROJECT_FILE);
  if (!existsSync(path)) return undefined;
  const parsed = parseSource(readTextFile(path), path);
  const { value = {} } = parsed;
  if (typeof value !== 'object' || value === null || Array.isArray(value)) {
    throw new UserError(`${path} must hold the fields of a task, such as "runner: claude"; --no-project ignores it`);
  }
  const use = await otherUse(Object.keys(value));
  if (use) {
    note(`${path} is not used, since it holds ${use} and not the defaults of tasks`);
    return undefined;
  }
  const file = new TaskFile(parsed, path, root);
  const ofWorkspace = Object.keys(('workspace' in value && value.workspace) || {}).map((key) => `workspace.${key}`);
  const errors = [...Object.keys(value), ...ofWorkspace].flatMap(misplaced);
  if (errors.length > 0) throw file.explain(errors);
  const checked = checkWritten(taskInputSchema, withThisRepo(value));
  if (checked.errors) throw file.explain(checked.errors);
  return withAbsolutePaths(checked.value, root);
}
