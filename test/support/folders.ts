import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onCleanup } from './cleanup.js';

/** A new folder that is removed at clean-up. */
export function tempDir() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'muster-test-')));
  onCleanup(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

/** Writes a file, in a new folder unless one is given, and returns its path. A script with `#!` gets its run bit. */
export function tempFile(name: string, content: string | Uint8Array, folder = tempDir()) {
  const path = join(folder, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content, { mode: typeof content === 'string' && content.startsWith('#!') ? 0o755 : 0o644 });
  return path;
}
