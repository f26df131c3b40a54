import { type Command, Option } from 'commander';
import { type Client, HubError, isEnded, type LandInput, type Task } from '../../../shared/client/index.js';
import { startedFromLocalChanges } from '../../../shared/client/landing-scope.js';
import { landInputSchema } from '../../../shared/src/landing.js';
import { summarizeErrors, UserError } from '../../../shared/src/problem.js';
import { taskTitle } from '../../../shared/src/task-rules.js';
import { check } from '../../../shared/src/validation.js';
import { EXIT, UsageError } from '../exit-status.js';
import { collectList } from '../flag-values.js';
import { addExamples, TASK_ID_HELP } from '../help.js';
import { addHubFlags, type HubOptions, withHub } from '../hub-access/connect.js';
import { resolveTask } from '../hub-access/ids.js';
import { requireNewHub } from '../hub-access/old-hub.js';
import { note, present } from '../output/terminal.js';
import { reasonsText } from '../views/attention-list.js';
import { shortId } from '../views/values.js';
import { type Started, sayLandingsGoOn, watchLandings } from '../watching/landings.js';
import { isStuck, WaitingNotes } from '../watching/waiting-notes.js';

interface Options extends HubOptions, Pick<LandInput, 'onto' | 'fix' | 'force' | 'note' | 'timeout' | 'requires'> {
  pr?: boolean;
  localChanges?: boolean;
  wait: boolean;
}

interface Wish {
  work: Task;
  input: LandInput;
}

function inputOf({ onto, pr, fix, force, localChanges, note, timeout, requires }: Options): LandInput {
  const fields = { onto, pull_request: pr, fix, force, local_changes: localChanges, note, timeout, requires };
  const checked = check(landInputSchema, fields);
  if (!checked.errors) return checked.value;
  throw new UsageError(summarizeErrors(checked.errors.map(({ path, message }) => ({ path: `--${path}`, message }))));
}

/** A landing stands for its work and its branch, so that `muster land last --fix` follows one that failed. */
async function wishFor(client: Client, given: string, input: LandInput): Promise<Wish> {
  const named = await client.task(await resolveTask(client, given));
  const { land } = named.spec;
  const work = land ? await client.task(land.task_id) : named;
  // A name or `last` may stand for another task than the user thinks.
  if (!work.id.includes(given))
    note(`${given} is ${shortId(work.id)}: ${taskTitle({ ...work.spec, name: undefined })}`);
  const generation = land?.generation ?? work.assignment_generation;
  return { work, input: { ...input, onto: input.onto ?? land?.onto, generation } };
}

async function start(client: Client, { work, input }: Wish): Promise<Started> {
  const id = shortId(work.id);
  const leavesOut = !input.local_changes && !work.landed && (await startedFromLocalChanges(client, work));
  const landing = await client.land(work.id, input);
  if (isEnded(landing.status)) {
    note(
      `${id} has landed before, so nothing is pushed; if it has been reverted or reset away, --force lands it again`,
    );
    return { landing, work };
  }
  if (work.attention.length > 0) note(`${id} is accepted in spite of ${reasonsText(work)}`);
  if (leavesOut) note(`${id} started from local changes, which are left out; --local-changes lands them too`);
  return { landing, work };
}

/** A fault of one task is said, and holds up no other. */
async function unlessRefused<T>(subject: string, attempt: Promise<T>): Promise<T[]> {
  try {
    return [await attempt];
  } catch (error) {
    const isRefusal = error instanceof HubError && (error.code === 'conflict' || error.code === 'not_found');
    if (!isRefusal && !(error instanceof UserError)) throw error;
    process.exitCode = EXIT.failed;
    note(`${subject} cannot land: ${error.message}`);
    return [];
  }
}

async function startAll(client: Client, given: readonly string[], input: LandInput): Promise<Started[]> {
  // All are looked up first, since each landing changes what `last` means.
  const wishes = new Map<string, Wish>();
  for (const each of given) {
    for (const wish of await unlessRefused(each, wishFor(client, each, input))) wishes.set(wish.work.id, wish);
  }
  const started: Started[] = [];
  try {
    for (const [id, wish] of wishes) started.push(...(await unlessRefused(shortId(id), start(client, wish))));
  } catch (error) {
    sayLandingsGoOn(started);
    throw error;
  }
  return started;
}

export function define(command: Command): void {
  command
    .argument('<id...>', `${TASK_ID_HELP}; a landing stands for its work`)
    .option('--onto <branch>', "the branch; by default the work's own ref, else the default branch")
    .addOption(
      new Option('--pr', 'open a pull request against that branch, and do not land').conflicts(['fix', 'force']),
    )
    .option('--fix', 'on a conflict or a failed check, give the work back to its agent')
    .option('--force', 'land in spite of a doubt, such as that there are no checks; a failed check still stops it')
    .option('--local-changes', 'also land the local changes that the work started from')
    .option('--note <text>', 'kept with the verdict')
    .option('--timeout <duration>', 'the deadline of one attempt to land')
    .option('--requires <a,b>', "tags that the sidecar must have, in place of the task's own", collectList)
    .option('--no-wait', 'print the id of each landing, and do not wait for it');
  addHubFlags(command, 'print each landing as JSON');
  command.addHelpText(
    'after',
    `
It accepts each result, merges it onto the branch's present tip, runs the checks, and pushes one commit.
It needs the role maintain or admin. The exit status is 0 only if every landing completed. Ctrl-C cancels nothing.`,
  );
  addExamples(command, 'muster land last', 'muster land dates parser --fix', 'muster land 5e1f09c2 --pr');
  command.action((given: string[], options: Options) => {
    const input = inputOf(options);
    return withHub(options, async (client) => {
      await requireNewHub(client, 'landing');
      const started = await startAll(client, given, input);
      if (options.wait) return watchLandings(client, started, options);
      const notes = new WaitingNotes();
      for (const { landing } of started) {
        present(options, landing, ({ id }) => id);
        if (isStuck(landing)) notes.tell(landing);
      }
    });
  });
}
