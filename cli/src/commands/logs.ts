import { type Command, Option } from 'commander';
import { type Client, HubError, isEnded, type Task } from '../../../shared/client/index.js';
import { isAsking } from '../../../shared/client/questions.js';
import { positiveInteger } from '../flag-values.js';
import { addExamples, TASK_ID_HELP } from '../help.js';
import { addHubFlags, type HubOptions, withHub } from '../hub-access/connect.js';
import { resolveTask } from '../hub-access/ids.js';
import { note, relay } from '../output/terminal.js';
import { printable } from '../output/text.js';
import { entryLines } from '../views/transcript-text.js';
import { printLog } from '../watching/log-printer.js';
import { outageNotes } from '../watching/outage-notes.js';
import { WaitingNotes } from '../watching/waiting-notes.js';

interface Options extends HubOptions {
  follow?: boolean;
  full?: boolean;
  generation?: number;
  tailBytes?: number;
}

/** Resolves to false if the attempt has none. */
async function printTranscript(client: Client, task: Task, { generation, json }: Options): Promise<boolean> {
  const chosen = generation ?? task.assignment_generation;
  const entries = await client.transcript(task.id, { generation: chosen }).catch((error) => {
    if (!(error instanceof HubError) || error.code !== 'not_found') throw error;
  });
  const isRunning = !isEnded(task.status) && task.status !== 'queued' && chosen === task.assignment_generation;
  if (!entries) {
    const why = isRunning ? 'yet' : '(only the agent presets keep one)';
    if (chosen <= task.assignment_generation) note(`attempt ${chosen} has no transcript ${why}, so this is its log`);
    return false;
  }
  if (isRunning) note('the attempt is still running; this is its transcript as of its last checkpoint');
  for (const entry of entries) {
    await relay(process.stdout, `${json ? printable(JSON.stringify(entry)) : entryLines(entry).join('\n')}\n`);
  }
  return true;
}

/** A log is silent while its task waits for an answer. Returns a function that ends the watch. */
function watchForQuestions(client: Client, { id }: Task, notes: WaitingNotes): () => void {
  const watch = new AbortController();
  const onProgress = (task: Task): void => {
    if (isAsking(task)) notes.tell(task);
    notes.tellOfQuestionsAround(client, task);
  };
  // What goes wrong here goes wrong for the log too, which reports it.
  client.wait(id, { signal: watch.signal, onProgress }).catch(() => {});
  return () => watch.abort();
}

export function define(command: Command): void {
  command
    .argument('<id>', TASK_ID_HELP)
    .option('-f, --follow', 'go on until the task ends')
    .option('--generation <n>', 'this attempt, and not the latest', positiveInteger)
    .option('--tail-bytes <n>', 'start about this far before the end', positiveInteger)
    .addOption(
      new Option(
        '--full',
        "an agent's whole transcript: prompts, thinking, tool calls and all of their output",
      ).conflicts(['follow', 'tailBytes']),
    );
  addHubFlags(command, 'print a line of JSON for each piece, with its attempt and stream');
  addExamples(command, 'muster logs -f 5e1f09c2', 'muster logs --full 5e1f09c2 | less');
  command.action((given: string, options: Options) =>
    withHub(options, async (client) => {
      const { follow, generation, tailBytes } = options;
      const task = await client.task(await resolveTask(client, given));
      const notes = new WaitingNotes();
      notes.tell(task);
      if (task.assignment_generation === 0 && !follow) return note('the task has not run, so it has no log');
      if (options.full && (await printTranscript(client, task, options))) return;
      const chunks = client.logs(task.id, { ...outageNotes(), follow, generation, tail_bytes: tailBytes });
      const endWatch = follow ? watchForQuestions(client, task, notes) : undefined;
      try {
        if (!options.json) await printLog(chunks, process.stdout, process.stdout);
        else for await (const chunk of chunks) await relay(process.stdout, `${printable(JSON.stringify(chunk))}\n`);
      } finally {
        endWatch?.();
      }
    }),
  );
}
