import { expect, it } from 'vitest';
import { pushBranch } from '../../sidecar/src/workspace/push.js';
import { createRepository } from '../e2e/fixtures/repository.js';
import { tempFile } from '../support/index.js';
import { openBench } from './bench.js';

it("replaces an earlier attempt's branch, and its own, and never a later one's", async () => {
  const { access, attempt } = openBench();
  const origin = createRepository({ 'a.txt': 'one\n' });
  const push = async (generation, text) => {
    const { ref, checkout, recorder, record } = await attempt(origin.path, { task_id: 't', generation });
    tempFile('a.txt', text, checkout.folder);
    await pushBranch(recorder.surroundings(access), ref, await record(true), access.masker);
    return origin.git('show', 'muster/t:a.txt');
  };

  expect([await push(1, 'first'), await push(1, 'after a restored backup'), await push(3, 'third')]).toEqual([
    'first',
    'after a restored backup',
    'third',
  ]);
  await expect(push(2, 'late')).rejects.toThrow('attempt 3, which is newer');
  expect(origin.git('show', 'muster/t:a.txt')).toBe('third');
});
