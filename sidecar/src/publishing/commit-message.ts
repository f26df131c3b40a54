import type { Story } from '../../../shared/src/landing.js';
import type { Masker } from '../output/masker.js';
import { inert, shortened, visible, wrapped } from './inert-text.js';

export type Step = Story['steps'][number];

const LINE_LENGTH = 72;
const ASK_LENGTH = 1_000;
const ANSWER_LENGTH = 2_000;
const MOST_LATER_STEPS = 5;
/** Git takes no indented line for a trailer, a comment or the start of a patch. */
const INDENT = '    ';

const oneLine = (text: string): string => text.replace(/\s+/g, ' ').trim();

/** A name such as `dates` is a handle, and says less than the ask does. */
function titleOf({ name, ask, is_command }: Step, masker: Masker): string {
  const named = oneLine(visible(name ?? '', masker));
  if (/ |^\p{Lu}\p{Ll}+$/u.test(named)) return named;
  const lines = visible(ask, masker).split('\n');
  const first = oneLine(lines.find((line) => /[\p{L}\p{N}]/u.test(line)) ?? '');
  if (first === '') return named;
  return is_command ? `Run ${first}` : first;
}

/** One inert line, from the thread's first step. */
export function workSubject({ thread_id, steps: [first] }: Story, masker: Masker): string {
  const title = (first ? titleOf(first, masker) : '').replace(/^(?:#+ )+|(?<!\.)\.$/g, '');
  // Git drops a line that starts with `#` when someone rewords the commit.
  return shortened(inert(title).replace(/^#/, '＃'), LINE_LENGTH) || `Add the work of task ${thread_id}`;
}

/** The first step and the last few, since a thread has no end to its length. */
export function toldSteps({ steps }: Story): { told: Step[]; untold: number } {
  const later = steps.slice(1).filter(({ ask, answer }) => ask !== '' || answer !== '');
  const told = [...steps.slice(0, 1), ...later.slice(-MOST_LATER_STEPS)];
  return { told, untold: steps.length - told.length };
}

function quoted(label: string, text: string, length: number, masker: Masker): string[] {
  const shown = shortened(inert(visible(text, masker)).trim(), length);
  if (shown === '') return [];
  const lines = wrapped(shown, LINE_LENGTH - INDENT.length);
  return [`${label}:\n${lines.map((line) => line && INDENT + line).join('\n')}`];
}

/** The message of a commit that holds a thread's work. Only `trailers` can mean anything to git or a forge. */
export function workMessage(story: Story, masker: Masker, trailers: Record<string, string>): string {
  const { told, untold } = toldSteps(story);
  const [first = [], ...later] = told.map(({ ask, answer, is_command }, index) => {
    const label = is_command ? 'Command' : 'Request';
    return [
      ...quoted(index === 0 ? label : 'Follow-up', ask, ASK_LENGTH, masker),
      ...quoted('Answer', answer, ANSWER_LENGTH, masker),
    ];
  });
  const gap = untold > 0 ? [`(${untold} more ${untold === 1 ? 'step is' : 'steps are'} not shown.)`] : [];
  const ending = Object.entries(trailers).map(([name, value]) => `${name}: ${oneLine(value)}`);
  return [workSubject(story, masker), ...first, ...gap, ...later.flat(), ending.join('\n')].join('\n\n').trimEnd();
}
