// As it loads a file of settings that names no schema, opencode adds a line to it. That is no part of the task's work.
import { closeSync, constants, openSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Fence, type Pinned, readAtOnce, whilePinned } from '../../sandbox/fence.js';

const NAMES = ['opencode.json', 'opencode.jsonc', '.opencode/opencode.json', '.opencode/opencode.jsonc'];
const ADDED = '{\n  "$schema": "https://opencode.ai/config.json",';
const LARGEST_BYTES = 1024 * 1024;
const REWRITE_AT_ONCE = constants.O_WRONLY | constants.O_TRUNC | constants.O_NONBLOCK;

function contentOf(file: Pinned): Buffer | undefined {
  return file.stats.isFile() && file.stats.size <= LARGEST_BYTES ? readAtOnce(file) : undefined;
}

function rewrite({ path }: Pinned, content: Buffer): void {
  const descriptor = openSync(path, REWRITE_AT_ONCE);
  try {
    writeFileSync(descriptor, content);
  } finally {
    closeSync(descriptor);
  }
}

/** A file that cannot be read or written stays as it is, and shows in the patch. */
function withFile<T>(path: string, fence: Fence | undefined, use: (file: Pinned) => T): T | undefined {
  try {
    return whilePinned(path, fence, use);
  } catch {
    return undefined;
  }
}

/** Returns the function that puts back each of those files which has gained that line and nothing else. */
export function guardSettingsFiles(folder: string, fence: Fence | undefined): () => void {
  const before = NAMES.map((name) => join(folder, name)).map(
    (path) => [path, withFile(path, fence, contentOf)] as const,
  );
  return () => {
    for (const [path, original] of before) {
      if (!original) continue;
      const edited = original.toString().replace(/^\s*\{/, () => ADDED);
      withFile(path, fence, (file) => {
        if (contentOf(file)?.toString() === edited) rewrite(file, original);
      });
    }
  };
}
