import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Command } from 'commander';
import { type Client, HubError, type Task, type TaskMessage } from '../../../shared/client/index.js';
import { deliveryText } from '../../../shared/client/message-text.js';
import { isAsking, questionAhead } from '../../../shared/client/questions.js';
import { abridged } from '../../../shared/client/result-text.js';
import { type MessageInput, messageInputSchema } from '../../../shared/src/dialogue.js';
import { messageOf, summarizeErrors, UserError } from '../../../shared/src/problem.js';
import { check } from '../../../shared/src/validation.js';
import { UsageError } from '../exit-status.js';
import { positiveInteger } from '../flag-values.js';
import { addExamples, TASK_ID_HELP } from '../help.js';
import { addHubFlags, type HubOptions, withHub } from '../hub-access/connect.js';
import { resolveTask } from '../hub-access/ids.js';
import { note, present } from '../output/terminal.js';
import { oneLine } from '../output/text.js';
import { readSource } from '../task-file/read.js';
import { shortId } from '../views/values.js';
import { isStuck, WaitingNotes } from '../watching/waiting-notes.js';

interface Options extends HubOptions {
  file?: string;
  question?: number;
}

const STDIN = '-';

function inputOf(text: string, question_id: number | undefined): MessageInput {
  const checked = check(messageInputSchema, { text, question_id });
  if (!checked.errors) return checked.value;
  const named = checked.errors.map(({ path, message }) => ({
    path: path === 'text' ? 'the text' : '--question',
    message,
  }));
  throw new UsageError(summarizeErrors(named));
}

/** A hub that fails in the middle of a request may have stored the message. */
async function send(client: Client, { id }: Task, input: MessageInput): Promise<TaskMessage> {
  try {
    return await client.tell(id, input);
  } catch (error) {
    if (error instanceof HubError && error.transient && error.code !== 'unreachable') {
      note(`the message may have arrived; see muster show ${shortId(id)} before you send it again`);
    }
    throw error;
  }
}

/** `task` is as it was before the message. */
function receipt(task: Task, message: TaskMessage): string {
  const id = shortId(task.id);
  const what = message.kind === 'answer' ? `answered question ${message.question_id} of ${id}` : `steered ${id}`;
  if (message.delivery !== 'pending') return `${what} before; ${deliveryText(message)}`;
  if (isAsking(task) && task.question_id === message.question_id) return `${what}: ${abridged(task.question)}`;
  return `${what}; ${task.status === 'running' ? 'its run is stopped and resumed with this' : 'its next run gets this'}`;
}

async function tell(client: Client, given: string, input: MessageInput, options: Options): Promise<void> {
  const task = await client.task(await resolveTask(client, given));
  if (task.question === undefined) throw new UserError('this hub is too old for questions and messages; upgrade it');
  // A name, and "last", mean a thread's newest step, which is seldom what an answer is for.
  const ahead = !task.id.includes(given.toLowerCase()) && (await questionAhead(client, task));
  if (ahead) {
    const [id, asker] = [shortId(task.id), shortId(ahead.id)];
    throw new UserError(
      `"${given}" is ${id}, which waits for ${asker}, and that has a question. Give ${asker} to answer it, or ${id} to steer the later task`,
    );
  }
  // Named, an answer cannot become a steer if someone else is quicker, and is safe to send again.
  const message = await send(client, task, { ...input, question_id: input.question_id ?? task.question_id ?? null });
  present(options, message, () => oneLine(receipt(task, message)));
  // The message is stored, so a failure to get this advice is no error.
  const now = await client.task(task.id).catch(() => undefined);
  if (now && isStuck(now)) new WaitingNotes().tell(now);
}

/** Standard input cannot be read twice, and no shell's history has it. */
function keep(text: string): void {
  if (text.trim() === '') return;
  try {
    const path = join(mkdtempSync(join(tmpdir(), 'muster-')), 'message.txt');
    writeFileSync(path, text);
    note(`your text is kept in ${path}`);
  } catch (error) {
    note(`your text could not be kept in a file (${messageOf(error)}), so here it is: ${text}`);
  }
}

export function define(command: Command): void {
  command
    .argument('<id>', TASK_ID_HELP)
    .argument('[text...]', 'the answer or the message, in quotes; - is standard input')
    .option('-f, --file <path>', 'the same from a file; - is standard input')
    .option('--question <n>', 'answer this question and no other; a repeat then changes nothing', positiveInteger);
  addHubFlags(command, 'print the stored message as JSON');
  command.addHelpText(
    'after',
    '\nIf the task waits for an answer, this is the answer. Otherwise it steers the agent: a run is stopped after its\npresent tool call, and resumed with the text. muster show says whether a message has been delivered.',
  );
  addExamples(
    command,
    'muster tell 5e1f09c2 --question 1 "Keep the old route"',
    'muster tell last "Leave the lock file alone"',
    'muster tell dates - < notes.md',
    'muster tell dates -- "--force is fine here"',
  );
  command.action(async (id: string, [word = '', ...more]: string[], options: Options) => {
    const hasWord = command.args.length > 1;
    if (more.length > 0) command.error('put the text in quotes');
    if (hasWord === (options.file !== undefined)) command.error('give either a text after the id, or --file');
    const source = word === STDIN ? STDIN : options.file;
    const text = source === undefined ? word : await readSource(source);
    try {
      const input = inputOf(text, options.question);
      await withHub(options, (client) => tell(client, id, input, options));
    } catch (error) {
      if (source === STDIN) keep(text);
      throw error;
    }
  });
}
