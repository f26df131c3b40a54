// How questions and messages are put to an agent.
import type { TaskMessage } from '../../../shared/src/dialogue.js';
import { ASK_TOOL } from '../runners/runner.js';

const OWN_JUDGEMENT = 'Use your own judgement, and say in your final answer what you decided and why.';

function describe({ id, kind, text }: TaskMessage, all: readonly TaskMessage[]): string {
  if (kind === 'steer') return `A message from the person who oversees this task:\n${text}`;
  if (kind === 'answer') return `The answer to your question:\n${text}`;
  if (kind === 'no_answer') return `${text} ${OWN_JUDGEMENT}`;
  const isOpen = !all.some(({ question_id }) => question_id === id);
  const advice = isOpen ? '\n\nThat has had no answer of its own. Ask again if you still need one.' : '';
  return `You asked:\n${text}${advice}`;
}

/** For a runner that starts afresh. */
export function wholeDialogue(
  all: readonly TaskMessage[],
  opening = 'Since this task was given, this was said:',
): string | undefined {
  return all.length === 0 ? undefined : [opening, ...all.map((message) => describe(message, all))].join('\n\n');
}

/** For a session that holds all the others. */
export function newsNote(unheard: readonly TaskMessage[]): string | undefined {
  if (unheard.length === 0) return undefined;
  const ending =
    'Go on with the task in the light of this. Any command of yours that was still running has been stopped.';
  return [...unheard.map((message) => describe(message, unheard)), ending].join('\n\n');
}

/** `resultFile` is for an agent that can be given no tool. */
export function askingNote(resultFile?: string): string {
  const how = resultFile
    ? `write {"question": "…"} as JSON to the file ${resultFile} with a shell command, and end your turn`
    : `call the tool "${ASK_TOOL}"`;
  return `If you need a decision that only a person can make, and a wrong guess would waste the work, ${how}. A question in your final answer reaches nobody.`;
}

export const NO_MORE_QUESTIONS = `This task may ask no more questions. ${OWN_JUDGEMENT}`;
