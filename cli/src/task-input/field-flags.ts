import { parseJson } from '../../../shared/src/documents/json.js';
import { parseSource } from '../../../shared/src/node/parse-source.js';
import { readTextFile } from '../../../shared/src/node/text-file.js';
import { messageOf } from '../../../shared/src/problem.js';
import { spellsStep } from '../../../shared/src/setup-steps.js';
import type { TaskInput } from '../../../shared/src/task-spec.js';
import { UsageError } from '../exit-status.js';
import { collectList, splitLabel } from '../flag-values.js';

/** Turns every use of a flag, in order, into its field's value. What does not convert is left for the schema to refuse. */
type Reader = (uses: string[], flag: string) => unknown;

export interface FieldFlag {
  /** The field, or a part of one. */
  path: keyof TaskInput | `workspace.${keyof NonNullable<TaskInput['workspace']>}` | `concurrency.${'key' | 'limit'}`;
  flags: string;
  help: string;
  read: Reader;
}

function once(convert: (text: string, flag: string) => unknown): Reader {
  return ([first = '', second], flag) => {
    if (second !== undefined) throw new UsageError(`${flag} is given more than once`);
    return convert(first, flag);
  };
}

export function toNumber(given: string, flag: string): number {
  if (!/^-?(\d+\.?\d*|\.\d+)$/.test(given)) throw new UsageError(`${flag}: "${given}" is not a number`);
  return Number(given);
}

function toJson(given: string, flag: string): unknown {
  if (given.trim() === '') throw new UsageError(`${flag}: must be JSON`);
  try {
    return parseJson(given, flag).value;
  } catch (error) {
    throw new UsageError(messageOf(error));
  }
}

function toSchema(given: string, flag: string): unknown {
  return /^\s*(\{|true$)/.test(given) ? toJson(given, flag) : (parseSource(readTextFile(given), given).value ?? null);
}

const text = once((given) => given);
const number = once(toNumber);
const each: Reader = (uses) => uses;
const list = (uses: string[]): string[] => collectList(uses.join(','));
const names: Reader = (uses) => (list(uses).length === 1 ? list(uses)[0] : list(uses));

const steps: Reader = (uses, flag) => uses.map((use) => (spellsStep(use) ? parseSource(use, flag).value : use));

const globs: Reader = (uses) => (uses.join() === 'none' ? [] : uses);

const exitCodes: Reader = (uses, flag) => {
  const given = uses.join(',');
  if (given === 'any') return given;
  return given === 'none' ? [] : list(uses).map((code) => toNumber(code, flag));
};

const labels: Reader = (uses) => Object.fromEntries(uses.map(splitLabel));

const variables: Reader = (uses, flag) => {
  const entries = uses.map((use) => {
    const [, name = use, value = process.env[name]] = /^([^=]*)=(.*)$/s.exec(use) ?? [];
    if (value === undefined) throw new UsageError(`${flag}: ${name} is not set here; write it as ${name}=value`);
    return [name, value];
  });
  return Object.fromEntries(entries);
};

type Row = [FieldFlag['path'], string, Reader, string];

const GROUPS: Record<string, Row[]> = {
  'What to run': [
    ['command', '--command <text>', text, 'a command for sh -c, in place of one after --'],
    ['prompt', '--prompt <text>', text, "text for the runner's standard input"],
    ['input', '--input <json>', once(toJson), 'any JSON, handed to the runner'],
    ['runner', '--runner <a,b>', names, 'the runner, or several equal ones'],
    ['fallback', '--fallback <a,b>', list, 'further runners, in order'],
    ['model', '--model <name>', text, "the runner's model"],
    ['env', '--env <NAME[=value]>', variables, 'a variable, by default with its value here; may be repeated'],
    ['cwd', '--cwd <path>', text, "the folder to run in, on the sidecar's machine"],
  ],
  'Repository and checks': [
    ['workspace.repo', '--repo <url>', text, 'a repository to check out for each attempt'],
    ['workspace.ref', '--ref <ref>', text, 'its branch, tag or commit'],
    ['workspace.push', '--push', () => true, 'push the result to the branch muster/ID'],
    ['workspace.branch', '--branch <name>', text, 'push it to this branch, which follow-ups add to'],
    ['workspace.pull_request', '--pr', (isOn) => isOn, 'push it, open a pull request, and keep that up to date'],
    ['workspace.pull_request', '--no-pr', (isOn) => isOn, 'without the pull request that muster.yaml asks for'],
    ['workspace.submodules', '--submodules', () => true, 'check out its submodules too'],
    [
      'workspace.setup_changes',
      '--setup-changes <keep|drop>',
      text,
      'drop leaves out what only setup and the checks wrote (keep)',
    ],
    ['setup', '--setup <command>', steps, 'runs once before the runner; may be repeated, and be {run, cache}'],
    ['verify', '--verify <command>', each, 'must pass, or the runner goes again; may be repeated'],
    ['verify_first', '--verify-first', () => true, 'run the checks before the runner too, to show what it mended'],
    [
      'verify_first',
      '--must-pass-first',
      () => 'must_pass',
      'the same, and fail before anything is paid if one is red',
    ],
    ['must_change', '--must-change', (isOn) => isOn, 'a check that fails if no file was changed'],
    ['must_change', '--no-must-change', (isOn) => isOn, 'without that check, which a follow-up inherits'],
    [
      'protect',
      '--protect <glob>',
      globs,
      'a check that fails if such a path was changed; may be repeated, or be none',
    ],
    ['max_iterations', '--max-iterations <n>', number, 'the most rounds of running and verifying (3)'],
    ['max_cost_usd', '--max-cost-usd <usd>', number, 'start no further round past this cost'],
    ['recall', '--recall <n>', number, "give the agent the repository's n most relevant accepted results"],
    ['output_schema', '--output-schema <schema>', once(toSchema), 'a JSON Schema, a file that holds one, or true'],
    ['artifacts', '--artifact, --artifacts <glob>', each, 'files to keep; may be repeated'],
    ['follow_up_of', '--follow-up-of <id>', text, "carry on from a task's work, settings and session"],
    [
      'starts_from',
      '--starts-from <a,b>',
      list,
      'tasks to wait for; their work is merged, and this one starts from it',
    ],
  ],
  'When and where': [
    ['priority', '--priority <n>', number, '-100 to 100; higher goes first (0)'],
    ['requires', '--requires <a,b>', list, 'tags that the sidecar must have'],
    ['delay', '--delay <duration>', text, 'not before this long from now'],
    ['run_at', '--run-at <time>', text, 'not before this RFC 3339 time'],
    ['depends_on', '--depends-on <a,b>', list, 'tasks that must complete first'],
    ['concurrency.key', '--concurrency-key <key>', text, 'tasks with one key do not overlap'],
    ['concurrency.limit', '--concurrency-limit <n>', number, 'how many with that key may run at once (1)'],
  ],
  'Deadlines and retries': [
    ['tier', '--tier <tier>', text, 'simple (10m), agentic (30m), or auto to pick by the prompt'],
    ['timeout', '--timeout <duration>', text, "the deadline of one attempt (the tier's)"],
    [
      'policy',
      '--policy <policy>',
      once((given, flag) => (given.includes('{') ? toJson(given, flag) : given)),
      'early failure detection: default, fast_fail, patient, off, or JSON',
    ],
    [
      'wait_for_answer',
      '--wait-for-answer <duration>',
      text,
      'let it ask a person, and wait this long for each answer',
    ],
    ['max_retries', '--max-retries <n>', number, 'retries after the first attempt (3)'],
    ['retry_backoff', '--retry-backoff <duration>', text, 'the first wait; it doubles (1s)'],
    ['retry_exit_codes', '--retry-exit-codes <codes>', exitCodes, 'any, none, or a list such as 1,75'],
    ['stuck_after', '--stuck-after <duration>', text, 'how long to wait for a sidecar that went offline (10m)'],
  ],
  Naming: [
    ['name', '--name <text>', text, 'a name for people'],
    ['type', '--type <text>', text, 'a kind, for telemetry'],
    ['labels', '--label, --labels <name=value>', labels, 'a label to filter by; may be repeated'],
    ['idempotency_key', '--idempotency-key <key>', text, 'a repeat with this key submits nothing new'],
  ],
};

export const FIELD_FLAGS: (FieldFlag & { group: string })[] = Object.entries(GROUPS).flatMap(([group, rows]) =>
  rows.map(([path, flags, read, help]) => ({ group, path, flags, read, help })),
);
