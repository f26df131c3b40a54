/** @module-tag slow */
// What lands is what the patch showed.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { findTool, startHub, startSidecar, tempDir, tempFile } from '../support/index.js';
import { createRemote, ended, landingFleet } from './fixtures/landing.js';
import { applyPatch, createRepository, openRepository } from './fixtures/repository.js';
import { asAgent, script } from './fixtures/work.js';

test('odd names, modes, links, binary files and line ends land as the patch has them', async () => {
  const files = { 'old name': 'some text\n'.repeat(9), 'run.bat': 'a\r\nb\r\n', folder: 'a file\n' };
  const { hub, remote, work, land } = await landingFleet(files);
  const task = await work(`
    mv 'old name' "$(printf 'new\\n"näme\\377')"; printf 'a\\r\\nc \\r\\n' > run.bat; chmod +x run.bat
    rm folder; mkdir folder; ln -s /nowhere folder/link; printf '\\0\\1' > -binary; : > empty`);
  const shown = await applyPatch(hub, task.id, remote);
  shown.git('add', '--all');
  expect((await land(task)).status).toBe('completed');
  expect(remote.git('rev-parse', 'trunk^{tree}')).toBe(shown.git('write-tree'));
});

test('commits that hold more than the patch do not land', async () => {
  const { hub, remote, work, land } = await landingFleet({ 'a.txt': 'a\n' });
  const [honest, task] = [await work('echo 1 > b.txt'), await work('echo 1 > b.txt; echo 1 > hidden.txt')];
  const patch = Buffer.from(await (await hub.client.artifact(honest.id, 'changes.patch')).arrayBuffer());
  const { work: saved } = await hub.client.checkpoint(task.id);
  const manifest = {
    sequence: 99,
    session: null,
    work: { ...saved, patch: createHash('sha256').update(patch).digest('hex') },
  };
  const put = (path: string, body, type: string) =>
    hub.fetch(`/api/attempts/${task.id}/1/${path}`, { method: 'PUT', body, headers: { 'content-type': type } });
  await put('checkpoint/patch', patch, 'application/octet-stream');
  expect((await put('checkpoint', JSON.stringify(manifest), 'application/json')).status).toBe(200);
  expect((await land(task)).failure.message).toMatch(/differ from the patch that was reviewed, in hidden.txt/);
  expect(remote.count()).toBe(1);
});

test.each([
  [false, ['a.txt', 'b.txt']],
  [true, ['a.txt', 'b.txt', 'draft.txt', 'unpushed.txt']],
])('local changes land only when asked for (%s)', async (local_changes, files) => {
  const { hub, remote, land } = await landingFleet({ 'a.txt': 'a\n' });
  const { person } = remote;
  person.git('fetch', '--quiet', 'origin');
  person.commit({ 'unpushed.txt': '1\n' });
  tempFile('draft.txt', '1\n', person.path);
  const flags = ['--local-changes', '--runner', 'script', '--env', 'SCRIPT=echo 1 > b.txt', '--verify', 'true'];
  const { stdout } = await hub.cli(['submit', '--json', ...flags, 'Work.'], { cwd: person.path });
  const task = await ended(hub, JSON.parse(stdout));
  expect((await land(task, { local_changes })).status).toBe('completed');
  expect([remote.files(), remote.count()]).toEqual([files, 2]);
  await land(task, { local_changes: true });
  expect(remote.files()).toEqual(['a.txt', 'b.txt', 'draft.txt', 'unpushed.txt']);
});

test("a secret in the work is not pushed, and the commit has the sidecar's user for its author", async () => {
  const { remote, sidecar, work, land } = await landingFleet({ 'a.txt': 'a\n' });
  const leaking = await work('', { env: { SCRIPT: 'echo $API_KEY > b.txt', API_KEY: 'canary-key-123' } });
  expect((await land(leaking)).failure.message).toMatch(/secret variable is in b.txt/);
  tempFile('.gitconfig', '[user]\n\tname = Build\n\temail = build@localhost\n', sidecar.home);
  await land(await work('echo 1 > b.txt'));
  expect(remote.git('log', '--format=%an <%ae>', 'trunk')).toBe('Build <build@localhost>\nTest <test@localhost>');
});

test('setup runs anew, with no cache, and what it or a check writes does not land', async () => {
  const runs = join(tempDir(), 'runs');
  const { remote, work, land } = await landingFleet({ 'a.txt': 'a\n', '.gitignore': 'deps\n' });
  const setup = [{ run: `mkdir deps; echo >> ${runs}`, cache: { paths: ['deps'], key: ['.gitignore'] } }];
  const task = await work('echo 1 > b.txt', { setup, verify: [] });
  remote.push({
    'muster.yaml': JSON.stringify({
      setup,
      verify: ['test -d deps && echo formatted > a.txt && git commit -qam format'],
    }),
  });
  expect((await land(task)).status).toBe('completed');
  expect([readFileSync(runs, 'utf8'), remote.show('a.txt'), remote.count()]).toEqual(['\n\n', 'a', 3]);
});

test('a clone that has the branch checked out is told what to do', async () => {
  const clone = createRepository({ 'a.txt': 'a\n' });
  const hub = await startHub();
  await startSidecar(hub, { runners: { script }, land: 'trunk' });
  const task = await hub.run({ ...asAgent('echo 1 > b.txt'), workspace: { repo: clone.path }, verify: ['true'] });
  const landing = await ended(hub, await hub.client.land(task.id));
  const [, advice] = /run "git (.*?)"/.exec(landing.failure.message);
  clone.git(...advice.split(' '));
  expect((await ended(hub, await hub.client.land(task.id))).status).toBe('completed');
  expect(clone.read('b.txt')).toBe('1\n');
});

describe.skipIf(!findTool('lfs'))('Git LFS', () => {
  test('content is there for the checks, and arrives with the commit', async () => {
    const remote = createRemote({ '.gitattributes': '*.bin filter=lfs diff=lfs merge=lfs -text\n' });
    const repo = `file://${remote.path}`;
    remote.person.git('lfs', 'install');
    remote.push({ 'old.bin': 'old' });
    const hub = await startHub();
    await startSidecar(hub, { runners: { script }, land: 'trunk' });
    const verify = ['test "$(cat old.bin new.bin)" = oldnew'];
    const task = await hub.run({ ...asAgent('printf new > new.bin'), workspace: { repo }, verify });
    expect((await ended(hub, await hub.client.land(task.id))).failure).toBeNull();
    const clone = openRepository(tempDir());
    clone.git('lfs', 'install', '--skip-repo');
    clone.git('clone', '--quiet', repo, '.');
    expect([remote.show('new.bin').startsWith('version https'), clone.read('new.bin')]).toEqual([true, 'new']);
  });
});
