import { execFileSync } from 'node:child_process';
import { realpathSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { tempDir, tempFile } from '../../../../test/support/folders.js';
import { findFiles, openFile } from './cli-home.js';

describe.skipIf(process.platform !== 'linux')('a file that is replaced between the search and the read', () => {
  it.each([
    ['by a link', 'chats/one.jsonl', symlinkSync],
    ['with its folder by a link', 'chats', symlinkSync],
    ['by a pipe', 'chats/one.jsonl', (_other: string, path: string) => execFileSync('mkfifo', [path])],
  ])('%s is not opened', async (_how, name, replace) => {
    const [home, other] = [realpathSync(tempDir()), tempDir()];
    for (const folder of [home, other]) tempFile('chats/one.jsonl', '{}\n', folder);
    const [file] = await findFiles({ home, fence: { within: [home] } }, '*/*.jsonl', AbortSignal.timeout(10_000));
    await (await openFile(file)).close();
    rmSync(join(home, name), { recursive: true });
    replace(join(other, name), join(home, name));
    await expect(openFile(file)).rejects.toThrow('gone');
  });
});
