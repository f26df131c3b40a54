import { HubError, type Task, type TaskInput } from '../../../shared/client/index.js';
import { parseJson } from '../../../shared/src/documents/json.js';
import { isObject } from '../../../shared/src/json-object.js';
import { UserError } from '../../../shared/src/problem.js';
import { spellsStep } from '../../../shared/src/setup-steps.js';

type Fields = Record<string, unknown>;

function otherFields(json: string | undefined): Fields {
  if (json === undefined) return {};
  const { value: fields } = parseJson(json, 'Other fields');
  if (!isObject(fields)) {
    throw new UserError('The other fields must be a JSON object, such as {"priority": 10}');
  }
  return fields;
}

/** Neither may replace the other in silence. Objects are joined, so that `{"workspace": {"push": true}}` works. */
function joined(typed: Fields, other: Fields, prefix: string = ''): Fields {
  const both = Object.entries(other).map(([name, value]) => {
    const own = Object.hasOwn(typed, name) ? typed[name] : undefined;
    if (isObject(own) && isObject(value)) return [name, joined(own, value, `${prefix}${name}.`)];
    if (own === undefined || JSON.stringify(own) === JSON.stringify(value)) return [name, value];
    throw new UserError(`"${prefix}${name}" is both in the form and in the other fields. Take it out of one of them.`);
  });
  return { ...typed, ...Object.fromEntries(both) };
}

/** Leaves out what is blank, so that the hub's defaults apply, or those of the `earlier` task. The hub does the validating. */
export function taskOfForm(form: FormData, earlier?: Task): TaskInput {
  const text = (name: string): string | undefined => {
    const value = form.get(name);
    return typeof value === 'string' && value.trim() ? value : undefined;
  };
  const word = (name: string): string | undefined => text(name)?.trim();
  const lines = (name: string): string[] | undefined =>
    text(name)
      ?.split(/\r?\n/)
      .filter((line) => line.trim());
  const choice = (name: string): unknown => JSON.parse(word(name) ?? 'null') ?? undefined;

  const kind = form.has('prompt') ? 'prompt' : 'command';
  if (!text(kind)) throw new UserError(`The ${kind} is blank`);
  const other = otherFields(text('other'));
  if (kind === 'prompt' && 'command' in other) {
    throw new UserError('A "command" in the other fields would run in place of the prompt. Choose "Run a command".');
  }
  const [ref, retries, recall] = [word('ref'), word('max_retries'), word('recall')];
  const otherRepo = isObject(other.workspace) ? other.workspace.repo : undefined;
  const [branch, pull_request] = [word('branch'), choice('pull_request')];
  const needsRepo = (ref ?? branch ?? pull_request) !== undefined;
  const repo = word('repo') ?? (needsRepo && (otherRepo ?? earlier?.spec.workspace?.repo));
  if (!repo && (ref || branch)) throw new UserError('A branch or commit needs a repository');
  if (!repo && pull_request) throw new UserError('A pull request needs a repository');
  const typed = {
    follow_up_of: earlier?.id,
    [kind]: text(kind),
    runner: word('runner'),
    model: word('model'),
    name: word('name'),
    timeout: word('timeout'),
    wait_for_answer: word('wait_for_answer'),
    max_retries: retries === undefined ? undefined : Number(retries),
    recall: recall === undefined ? undefined : Number(recall),
    workspace: repo ? { repo, ref, branch, pull_request } : undefined,
    setup: lines('setup')?.map((line) => (spellsStep(line) ? parseJson(line, 'Setup').value : line)),
    verify: lines('verify'),
    verify_first: choice('verify_first'),
    must_change: choice('must_change'),
    protect: lines('protect')?.map((glob) => glob.trim()),
  };
  return joined(typed, other);
}

export function catchUpOfForm(form: FormData, { id, spec }: Task): TaskInput {
  const ref = String(form.get('onto')).trim();
  if (!ref || !spec.workspace) throw new UserError('Name the branch or commit to merge the work onto');
  return { follow_up_of: id, catch_up: true, workspace: { repo: spec.workspace.repo, ref } };
}

export function newKey(): string {
  return `dashboard-${crypto.getRandomValues(new BigUint64Array(2)).join('')}`;
}

/** The task that an earlier Submit made, although its answer never came. */
export function earlierSubmission(error: unknown): string | undefined {
  return error instanceof HubError ? error.problem?.task_id : undefined;
}
