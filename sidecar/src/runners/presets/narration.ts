import type { Masker } from '../../output/masker.js';
import type { RunRequest } from '../runner.js';

export type Entry = Parameters<NonNullable<RunRequest['onEntry']>>[0];

const CALL_LENGTH = 400;
const OUTPUT_LINES = 20;
const OUTPUT_LINE_LENGTH = 300;
/** A message that grows past this is handed on in parts. */
const MESSAGE_LENGTH = 4 * 1024 * 1024;

export function clip(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text;
}

const inputText = (input: unknown): string => (typeof input === 'string' ? input : (JSON.stringify(input) ?? ''));

function describeInput(input: unknown): string {
  const { command, file_path, pattern, url, query, description } = Object(input) as Record<string, unknown>;
  const main = [command, file_path, pattern, url, query, description].find((value) => typeof value === 'string');
  return main ?? inputText(input);
}

/** Tells a run twice: shortened in the log, for a person who watches, and whole as the entries of its transcript. */
export class Narration {
  /** Set once Muster stops the CLI, which then complains of its own broken connections. */
  dropsNotes = false;
  /** The message that is being said in pieces. */
  private begun = '';

  constructor(
    private readonly log: (text: string) => void,
    readonly masker: Masker,
    /** A reader that has more to add to the entries may put itself in between. */
    public onEntry: (entry: Entry) => void = () => {},
  ) {}

  words(piece: string): void {
    if (piece === '') return;
    this.log(piece);
    this.begun += piece;
    if (this.begun.length > MESSAGE_LENGTH) this.endMessage();
  }

  endMessage(): void {
    const text = this.begun;
    if (text === '') return;
    this.begun = '';
    if (!text.endsWith('\n')) this.log('\n');
    this.onEntry({ kind: 'message', text });
  }

  /** What is kept, but would crowd the log. */
  aside(kind: 'thinking' | 'message' | 'note', text: string): void {
    if (text.trim() !== '') this.enter({ kind, text });
  }

  note(text: string): void {
    if (this.dropsNotes) return;
    this.aside('note', text);
    this.line(`! ${this.shortened(text)}`);
  }

  toolCall(id: string, tool: string, input: unknown): void {
    this.enter({ kind: 'tool_call', text: inputText(input), tool, call_id: id });
    this.line(`> ${tool}: ${this.shortened(describeInput(input))}`);
  }

  /** `whole` is the output that the CLI kept, where it printed only a part. */
  toolResult(id: string, output: string, failed: boolean, whole: string = output): void {
    this.enter({ kind: 'tool_result', text: whole, call_id: id, ...(failed && { failed: true }) });
    // Masked before it is cut, since half of a secret would no longer be recognised.
    const lines = output.trim() === '' ? [] : this.masker.mask(output).trimEnd().split('\n');
    if (lines.length > OUTPUT_LINES) {
      const hidden = lines.length - OUTPUT_LINES;
      lines.splice(OUTPUT_LINES / 2, hidden, `… ${hidden} more lines`);
    }
    if (failed) lines.push('(failed)');
    for (const line of lines) this.line(`  ${clip(line, OUTPUT_LINE_LENGTH)}`);
  }

  private shortened(text: string): string {
    return clip(this.masker.mask(text), CALL_LENGTH);
  }

  private enter(entry: Entry): void {
    this.endMessage();
    // An event in a shape that this version does not know may hold anything where text should be.
    if (typeof entry.text === 'string') this.onEntry(entry);
  }

  private line(text: string): void {
    this.endMessage();
    this.log(`${text}\n`);
  }
}
