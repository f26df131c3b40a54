import { statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { tempDir } from '../../../test/support/folders.js';
import { lockFolder } from './folder-lock.js';

it.each(['data', 'deep'.repeat(40)])(
  'makes a private folder, and lets one holder have it at a time (%#)',
  async (name) => {
    const folder = join(tempDir(), name);
    const lock = await lockFolder(folder, 'hub');
    expect(statSync(folder).mode & 0o777).toBe(0o700);
    await expect(lockFolder(folder, 'hub')).rejects.toThrow(`another hub is using ${folder}`);
    await lock.release();
    await (await lockFolder(folder, 'hub')).release();
  },
);
