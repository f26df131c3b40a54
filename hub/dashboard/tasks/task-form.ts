import type { Task, TaskInput } from '../../../shared/client/index.js';
import { messageOf, UserError } from '../../../shared/src/problem.js';

function otherFields(json: string | undefined): TaskInput {
  if (json === undefined) return {};
  let fields: unknown;
  try {
    fields = JSON.parse(json);
  } catch (error) {
    throw new UserError(`The other fields are not JSON: ${messageOf(error)}`);
  }
  if (typeof fields !== 'object' || fields === null || Array.isArray(fields)) {
    throw new UserError('The other fields must be a JSON object, such as {"priority": 10}');
  }
  return fields;
}

/** Leaves out what is blank, so that the hub's defaults apply, or those of the `earlier` task. The hub does the validating. */
export function taskOfForm(form: FormData, earlier?: Task): TaskInput {
  const text = (name: string): string | undefined => {
    const value = form.get(name);
    return typeof value === 'string' && value.trim() ? value : undefined;
  };
  const word = (name: string): string | undefined => text(name)?.trim();
  const [ref, retries] = [word('ref'), word('max_retries')];
  const repo = word('repo') ?? (ref && earlier?.spec.workspace?.repo);
  if (ref && !repo) throw new UserError('A branch or commit needs a repository');
  return {
    follow_up_of: earlier?.id,
    command: text('command'),
    prompt: text('prompt'),
    runner: word('runner'),
    model: word('model'),
    name: word('name'),
    timeout: word('timeout'),
    max_retries: retries === undefined ? undefined : Number(retries),
    workspace: repo ? { repo, ref } : undefined,
    verify: text('verify')
      ?.split(/\r?\n/)
      .filter((line) => line.trim()),
    ...otherFields(text('other')),
  };
}
