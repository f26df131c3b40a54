import { type Command, Option } from 'commander';
import { workSources } from '../../../shared/src/chains.js';
import { type FieldError, summarizeErrors } from '../../../shared/src/problem.js';
import { SHELL_RUNNER } from '../../../shared/src/statuses.js';
import { checkUnlessFollowUp } from '../../../shared/src/task-rules.js';
import { type TaskInput, taskInputSchema } from '../../../shared/src/task-spec.js';
import { check } from '../../../shared/src/validation.js';
import { UsageError } from '../exit-status.js';
import { collect } from '../flag-values.js';
import { readSource } from '../task-file/read.js';
import { FIELD_FLAGS } from './field-flags.js';
import { REPO_OF_EARLIER_TASK } from './links.js';
import { THIS_REPO, withAbsolutePaths } from './local-paths.js';

type Fields = Record<string, unknown>;

const flagOf = ({ flags }: { flags: string }): string => flags.split(/[ ,]/)[0] as string;

export function addTaskFlags(command: Command): void {
  for (const { flags, help, group, path } of FIELD_FLAGS) {
    const option = new Option(flags, help).helpGroup(`${group}:`);
    command.addOption(option.required ? option.argParser(collect) : option);
    if (path === 'prompt') {
      command.addOption(
        new Option('--prompt-file <path>', 'the same from a file; - is standard input')
          .helpGroup(`${group}:`)
          .argParser(collect),
      );
    }
  }
}

/** Names each error by its flag. */
export function refuse(errors: readonly FieldError[]): never {
  const byFlag = errors.map(({ path, message }) => {
    const field = FIELD_FLAGS.find((each) => `${path}.`.replace('[', '.').startsWith(`${each.path}.`));
    return { path: field ? flagOf(field) : path, message };
  });
  throw new UsageError(summarizeErrors(byFlag));
}

function readFlags(command: Command): Fields {
  const fields: Fields = {};
  for (const field of FIELD_FLAGS) {
    const uses = command.getOptionValue(new Option(field.flags).attributeName());
    if (uses === undefined) continue;
    const [key, part] = field.path.split('.') as [string, string?];
    const value = field.read(uses, flagOf(field));
    fields[key] = part ? { ...(fields[key] as Fields), [part]: value } : value;
  }
  return fields;
}

/** What follows `--` is the command, unless the task is for another runner. Any other word is the prompt. */
function readWords(words: readonly string[], takesCommand: boolean): { prompt?: string; command?: string | string[] } {
  const dashes = process.argv.indexOf('--');
  const count = takesCommand && dashes !== -1 ? process.argv.length - dashes - 1 : 0;
  const cut = Math.max(0, words.length - count);
  const [before, after] = [words.slice(0, cut), words.slice(cut)];
  if (before.length > 1) throw new UsageError('put a prompt in quotes, or -- before a command');
  return { prompt: before[0], command: after.length > 1 ? after : after[0] };
}

/** The fields that the command line gives. They need not make a whole task. */
export async function fieldsFromFlags(
  command: Command,
  words: readonly string[],
  followUpOf?: string,
): Promise<TaskInput> {
  const fields = readFlags(command);
  const give = (key: string, value: unknown): void => {
    if (value === undefined) return;
    if (key in fields) throw new UsageError(`the ${key} is given more than once`);
    fields[key] = value;
  };
  const given = readWords(words, (fields.runner ?? SHELL_RUNNER) === SHELL_RUNNER);
  const [promptFile, another]: string[] = command.getOptionValue('promptFile') ?? [];
  if (another !== undefined)
    throw new UsageError(
      '--prompt-file is given more than once; join the files, as in: cat a.md b.md | muster … --prompt-file -',
    );
  give('follow_up_of', followUpOf);
  give('command', given.command);
  give('prompt', given.prompt);
  give('prompt', promptFile === undefined ? undefined : await readSource(promptFile));
  const workspace = fields.workspace as Fields | undefined;
  // A file's tasks may have repositories of their own, which a flag would replace.
  const hasSource = workSources(fields).length > 0 && command.getOptionValue('file') === undefined;
  if (workspace) workspace.repo ??= hasSource ? REPO_OF_EARLIER_TASK : THIS_REPO;
  // A flag beats a `push: false` that the task would inherit.
  if (workspace?.branch !== undefined || workspace?.pull_request) workspace.push = true;
  const checked = check(taskInputSchema, fields);
  return checked.errors ? refuse(checked.errors) : withAbsolutePaths(checked.value, '.');
}

export function requireWholeTask(task: TaskInput): void {
  const errors = checkUnlessFollowUp(task);
  if (errors[0]?.path === '') throw new UsageError('say what to run: a command after --, or --runner and a prompt');
  if (errors.length > 0) refuse(errors);
}
