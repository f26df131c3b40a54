// When Gemini is stopped, it appends a line to its session that takes the whole turn back: the prompt, and each tool call
// since. The edits of those calls stay, and were paid for, so the conversation must keep them too.
import { open } from 'node:fs/promises';
import { pin } from '../../sandbox/fence.js';
import type { HomeFile } from './cli-home.js';
import { entryWith, linesOfFile } from './session-file.js';

const MARKS = ['"$rewindTo"', '"id"'];

interface Span {
  fromByte: number;
  bytes: number;
}

/** One that takes back only a prompt follows a request that failed, and stands. */
async function findLastRollback(file: HomeFile): Promise<Span | undefined> {
  let rollback: Span | undefined;
  let lastMessage: unknown;
  let fromByte = 0;
  for await (const line of linesOfFile(file, 0, file.bytes)) {
    const { $rewindTo, id } = entryWith<{ $rewindTo?: unknown; id?: unknown }>(line, MARKS) ?? {};
    if ($rewindTo !== undefined && $rewindTo !== lastMessage) rollback = { fromByte, bytes: line.length };
    if (id !== undefined) [lastMessage, rollback] = [id, undefined];
    fromByte += line.length;
  }
  return rollback;
}

/** It blanks the line, since checkpoints know the file by its length. */
export async function keepStoppedTurn(file: HomeFile): Promise<void> {
  const rollback = await findLastRollback(file);
  const pinned = rollback && pin(file.path, file.fence);
  if (!pinned) return;
  try {
    if (!pinned.stats.isFile()) return;
    const handle = await open(pinned.path, 'r+');
    await handle.write(' '.repeat(rollback.bytes - 1), rollback.fromByte).finally(() => handle.close());
  } finally {
    pinned.release();
  }
}
