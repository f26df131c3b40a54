// What each field of a task asks of a sidecar, and what a follow-up makes of it.
// A new field does not compile until it has a row here.
import type { Capability } from './capabilities.js';
import { isLocalRepo } from './repository.js';
import { isPlainStep } from './setup-steps.js';
import type { TaskInput } from './task-spec.js';

type Field = keyof TaskInput;
/** `commands`: the value lets its submitter run anything, so only a sidecar with `allow_commands` takes it. */
type Trust = 'any' | 'commands';

interface FieldRule<Value> {
  trust: Trust | ((value: Value) => Trust);
  /** Whether a follow-up takes it from the earlier task. With a field's name: unless the follow-up changes that field. */
  inherited: boolean | { unlessChanged: Field };
  /** What a sidecar must be able to do for this value. Null when every sidecar can, or only the hub reads the field. */
  capability: null | ((value: Value, task: TaskInput) => Capability | undefined);
}

type FieldRules = { [Name in Field]-?: FieldRule<Exclude<TaskInput[Name], undefined>> };

const commandsIf = (isTrue: boolean): Trust => (isTrue ? 'commands' : 'any');
const commandsUnlessEmpty = (value: object): Trust => commandsIf(Object.keys(value).length > 0);
const checkpointsIf = (isTrue: boolean): Capability | undefined => (isTrue ? 'checkpoints' : undefined);
const guardsIf = (isTrue: boolean): Capability | undefined => (isTrue ? 'guards' : undefined);

const TASK_FIELDS: FieldRules = {
  command: { trust: 'commands', inherited: true, capability: null },
  prompt: { trust: 'any', inherited: true, capability: null },
  input: { trust: 'any', inherited: true, capability: null },
  runner: { trust: 'any', inherited: true, capability: null },
  fallback: { trust: 'any', inherited: true, capability: null },
  name: { trust: 'any', inherited: true, capability: null },
  type: { trust: 'any', inherited: true, capability: null },
  labels: { trust: 'any', inherited: true, capability: null },
  model: { trust: 'any', inherited: { unlessChanged: 'runner' }, capability: null },
  tier: { trust: 'any', inherited: true, capability: null },
  timeout: { trust: 'any', inherited: { unlessChanged: 'tier' }, capability: null },
  policy: { trust: 'any', inherited: true, capability: null },
  priority: { trust: 'any', inherited: true, capability: null },
  requires: { trust: 'any', inherited: true, capability: null },
  max_retries: { trust: 'any', inherited: true, capability: null },
  retry_backoff: { trust: 'any', inherited: true, capability: null },
  retry_exit_codes: { trust: 'any', inherited: true, capability: null },
  stuck_after: { trust: 'any', inherited: true, capability: null },
  env: { trust: commandsUnlessEmpty, inherited: true, capability: null },
  cwd: { trust: 'commands', inherited: true, capability: null },
  workspace: {
    trust: ({ repo }) => commandsIf(isLocalRepo(repo)),
    inherited: true,
    // A sidecar with `branches` makes checkpoints too.
    capability: ({ submodules, setup_changes, branch, pull_request }) =>
      branch !== undefined || pull_request
        ? 'branches'
        : checkpointsIf(submodules === true || setup_changes === 'drop'),
  },
  setup: {
    trust: commandsUnlessEmpty,
    inherited: true,
    capability: (steps) => (steps.every(isPlainStep) ? undefined : 'setup_cache'),
  },
  verify: { trust: commandsUnlessEmpty, inherited: true, capability: null },
  // A follow-up often starts from work whose checks fail.
  verify_first: { trust: 'any', inherited: false, capability: (value) => guardsIf(value !== false) },
  must_change: { trust: 'any', inherited: true, capability: guardsIf },
  protect: { trust: 'any', inherited: true, capability: (globs) => guardsIf(globs.length > 0) },
  max_iterations: { trust: 'any', inherited: true, capability: null },
  max_cost_usd: { trust: 'any', inherited: true, capability: null },
  wait_for_answer: { trust: 'any', inherited: true, capability: () => 'messages' },
  recall: { trust: 'any', inherited: true, capability: (count) => (count > 0 ? 'recall' : undefined) },
  output_schema: { trust: 'any', inherited: true, capability: null },
  // With no workspace, only the sidecar knows whether the folder is the task's own.
  artifacts: {
    trust: 'any',
    inherited: true,
    capability: (globs, task) => (globs.length > 0 && !task.workspace ? 'artifact_guard' : undefined),
  },
  concurrency: { trust: 'any', inherited: true, capability: null },
  // The earlier task may have saved no work that holds them.
  local_changes: { trust: 'any', inherited: true, capability: () => 'local_changes' },
  // These say when or why the earlier task ran, not what it was.
  idempotency_key: { trust: 'any', inherited: false, capability: null },
  follow_up_of: { trust: 'any', inherited: false, capability: null },
  catch_up: { trust: 'any', inherited: false, capability: (isOn) => (isOn ? 'catch_up' : undefined) },
  starts_from: { trust: 'any', inherited: false, capability: (tasks) => checkpointsIf(tasks.length > 0) },
  depends_on: { trust: 'any', inherited: false, capability: null },
  delay: { trust: 'any', inherited: false, capability: null },
  run_at: { trust: 'any', inherited: false, capability: null },
};

const RULES = Object.entries(TASK_FIELDS) as [Field, FieldRule<unknown>][];
const TRUST_RULES = RULES.filter(([, { trust }]) => trust !== 'any');
const CAPABILITY_RULES = RULES.filter(([, { capability }]) => capability);

/** Whether the task lets its submitter run anything, and so needs a sidecar with `allow_commands`. */
export function needsCommands(task: TaskInput): boolean {
  return TRUST_RULES.some(([field, { trust }]) => {
    const value = task[field];
    return value !== undefined && (typeof trust === 'function' ? trust(value) : trust) === 'commands';
  });
}

/** Sorted, and each once. */
export function capabilitiesFor(task: TaskInput): Capability[] {
  const needed = CAPABILITY_RULES.flatMap(([field, { capability }]) => {
    const value = task[field];
    return (value !== undefined && capability?.(value, task)) || [];
  });
  return [...new Set(needed)].sort();
}

/** The fields of `earlier` that are defaults for `followUp`. */
export function inheritedFields(earlier: TaskInput, followUp: TaskInput): TaskInput {
  const changes = (field: Field): boolean =>
    followUp[field] !== undefined && String(followUp[field]) !== String(earlier[field]);
  const kept = RULES.filter(([, { inherited }]) =>
    typeof inherited === 'boolean' ? inherited : !changes(inherited.unlessChanged),
  );
  return Object.fromEntries(kept.map(([field]) => [field, earlier[field]]).filter(([, value]) => value !== undefined));
}
