import { readFileSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { systemClock as clock } from '../../../shared/src/clock.js';
import { createLogger } from '../../../shared/src/node/logger.js';
import { createRepository } from '../../../test/e2e/fixtures/repository.js';
import { cleanEnv, onCleanup, tempDir, tempFile } from '../../../test/support/index.js';
import { AttemptFolder } from '../execution/attempt-folder.js';
import { Secrets } from '../output/secrets.js';
import { Supervisor } from '../process/supervisor.js';
import { Artifacts } from './artifacts.js';
import { applyPatch, checkOut } from './checkout.js';
import { pushBranch } from './push.js';
import { Snapshot } from './snapshot.js';

const masker = new Secrets([{ TOKEN: 'hunter22' }]).masker();
const { signal } = new AbortController();

/** Real git on a real repository, with no hub and no sidecar. */
function bench() {
  const dataDir = tempDir();
  const processes = new Supervisor(dataDir, 100, createLogger('test', 'silent', false));
  onCleanup(() => processes.close());
  const access = { processes, env: cleanEnv(), masker, sidecar: 'bench', signal };
  const host = { dataDir, clock, startFolder: dataDir };
  const origin = createRepository({ 'a.txt': 'one\n' });
  async function attempt(generation, earlierBase?) {
    const folder = AttemptFolder.of(dataDir, { task_id: 't', generation });
    const request = { workspace: { repo: origin.path }, folder: folder.checkout, branch: 'muster/t', earlierBase };
    const checkout = await checkOut(access, host, { say() {} }, request);
    return { folder, checkout, snapshot: () => Snapshot.take(access, host, folder, checkout) };
  }
  return { access, origin, attempt };
}

it("carries one checkout's changes into the next, on their own base, though the first has lost its .git", async () => {
  const { access, origin, attempt } = bench();
  const first = await attempt(1);
  tempFile('a.txt', 'two\n', first.checkout.folder);
  rmSync(join(first.checkout.folder, '.git'), { recursive: true });
  const patch = first.folder.file('changes.patch');
  await (await first.snapshot()).writePatch(patch);
  origin.commit({ 'a.txt': 'moved on\n' });

  expect(await applyPatch(access, (await attempt(2)).checkout, patch)).toContain('does not apply');
  const { checkout } = await attempt(3, first.checkout.baseCommit);
  expect(await applyPatch(access, checkout, patch)).toBeUndefined();
  expect(readFileSync(join(checkout.folder, 'a.txt'), 'utf8')).toBe('two\n');
});

it("never pushes over a later attempt's branch", async () => {
  const { origin, attempt } = bench();
  const push = async (generation) => {
    const { checkout, snapshot } = await attempt(generation);
    tempFile('a.txt', `attempt ${generation}`, checkout.folder);
    await pushBranch({ task_id: 't', generation, title: 'Edit' }, await snapshot());
  };
  await push(3);
  await expect(push(2)).rejects.toThrow('attempt 3, which is newer');
  expect(origin.git('show', 'muster/t:a.txt')).toBe('attempt 3');
});

it('warns of an artifact that holds a secret, and of one that cannot be sent', async () => {
  const [sent, warned] = [[], []];
  const logbook = { masker, warn: (code) => warned.push(code) };
  const artifacts = new Artifacts(async (name) => void sent.push(name), logbook, signal);
  const broken = join(tempDir(), 'broken');
  symlinkSync('nowhere', broken);
  await artifacts.save('key', { file: tempFile('key', 'is hunter22') });
  await artifacts.save('broken', { file: broken });
  expect([sent, warned]).toEqual([['key'], ['secret_in_artifact', 'artifact_skipped']]);
});
