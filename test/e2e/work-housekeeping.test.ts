/** @module-tag slow */
import { spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { startHub, startSidecar, tempDir, tempFile, until } from '../support/index.js';
import { warningCodes } from './fixtures/agent-tasks.js';
import { createRepository } from './fixtures/repository.js';

const AS_ROOT = process.getuid?.() === 0;
/** Root then meets a folder's permissions as any user does. */
const WITHOUT_PRIVILEGE = AS_ROOT ? ['setpriv', '--bounding-set=-dac_override,-dac_read_search'] : [];
const OWN_MOUNTS = ['unshare', '--map-root-user', '--mount'];
const canMount =
  spawnSync(OWN_MOUNTS[0], [...OWN_MOUNTS.slice(1), 'mount', '-t', 'tmpfs', 'test', '/mnt']).status === 0;

it('removes read-only folders and what a crash left, and says what it could not read', async () => {
  const hub = await startHub();
  const data_dir = tempDir();
  mkdirSync(join(data_dir, 'attempts', 'half-cloned.1', 'half-cloned.1', '.git'), { recursive: true });
  tempFile('attempts/stray-file', '', data_dir);
  tempFile('attempts/damaged.1/attempt.json', '{"format":1}', data_dir);
  await startSidecar(hub, { data_dir }, { wrapper: WITHOUT_PRIVILEGE });
  const workspace = { repo: createRepository({ '.gitignore': 'pkg\n' }).path };
  const task = await hub.run({
    command: 'mkdir -p pkg/mod; touch pkg/mod/file; chmod -R a-w pkg; ! rm pkg/mod/file',
    workspace,
  });

  expect([task.status, readdirSync(join(data_dir, 'attempts'))]).toEqual(['completed', ['damaged.1']]);
  const closed = await hub.run({
    command: 'mkdir closed; touch closed/file unreadable open; chmod 0 closed unreadable',
    workspace,
  });
  expect(warningCodes(closed)).toEqual(['patch_incomplete', 'checkout_kept']);
  expect(closed.result.warnings[0].message).toBe('Git could not read closed/, unreadable.');
  expect(readdirSync(join(data_dir, 'checkouts', `${closed.id}.1`))).toContain('unreadable');
});

it.skipIf(!canMount)(
  'copies no large output onto a small disk, and takes no work while that is nearly full',
  async () => {
    const hub = await startHub();
    const disk = tempDir();
    const wrapper = [...OWN_MOUNTS, 'sh', '-c', `mount -t tmpfs -o size=200m test ${disk} && exec "$@"`, 'sh'];
    const sidecar = await startSidecar(hub, { data_dir: join(disk, 'data') }, { wrapper });
    const workspace = { repo: createRepository({ a: '' }).path };
    const large = await hub.run({ command: 'head -c 120000000 /dev/zero > output; echo fix > a', workspace });
    expect([large.status, warningCodes(large)]).toEqual(['completed', ['files_left_out', 'checkout_kept']]);

    await hub.run({ command: `head -c 80000000 /dev/zero > ${disk}/filler` });
    const { id } = await hub.client.submit({ command: 'echo fix > a', workspace, max_retries: 0 });
    await until(async () => (await hub.client.task(id)).waiting?.message.includes('is nearly full'));
    rmSync(`/proc/${sidecar.pid}/root${disk}/filler`);
    expect((await hub.untilStatus(id, 'completed')).retry_count).toBe(0);
  },
);
