import type { Usage } from '../../../../shared/src/result.js';
import type { Masker } from '../../output/masker.js';
import type { Fault } from './faults.js';

export type Ending = { kind: 'answered' } | { kind: 'limit'; message: string } | { kind: 'fault'; fault: Fault };

const SESSION_ID = /^\w[\w-]{0,127}$/;
const CALL_LENGTH = 400;
const OUTPUT_LINES = 20;
const OUTPUT_LINE_LENGTH = 300;
const MAX_TRACKED = 1_000;

function clip(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text;
}

function describeInput(input: unknown): string {
  if (typeof input !== 'object' || input === null) return String(input ?? '');
  const { command, file_path, pattern, url, query, description } = input as Record<string, unknown>;
  const main = [command, file_path, pattern, url, query, description].find((value) => typeof value === 'string');
  return main ?? JSON.stringify(input);
}

/** What one run of an agent CLI has said so far. It writes the part that a person would read to the log. */
export class Transcript {
  session?: string;
  answer = '';
  structured?: unknown;
  /** Of this run alone. */
  usage?: Usage;
  /** Of the whole session, which for a resumed one includes earlier runs. */
  sessionTotals?: Usage;
  ending?: Ending;
  /** The CLI is retrying after this fault, and has got nothing from the model since. */
  retry?: { fault: Fault; count: number };
  worked = false;
  readonly deniedTools = new Set<string>();
  private readonly openTools = new Set<string>();
  private midLine = false;

  constructor(
    private readonly log: (text: string) => void,
    private readonly masker: Masker,
  ) {}

  get inTool(): boolean {
    return this.openTools.size > 0;
  }

  /** The id comes back as an argument and as a file name, so an odd one is not kept. */
  began(session: string | undefined): void {
    if (typeof session === 'string' && SESSION_ID.test(session)) this.session = session;
  }

  /** The model is answering, so the run is neither retrying nor over. */
  progressed(): void {
    this.worked = true;
    this.retry = undefined;
    this.ending = undefined;
  }

  /** A piece of the agent's words. */
  spoke(text: string): void {
    this.progressed();
    if (text === '') return;
    this.midLine = !text.endsWith('\n');
    this.log(text);
  }

  /** A whole message of the agent. The last one is its answer. */
  said(text: string): void {
    this.answer = text;
    this.spoke(text);
    this.endLine();
  }

  note(text: string): void {
    this.line(`! ${clip(this.masker.mask(text), CALL_LENGTH)}`);
  }

  toolStarted(id: string, name: string, input: unknown): void {
    this.progressed();
    if (this.openTools.has(id)) return;
    if (this.openTools.size < MAX_TRACKED) this.openTools.add(id);
    this.line(`> ${name}: ${clip(this.masker.mask(describeInput(input)), CALL_LENGTH)}`);
  }

  toolEnded(id: string, output: string, failed: boolean): void {
    this.openTools.delete(id);
    // Masked before it is cut, since half of a secret would no longer be recognised.
    const lines = output.trim() === '' ? [] : this.masker.mask(output).trimEnd().split('\n');
    if (lines.length > OUTPUT_LINES) {
      const hidden = lines.length - OUTPUT_LINES;
      lines.splice(OUTPUT_LINES / 2, hidden, `… ${hidden} more lines`);
    }
    if (failed) lines.push('(failed)');
    for (const line of lines) this.line(`  ${clip(line, OUTPUT_LINE_LENGTH)}`);
  }

  denied(tool: string): void {
    if (this.deniedTools.size < MAX_TRACKED) this.deniedTools.add(tool);
  }

  retrying(fault: Fault): void {
    this.retry = { fault, count: (this.retry?.count ?? 0) + 1 };
  }

  end(ending: Ending): void {
    this.ending = ending;
    this.retry = undefined;
    this.endLine();
  }

  line(text: string): void {
    this.endLine();
    this.log(`${text}\n`);
  }

  private endLine(): void {
    if (this.midLine) this.log('\n');
    this.midLine = false;
  }
}
