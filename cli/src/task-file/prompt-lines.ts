// A text file with a prompt on each line. Each line will be paid for, so one that may be part of a longer text is refused.
import { UserError } from '../../../shared/src/problem.js';
import type { TaskSource } from './source.js';

interface Line {
  text: string;
  number: number;
  /** The line above, unless that is blank. */
  above?: string;
}

const indentOf = (text: string): number => text.length - text.trimStart().length;

function doubtOn({ text, above }: Line, first: Line, hasGaps: boolean): string | undefined {
  if (/^\s*(?:#|```|[-*+•>]\s|\d+[.)]\s|[-=_]{3})/.test(text)) return 'is a heading, a comment or an item of a list';
  if (/^\s*\||^[-+|: ]+$/.test(text)) return 'is a row of a table';
  if (/[,:]\s*$/.test(text)) return 'seems to go on in the next';
  if (above === undefined) return undefined;
  const beginsInMidSentence = /^\s*\p{Ll}/u.test(text) && /^\s*\p{Lu}/u.test(first.text) && !/[.!?]\s*$/.test(above);
  if (beginsInMidSentence || indentOf(text) > indentOf(above) + 1) return 'seems to continue the one above';
  return hasGaps ? 'is in a paragraph of several lines' : undefined;
}

export function readPromptLines(text: string, source: string): TaskSource {
  const all = text.split('\n');
  const lines = all.flatMap((line, index): Line[] =>
    line.trim() ? [{ text: line, number: index + 1, above: all[index - 1]?.trim() ? all[index - 1] : undefined }] : [],
  );
  const hasGaps = lines.slice(1).some(({ above }) => above === undefined);
  for (const line of lines) {
    const doubt = doubtOn(line, lines[0] as Line, hasGaps);
    if (!doubt) continue;
    throw new UserError(
      `${source}:${line.number}: this line ${doubt}, so the file may not be one prompt on each line. ` +
        'For one task give it as --prompt-file; for several, leave only the prompts, or write them as a YAML list',
    );
  }
  return { value: lines.map((line) => line.text.trim()), lineOf: ([index]) => lines[Number(index)]?.number ?? 1 };
}
