// What people write in a task that is no field of it, and what to tell them.

const MEANT: Record<string, string[]> = {
  'workspace.repo': ['repo', 'repository', 'repo_url', 'git'],
  'workspace.ref': ['ref', 'base', 'commit', 'revision'],
  'workspace.branch': ['branch'],
  'workspace.push': ['push'],
  'workspace.pull_request': ['pull_request', 'pr'],
  'workspace.submodules': ['submodules'],
  name: ['title', 'summary', 'subject', 'id'],
  prompt: ['body', 'description', 'instructions', 'instruction', 'task', 'text', 'message'],
  command: ['cmd', 'run', 'script', 'shell'],
  runner: ['agent'],
  max_cost_usd: ['budget', 'cost', 'max_cost', 'max_budget', 'cost_limit'],
  max_retries: ['retry', 'retries', 'attempts'],
  verify: ['check', 'checks', 'test', 'tests'],
  depends_on: ['needs', 'after', 'dependencies', 'deps'],
  env: ['environment', 'variables'],
  cwd: ['dir', 'directory', 'workdir', 'working_directory'],
  timeout: ['deadline', 'time_limit'],
  matrix: ['strategy'],
};

export const BATCH_TASK_HINTS: ReadonlyMap<string, string> = new Map([
  ...Object.entries(MEANT).flatMap(([field, words]) =>
    words.map((word) => [word, `did you mean "${field}"?`] as const),
  ),
  ['tags', 'did you mean "labels", or "requires" for the tags of a sidecar?'],
  ['prompt_file', 'it is for the tasks of "muster submit -f", so give the text as "prompt"'],
]);

export const TASK_HINTS: ReadonlyMap<string, string> = new Map([
  ...BATCH_TASK_HINTS,
  ['matrix', 'it makes several tasks, so put the task in a batch: POST /api/batches, or "muster submit -f"'],
]);
