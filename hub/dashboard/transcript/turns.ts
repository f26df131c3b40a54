import type { TranscriptEntry } from '../../../shared/client/index.js';
import { literalPattern } from '../controls/literal-pattern.js';

/** An entry, and for a tool call the result that answers it. */
export interface Turn {
  /** The entry's place in the transcript. It stays as the transcript grows. */
  index: number;
  entry: TranscriptEntry;
  result?: TranscriptEntry;
}

const GIST_CHARS = 200;
/** Where the agents' tools keep what a call is about, the most telling first. */
const TELLING_FIELDS = ['command', 'cmd', 'file_path', 'path', 'pattern', 'query', 'url', 'description'];
const LONGEST_PARSED_INPUT = 100_000;

/** Calls may be answered in any order, and an id may be used again. A result with no call stands alone. */
export function turnsOf(entries: readonly TranscriptEntry[]): Turn[] {
  const turns: Turn[] = [];
  const unanswered = new Map<string | undefined, Turn>();
  for (const [index, entry] of entries.entries()) {
    const call = entry.kind === 'tool_result' ? unanswered.get(entry.call_id) : undefined;
    if (call) {
      call.result = entry;
      unanswered.delete(entry.call_id);
      continue;
    }
    const turn = { index, entry };
    turns.push(turn);
    if (entry.kind === 'tool_call') unanswered.set(entry.call_id, turn);
  }
  return turns;
}

export function turnsWith(turns: Turn[], text: string): Turn[] {
  if (!text) return turns;
  const pattern = new RegExp(literalPattern(text), 'i');
  return turns.filter(({ entry, result }) =>
    [entry.tool, entry.text, result?.text].some((each) => each && pattern.test(each)),
  );
}

function inputOf({ kind, text }: TranscriptEntry): Record<string, unknown> | undefined {
  if (kind !== 'tool_call' || !text.startsWith('{') || text.length > LONGEST_PARSED_INPUT) return undefined;
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** One line that stands for an entry while it is folded. */
export function gistOf(entry: TranscriptEntry): string {
  const input = inputOf(entry);
  const telling = TELLING_FIELDS.map((name) => input?.[name]).find((value) => typeof value === 'string');
  return (telling ?? entry.text).slice(0, GIST_CHARS).trim().replace(/\s+/g, ' ');
}

/** A tool's input with a line for each field, so that the line breaks in an edit or a script are real ones. */
export function inputText(entry: TranscriptEntry): string {
  const input = inputOf(entry);
  if (!input) return entry.text;
  const field = ([name, value]: [string, unknown]): string => {
    const text = typeof value === 'string' ? value : JSON.stringify(value);
    return `${name}:${text.includes('\n') ? '\n' : ' '}${text}`;
  };
  return Object.entries(input).map(field).join('\n');
}
