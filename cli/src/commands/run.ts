import type { Command } from 'commander';
import { type Client, HubError, type Task, type TaskInput } from '../../../shared/client/index.js';
import { landedText } from '../../../shared/client/landing-text.js';
import { changesText, failureOf } from '../../../shared/client/result-text.js';
import { EXIT } from '../exit-status.js';
import { addExamples } from '../help.js';
import { addHubFlags, type HubOptions, withHub } from '../hub-access/connect.js';
import { note, printJson, relay } from '../output/terminal.js';
import { addSurroundingFlags, type SurroundingOptions, Surroundings } from '../project/surroundings.js';
import { onStopSignals } from '../signals.js';
import { addTaskFlags, fieldsFromFlags, requireWholeTask } from '../task-input/from-flags.js';
import { withLinksResolved } from '../task-input/links.js';
import { taskDetail } from '../views/task-table.js';
import { cost, shortId } from '../views/values.js';
import { printLog } from '../watching/log-printer.js';
import { outageNotes } from '../watching/outage-notes.js';
import { isStuck, WaitingNotes } from '../watching/waiting-notes.js';

function exitStatusOf({ status, failure, result }: Task): number {
  if (status === 'completed') return 0;
  if (status === 'cancelled') return EXIT.failed;
  if (failure?.code === 'timeout') return EXIT.timedOut;
  const code = result?.exit_code ?? 0;
  return code > 0 && code < 256 ? code : EXIT.failed;
}

function sayHowItEnded(task: Task): void {
  const { status, result, spec, usage } = task;
  const id = shortId(task.id);
  for (const { code, message } of result?.warnings ?? []) note(`warning (${code}): ${message}`);
  // A command that failed has spoken for itself, and its failure would only quote it.
  const detail =
    failureOf(task)?.code === 'exit_code' && result?.exit_code ? `exit code ${result.exit_code}` : taskDetail(task);
  const parts = [
    status !== 'completed' && detail?.replace(/\.$/, ''),
    cost(usage) && `cost ${cost(usage)}`,
    result?.changes && changesText(result.changes),
    result?.branch && `pushed to ${result.branch}`,
    result?.pull_request && `pull request ${result.pull_request}`,
    task.landed && `landed ${landedText(task.landed)}`,
    spec.workspace &&
      result?.base_commit &&
      result.changes?.files !== 0 &&
      `see its changes with muster diff ${id}, and take them with muster apply ${id}`,
  ].filter(Boolean);
  if (status !== 'completed' || parts.length > 0) note([`task ${id} ended as ${status}`, ...parts].join('; '));
}

async function follow(client: Client, submitted: Task, output: NodeJS.WriteStream, signal: AbortSignal): Promise<Task> {
  const { id, assignment_generation, spec } = submitted;
  const notes = new WaitingNotes();
  if (isStuck(submitted)) notes.tell(submitted);
  // A repeated idempotency key may give a task with earlier attempts behind it.
  const fromStart = spec.idempotency_key === undefined || assignment_generation <= 1;
  const onProgress = (latest: Task): void => {
    notes.tell(latest);
    notes.tellOfQuestionsAround(client, latest);
  };
  const [task, hadOutput] = await Promise.all([
    client.wait(id, { ...outageNotes(), signal, onProgress }),
    printLog(client.logs(id, { follow: true, fromStart, signal }), output),
  ]);
  // A function's answer is in no log.
  const answer = hadOutput ? undefined : task.result?.output;
  if (answer) await relay(output, answer.endsWith('\n') ? answer : `${answer}\n`);
  return task;
}

async function cancel(client: Client, id: string): Promise<Task> {
  try {
    return await client.cancel(id);
  } catch (error) {
    if (error instanceof HubError && error.code === 'conflict') return client.task(id);
    note(`task ${id} may still be running`);
    throw error;
  }
}

async function run(client: Client, input: TaskInput, { json }: HubOptions): Promise<void> {
  const interrupt = new AbortController();
  onStopSignals(() => interrupt.abort());
  const submitted = await client.submit(input);
  const sayItGoesOn = (): void =>
    note(`task ${submitted.id} was not cancelled; see muster show ${shortId(submitted.id)}`);
  process.stdout.prependOnceListener('error', sayItGoesOn);
  let task: Task;
  try {
    task = await follow(client, submitted, json ? process.stderr : process.stdout, interrupt.signal);
    process.exitCode = exitStatusOf(task);
  } catch (error) {
    if (!interrupt.signal.aborted) {
      sayItGoesOn();
      throw error;
    }
    task = await cancel(client, submitted.id);
    process.exitCode = EXIT.interrupted;
  }
  process.stdout.off('error', sayItGoesOn);
  sayHowItEnded(task);
  if (json) printJson(task);
}

export function define(command: Command): void {
  command.usage('[options] -- <command...> | [options] <prompt>').argument('[words...]');
  addTaskFlags(command);
  addSurroundingFlags(command);
  addHubFlags(command, 'print the ended task as JSON, and its log on standard error');
  command.addHelpText(
    'after',
    '\nCtrl-C cancels the task. A non-zero exit is retried only with --max-retries or --retry-exit-codes.',
  );
  addExamples(
    command,
    'muster run -- echo hello',
    'muster run --local-changes "Finish the parser"    # after muster init',
    'muster run --runner claude --repo . --verify "npm test" "Fix the failing date test"',
  );
  command.action(async (words: string[], options: HubOptions & SurroundingOptions) => {
    const fields = await fieldsFromFlags(command, words);
    const surroundings = await Surroundings.find(options, fields);
    const task = surroundings.completeAlone(fields);
    requireWholeTask(task);
    if (task.max_retries === undefined) task.retry_exit_codes ??= [];
    await withHub(options, async (client) => {
      const linked = await withLinksResolved(client, task);
      await surroundings.prepare(client, [linked]);
      await run(client, linked, options);
    });
  });
}
