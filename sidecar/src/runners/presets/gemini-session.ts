import { basename, join } from 'node:path';
import type { Usage } from '../../../../shared/src/result.js';
import { addUsage, NO_USAGE } from '../../../../shared/src/usage.js';
import { LineSplitter } from '../../output/line-splitter.js';
import type { CliHome } from '../local-session.js';
import { findFiles, openFile } from './cli-home.js';
import { keepStoppedTurn } from './gemini-rollback.js';
import { count, usageOf } from './metering.js';
import type { SessionFormat, SessionMeter } from './preset.js';
import { entryWith } from './session-file.js';

interface Entry {
  id?: unknown;
  tokens?: Record<string, unknown>;
}

const MAX_FILES = 100;
const MAX_MESSAGES = 100_000;
const MAX_ID_LENGTH = 128;
const READ_BYTES = 256 * 1024 * 1024;
const READ_WITHIN_MS = 3_000;
/** A session's file is named after this much of its id. */
const SHORT_ID_LENGTH = 8;
const MARKS = ['"tokens":{'];
const BEGAN_AT = /session-(\d{4}-\d\d-\d\dT\d\d-\d\d)-/;

/** Gemini prints usage only in its result, but writes each answer's tokens to the session's file, or a subagent's. */
class GeminiMeter implements SessionMeter {
  /** By id, since a message is written again whenever it changes. Null for one of an earlier run. */
  private readonly messages = new Map<string, Usage | null>();

  get used(): Usage | undefined {
    const own = [...this.messages.values()].filter((usage) => usage !== null);
    return own.length === 0 ? undefined : own.reduce(addUsage, NO_USAGE);
  }

  skip(line: Buffer): void {
    const message = this.messageIn(line);
    if (message) this.messages.set(message.id, null);
  }

  read(line: Buffer | string): void {
    const message = this.messageIn(line);
    if (message && this.messages.get(message.id) !== null) this.messages.set(message.id, message.usage);
  }

  private messageIn(line: Buffer | string): { id: string; usage: Usage } | undefined {
    if (this.messages.size >= MAX_MESSAGES) return undefined;
    const { id, tokens } = entryWith<Entry>(line, MARKS) ?? {};
    if (!tokens || typeof id !== 'string' || id.length > MAX_ID_LENGTH) return undefined;
    return { id, usage: usageOf(tokens.input, tokens.cached, count(tokens.output) + count(tokens.thoughts)) };
  }
}

/** The name that Gemini gives a folder's project, if its home has no other project of that name. */
function projectOf(folder: string): string {
  return (
    basename(folder)
      .toLowerCase()
      .match(/[a-z0-9]+/g)
      ?.join('-') ?? 'project'
  );
}

export const geminiSessions: SessionFormat = {
  home(env) {
    const home = env.GEMINI_CLI_HOME || env.HOME;
    return home && join(home, '.gemini');
  },
  pattern: (id) => `tmp/*/chats/session-*-${id.slice(0, SHORT_ID_LENGTH)}.jsonl`,
  nameFor(id: string, earlierName: string, folder: string): string {
    const time = BEGAN_AT.exec(earlierName)?.[1] ?? '2000-01-01T00-00';
    return `tmp/${projectOf(folder)}/chats/session-${time}-${id.slice(0, SHORT_ID_LENGTH)}.jsonl`;
  },
  meter: () => new GeminiMeter(),
  beforeResume: keepStoppedTurn,
  printsUsageLate: true,
  isByFolder: true,
  savedTotals,
};

async function savedTotals(id: string, home: CliHome): Promise<Usage | undefined> {
  const meter = new GeminiMeter();
  try {
    const signal = AbortSignal.timeout(READ_WITHIN_MS);
    const patterns = [geminiSessions.pattern(id), `tmp/*/chats/${id}/*.jsonl`];
    const files = await Promise.all(patterns.map((pattern) => findFiles(home, pattern, signal)));
    for (const file of files.flat().slice(0, MAX_FILES)) {
      const lines = new LineSplitter((line) => meter.read(line));
      for await (const piece of (await openFile(file)).createReadStream({ encoding: 'utf8', end: READ_BYTES })) {
        signal.throwIfAborted();
        lines.push(piece);
      }
    }
  } catch {
    // The files are Gemini's own affair, and may change.
    return undefined;
  }
  return meter.used;
}
