// Gives an attempt its checks, and runs them before the runner if the task asks for that.
import type { AttemptContext } from '../../../shared/src/messages.js';
import { commandText } from '../../../shared/src/shell.js';
import type { Command } from '../../../shared/src/task-spec.js';
import type { Attempt } from '../attempt/attempt.js';
import type { Executor } from '../execution/executor.js';
import { type Place, runCheck } from './commands.js';
import type { Conversation } from './conversation.js';
import type { Delivery } from './delivery.js';
import { type Check, Verifier } from './verifier.js';

interface Around {
  attempt: Attempt;
  executor: Executor;
  conversation: Conversation;
  delivery: Delivery | undefined;
}

export function commandCheck(
  attempt: Attempt,
  executor: Executor,
  command: Command,
  placeFor: (iteration: number) => Place,
): Check {
  return {
    command: attempt.logbook.masker.mask(commandText(command)),
    run: (iteration) => runCheck(attempt, executor, command, placeFor(iteration)),
  };
}

/** Nothing for a task with no checks. */
export function verifierFor(
  { attempt, executor, conversation, delivery }: Around,
  commands: readonly Command[],
): Verifier | undefined {
  const guards = delivery?.workspace?.guards.checks ?? [];
  if (guards.length + commands.length === 0) return undefined;
  const placeFor = (iteration: number): Place => ({
    folder: conversation.folder,
    task: conversation.taskFor(iteration),
  });
  return new Verifier(attempt, {
    guards,
    commands: commands.map((command) => commandCheck(attempt, executor, command, placeFor)),
    aroundCommands: (step) => delivery?.aroundTools('check', step) ?? step(),
  });
}

/** Once an earlier attempt has begun the work, the checks no longer show how things were before, so its baseline stands. */
export async function verifyFirst(
  { attempt, delivery }: Around,
  verifier: Verifier | undefined,
  context: AttemptContext | undefined,
): Promise<void> {
  const { logbook, assignment } = attempt;
  if (!verifier?.hasCommands) {
    logbook.warn('no_checks', '"verify_first" did nothing, since neither the task nor its runner has "verify".');
    return;
  }
  const isBegun =
    context?.previous?.kind === 'interrupted' && ((await delivery?.workspace?.guards.hasChanged()) ?? true);
  if (isBegun) {
    logbook.say('An earlier attempt has begun the work, so the checks do not run first again.');
    verifier.baseline = context?.sources?.[0]?.checkpoint?.baseline;
  } else await logbook.phase('baseline', () => verifier.runBaseline(assignment.task.verify_first === 'must_pass'));
  if (verifier.baseline) delivery?.keepBaseline(verifier.baseline);
}
