/** @module-tag slow */
// Where Git LFS content comes from and goes to, when `.lfsconfig` has a say.
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import {
  describeSandbox,
  findTool,
  startHub,
  startSidecar,
  type TestHub,
  tempDir,
  tempFile,
} from '../support/index.js';
import { warningCodes } from './fixtures/agent-tasks.js';
import { createRepository, openRepository } from './fixtures/repository.js';
import { patchOf, warningOf } from './fixtures/work.js';

const BOM = '\ufeff';
const ADD_FILE = 'printf "new content" > new.bin';

/** A bare repository, which is also an LFS server for a `file:` address. */
function createStore(folder: string) {
  const path = join(folder, `${readdirSync(folder).length}.git`);
  createRepository({ 'a.txt': 'a\n' }).git('init', '--bare', '--initial-branch=trunk', path);
  const objects = join(path, 'lfs', 'objects');
  const count = () =>
    existsSync(objects) ? readdirSync(objects, { recursive: true }).filter((name) => name.length > 64).length : 0;
  return { path, url: `file://${path}`, count };
}

function fleet(settings: (listed: string) => object) {
  let hub: TestHub;
  let listed: string;
  beforeAll(async () => {
    hub = await startHub();
    listed = tempDir();
    await startSidecar(hub, settings(listed));
  });
  return {
    listedStore: () => createStore(listed),
    patchOf: (task) => patchOf(hub, task.id),
    run: (task) => hub.run(task),
    async push(lfsconfig: string, command = ADD_FILE) {
      const origin = createStore(listed);
      const attributes = '*.bin filter=lfs diff=lfs merge=lfs -text\n';
      createRepository({ '.gitattributes': attributes, '.lfsconfig': lfsconfig }).git('push', origin.path, 'trunk');
      return { origin, task: await hub.run({ command, workspace: { repo: origin.path, push: true }, max_retries: 0 }) };
    },
  };
}

function followsTheFile({ listedStore, push, run }) {
  it("uploads for a named branch, also when the work is merged with another task's", async () => {
    const { origin, task } = await push('');
    const branch = 'muster/shared';
    openRepository(origin.path).git('branch', branch, task.result.branch);
    const other = await run({ command: 'printf other > other.bin', workspace: { repo: origin.path, branch } });

    expect([warningCodes(other), origin.count()]).toEqual([[], 2]);
    expect(openRepository(origin.path).git('diff', '--name-only', 'trunk', branch)).toBe('new.bin\nother.bin');
  });

  it.each([
    ['lfs.url', (url) => `[lfs]\nurl = ${url}\n`],
    ['lfs.pushurl, after a byte order mark', (url) => `${BOM}[lfs]\r\npushurl = ${url}\r\n`],
    ['remote.origin.lfsurl', (url) => `[remote "origin"]\nlfsurl = ${url}\n`],
  ])('uploads to %s', async (_name, settingFor) => {
    const store = listedStore();
    const { origin, task } = await push(settingFor(store.url));

    expect([task.status, warningCodes(task), store.count(), origin.count()]).toEqual(['completed', [], 1, 0]);
  });

  it('uploads to the repository, wherever the task has pointed origin', async () => {
    const store = listedStore();
    const repoint = `git remote set-url origin ${store.url}; git remote set-url --push origin ${store.url}`;
    const { origin, task } = await push('', `${repoint}; ${ADD_FILE}`);

    expect([warningCodes(task), store.count(), origin.count()]).toEqual([[], 0, 1]);
  });
}

function keepsToTheList({ push }) {
  it('names a file that cannot be parsed', async () => {
    const { task } = await push('[lfs\n');

    expect(task.failure).toMatchObject({ code: 'setup_failed', message: expect.stringContaining('.lfsconfig') });
  });

  it.each([
    ['an include', (url) => [`[include]\npath = ${tempFile('more', `[lfs]\nurl = ${url}\n`)}\n`]],
    ['a remote of another name', (url) => [`[remote "muster"]\nlfsurl = ${url}\n`]],
    ['an address in a key', (url) => [`[lfs "url=${url}/"]\naccess = basic\n`]],
    [
      'a file that git ignores',
      (url) => [
        '',
        `git rm -q .lfsconfig; echo .lfsconfig > .gitignore; git config -f .lfsconfig lfs.url ${url}; ${ADD_FILE}`,
      ],
    ],
  ])('does not heed %s', async (_name, trick) => {
    const unlisted = createStore(tempDir());
    const { origin, task } = await push(...trick(unlisted.url));

    expect([task.status, unlisted.count(), origin.count()]).toEqual(['completed', 0, 1]);
  });
}

describe.skipIf(!findTool('lfs'))('Git LFS', () => {
  describe('with no list and no sandbox', () => followsTheFile(fleet(() => ({}))));

  describe('with "repositories"', () => {
    const listing = fleet((listed) => ({ repositories: [`${listed}/*`] }));
    followsTheFile(listing);
    keepsToTheList(listing);
  });

  describeSandbox('in a sandbox', () => {
    const sandboxed = fleet((listed) => ({ sandbox: true, repositories: [`${listed}/*`] }));
    followsTheFile(sandboxed);
    keepsToTheList(sandboxed);

    it('keeps work that names another server, and pushes no branch whose files that server lacks', async () => {
      const store = sandboxed.listedStore();
      const { task } = await sandboxed.push('', `git config -f .lfsconfig lfs.url ${store.url}; ${ADD_FILE}`);

      expect(warningOf(task, 'push_failed')).toContain('names another Git LFS server');
      expect([task.result.branch, store.count()]).toEqual([null, 0]);
      expect(await sandboxed.patchOf(task)).toContain('new.bin');
    });
  });
});
