import { type Clock, sleep } from '../../../../shared/src/clock.js';
import type { CliHome } from '../local-session.js';
import type { HomeFile } from './cli-home.js';
import { geminiSessions } from './gemini-session.js';
import type { Entry } from './narration.js';
import { entryWith, findSessionFile, linesOfFile } from './session-file.js';

/** A line of the session's file. An answer is written again whenever its tool calls move on. */
interface Saved {
  id: string;
  type?: string;
  timestamp?: string;
  content?: unknown;
  thoughts?: { subject?: string; description?: string }[];
  toolCalls?: { id: string; result?: { functionResponse?: { response?: { output?: unknown } } }[] | null }[];
}

export interface LastAnswer {
  words: string;
  callsTools: boolean;
}

/** Gemini writes an answer down just after it has printed the last of it. */
const WRITTEN_WITHIN_MS = 250;
const MAX_ANSWERS = 200;
const MAX_WAITING_ENTRIES = 1_000;
const MARKS = ['"type":"gemini"', '"type":"user"'];

const isOf = ({ content, toolCalls }: Saved, { kind, text, call_id }: Entry): boolean =>
  kind === 'message' ? content === text.trim() : (toolCalls?.some(({ id }) => id === call_id) ?? false);

/**
 * Gemini prints no thoughts, and of most tools no output, but writes both to its session's file. This hands a run's
 * entries on in their order, with those filled in.
 */
export class GeminiAnswers {
  /** The model was sent something after its last tool calls. It is not when their results overflow the context. */
  hasHeardBack = false;
  private session?: { id: string; since: string };
  private file?: HomeFile;
  private readBytes = 0;
  /** The latest answers, oldest first. */
  private readonly answers = new Map<string, { saved: Saved; isTold: boolean }>();
  private queue = Promise.resolve();
  private waiting = 0;
  private readonly exited = new AbortController();
  /** Once the CLI has gone, one more look at its file is enough. */
  private hasReadAll = false;

  constructor(
    private readonly home: CliHome | undefined,
    private readonly clock: Clock,
    private readonly onEntry: (entry: Entry) => void,
  ) {}

  /** What a resumed session's file holds from before the ISO time `since` is of earlier runs. */
  begin(id: string, since: string): void {
    this.session = { id, since };
  }

  add(entry: Entry): void {
    const readyAt = this.clock.monotonic() + WRITTEN_WITHIN_MS;
    this.waiting++;
    this.queue = this.queue.then(async () => {
      const waitMs = readyAt - this.clock.monotonic();
      if (this.waiting-- <= MAX_WAITING_ENTRIES) {
        if (waitMs > 0) await sleep(this.clock, waitMs, this.exited.signal);
        await this.catchUp();
      }
      this.tell(entry);
    });
  }

  /** Call it when the CLI has gone. It gives the model's last answer. */
  async readToEnd(): Promise<LastAnswer | undefined> {
    this.exited.abort();
    await this.queue;
    await this.catchUp();
    const last = [...this.answers.values()].at(-1)?.saved;
    return last && { words: String(last.content), callsTools: Boolean(last.toolCalls?.length) };
  }

  /** Resolves once every entry has been handed on. */
  async close(): Promise<void> {
    await this.queue;
    this.tellThoughts();
  }

  private tell(entry: Entry): void {
    const answer = [...this.answers.values()].find(
      ({ saved, isTold }) => isOf(saved, entry) && (entry.kind !== 'message' || !isTold),
    )?.saved;
    if (answer) this.tellThoughts(answer);
    const call = entry.kind === 'tool_result' ? answer?.toolCalls?.find(({ id }) => id === entry.call_id) : undefined;
    const output = call?.result?.[0]?.functionResponse?.response?.output;
    // A shell command's output is printed whole, and saved shortened and wrapped.
    const isPrintedWhole = entry.call_id?.startsWith('run_shell_command');
    this.onEntry(typeof output === 'string' && !isPrintedWhole ? { ...entry, text: output } : entry);
  }

  private tellThoughts(upTo?: Saved): void {
    for (const answer of this.answers.values()) {
      for (const { subject, description } of answer.isTold ? [] : (answer.saved.thoughts ?? [])) {
        this.onEntry({ kind: 'thinking', text: [subject, description].filter(Boolean).join('\n\n') });
      }
      answer.isTold = true;
      if (answer.saved === upTo) return;
    }
  }

  private async catchUp(): Promise<void> {
    if (!this.session || !this.home || this.hasReadAll) return;
    this.hasReadAll = this.exited.signal.aborted;
    try {
      this.file = await findSessionFile(geminiSessions, { ...this.home, id: this.session.id }, this.file?.name);
      if (!this.file) return;
      for await (const line of linesOfFile(this.file, this.readBytes, this.file.bytes)) {
        this.readBytes += line.length;
        const saved = entryWith<Saved>(line, MARKS);
        if (saved?.timestamp && saved.timestamp >= this.session.since) this.take(saved);
      }
    } catch {
      // The file is Gemini's own affair, and may change.
    }
  }

  private take({ id, type, content, thoughts = [], toolCalls = [] }: Saved): void {
    const known = this.answers.get(id);
    if (type === 'user') this.hasHeardBack = true;
    if (type !== 'gemini') return;
    if (!known) this.hasHeardBack = toolCalls.length === 0;
    else if (toolCalls.length > (known.saved.toolCalls?.length ?? 0)) this.hasHeardBack = false;
    const saved = {
      id,
      content: typeof content === 'string' ? content.trim() : '',
      thoughts: thoughts.filter(Boolean),
      toolCalls: toolCalls.filter(Boolean),
    };
    this.answers.set(id, { saved, isTold: known?.isTold ?? false });
    if (this.answers.size <= MAX_ANSWERS) return;
    const [oldest] = this.answers.values();
    if (oldest) this.tellThoughts(oldest.saved);
    this.answers.delete(oldest?.saved.id ?? '');
  }
}
