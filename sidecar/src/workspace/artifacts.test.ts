import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { tempDir, tempFile } from '../../../test/support/index.js';
import { Secrets } from '../output/secrets.js';
import { Artifacts } from './artifacts.js';

it('warns of an artifact that holds a secret, and of one that cannot be sent', async () => {
  const [sent, warned] = [[], []];
  const logbook = { masker: new Secrets([{ TOKEN: 'hunter22' }]).masker(), warn: (code) => warned.push(code) };
  const artifacts = new Artifacts(async (name) => void sent.push(name), logbook, new AbortController().signal);
  const broken = join(tempDir(), 'broken');
  symlinkSync('nowhere', broken);
  await artifacts.save('key', { file: tempFile('key', 'is hunter22') });
  await artifacts.save('broken', { file: broken });
  expect([sent, warned]).toEqual([['key'], ['secret_in_artifact', 'artifact_skipped']]);
});
