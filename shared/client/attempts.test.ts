import { expect, it } from 'vitest';
import { withOneCheckpoint } from './attempts.js';

/** An attempt whose checkpoint has each of these bundles in turn, and then keeps the last. */
function changing(...bundles: string[]) {
  return async () => ({ checkpoint: { work: { bundle: bundles.length > 1 ? bundles.shift() : bundles[0] } } });
}

async function download({ checkpoint }) {
  if (checkpoint.work.bundle === 'old') throw new Error('damaged');
  return checkpoint.work.bundle;
}

it('downloads again when the checkpoint was replaced meanwhile, whether or not that broke the download', async () => {
  const [attempt, bytes] = await withOneCheckpoint(changing('old', 'newer', 'newest'), 'bundle', download);
  expect([attempt.checkpoint.work.bundle, bytes]).toEqual(['newest', 'newest']);
});

it('passes on the fault of a checkpoint that stayed, and gives up on one that never does', async () => {
  await expect(withOneCheckpoint(changing('old'), 'bundle', download)).rejects.toThrow('damaged');
  await expect(withOneCheckpoint(changing(...'abcdefgh'), 'bundle', download)).rejects.toThrow(/faster than/);
});
