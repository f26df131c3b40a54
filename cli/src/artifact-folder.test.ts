import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { expect, it } from 'vitest';
import { tempDir, tempFile } from '../../test/support/folders.js';
import { saveArtifact } from './artifact-folder.js';

const sha256 = createHash('sha256').update('data').digest('hex');
const save = (folder, name, content = 'data') =>
  saveArtifact(folder, { name, sha256 }, Readable.from([Buffer.from(content)]), true);

it('refuses a name that leads out of the folder', async () => {
  const around = tempDir();
  for (const name of ['../x', 'a/../../x', join(around, 'x')]) {
    await expect(save(join(around, 'target'), name)).rejects.toThrow(/could lead outside/);
  }
  expect(readdirSync(around)).toEqual([]);
});

it('follows no link that is in the folder', async () => {
  const [folder, outside] = [tempDir(), tempDir()];
  const kept = tempFile('kept', 'mine', outside);
  symlinkSync(outside, join(folder, 'out'));
  symlinkSync(kept, join(folder, 'file'));
  await expect(save(folder, 'out/x')).rejects.toThrow(/is a link/);
  await save(folder, 'file');
  expect(readFileSync(join(folder, 'file'), 'utf8')).toBe('data');
  expect([readdirSync(outside), readFileSync(kept, 'utf8')]).toEqual([['kept'], 'mine']);
});

it('leaves nothing of a damaged download', async () => {
  const folder = tempDir();
  await expect(save(folder, 'x', 'dat')).rejects.toThrow(/damaged/);
  expect(readdirSync(folder)).toEqual([]);
});
