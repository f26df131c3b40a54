import { createReadStream } from 'node:fs';
import { join } from 'node:path';
import { glob } from 'tinyglobby';
import type { Usage } from '../../../../shared/src/result.js';
import { addUsage, NO_USAGE } from '../../../../shared/src/usage.js';
import { LineSplitter } from '../../output/line-splitter.js';
import { parseBounded } from '../bounded-json.js';
import { count, usageOf } from './metering.js';

const MAX_FILES = 100;
const MAX_MESSAGES = 100_000;
const READ_BYTES = 256 * 1024 * 1024;
const READ_WITHIN_MS = 3_000;
/** A session's file is named after this much of its id. */
const SHORT_ID_LENGTH = 8;

/** The files in which Gemini keeps a session. */
export async function findChats(
  session: string,
  env: Record<string, string>,
  { subagents }: { subagents: boolean },
): Promise<string[]> {
  const home = env.GEMINI_CLI_HOME || env.HOME;
  if (!home) return [];
  const patterns = [`*/chats/session-*-${session.slice(0, SHORT_ID_LENGTH)}.jsonl`];
  if (subagents) patterns.push(`*/chats/${session}/*.jsonl`);
  const signal = AbortSignal.timeout(READ_WITHIN_MS);
  return glob(patterns, { cwd: join(home, '.gemini', 'tmp'), absolute: true, signal });
}

/** Gemini prints usage only in its result, but writes each answer's tokens to the session's file, or a subagent's. */
export async function savedTotals(session: string, env: Record<string, string>): Promise<Usage | undefined> {
  // By id, since a message is written again whenever it changes.
  const messages = new Map<string, Usage>();
  const readLine = (line: string): void => {
    if (!line.includes('"tokens":{') || messages.size >= MAX_MESSAGES) return;
    try {
      const { id, tokens } = parseBounded(line) as { id: string; tokens?: Record<string, unknown> };
      if (tokens) messages.set(id, usageOf(tokens.input, tokens.cached, count(tokens.output) + count(tokens.thoughts)));
    } catch {
      // A kill can tear a line, which the next run then continues.
    }
  };
  try {
    const signal = AbortSignal.timeout(READ_WITHIN_MS);
    const files = await findChats(session, env, { subagents: true });
    for (const file of files.slice(0, MAX_FILES)) {
      const lines = new LineSplitter(readLine);
      for await (const piece of createReadStream(file, { encoding: 'utf8', end: READ_BYTES, signal }))
        lines.push(piece);
    }
  } catch {
    // The files are Gemini's own affair, and may change.
    return undefined;
  }
  return messages.size === 0 ? undefined : [...messages.values()].reduce(addUsage, NO_USAGE);
}
