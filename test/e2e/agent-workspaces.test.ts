import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, statSync, utimesSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import {
  onCleanup,
  startHub,
  startSidecar,
  type TestHub,
  type TestSidecar,
  tempDir,
  tempFile,
} from '../support/index.js';
import { warningCodes } from './fixtures/agent-tasks.js';
import { applyPatch, createRepository, type Repository } from './fixtures/repository.js';

const COMMIT = 'git -c user.name=Test -c user.email=test@localhost commit -qm';

let hub: TestHub;
let sidecar: TestSidecar;
let repo: Repository;

const runIn = (command: string, workspace = {}, fields = {}) =>
  hub.run({ command, workspace: { repo: repo.path, ...workspace }, max_retries: 0, ...fields });
const artifactNames = async (id: string) => (await hub.client.artifacts(id).all()).map(({ name }) => name).sort();

beforeAll(async () => {
  repo = createRepository({ 'kept.txt': 'kept\n', 'gone.txt': 'gone\n', '.gitignore': 'ignored*\n' });
  hub = await startHub();
  sidecar = await startSidecar(hub, { slots: 8 });
  tempFile('.gitconfig', '[diff]\nnoprefix = true\nexternal = false\n[color]\nui = always\n', sidecar.home);
});

describe('a workspace', () => {
  it('returns whatever changed, committed or not, as a patch that applies', async () => {
    const task = await runIn(`
      echo more >> kept.txt; touch ignored-but-added; git add -f .; ${COMMIT} Own
      rm gone.txt; printf '\\0\\377' > 'né w.bin'; chmod +x kept.txt; touch ignored.log
      git init -q staged; (cd staged; echo own > file; git add .; ${COMMIT} Inner); git add staged
      git init -q inner; echo deep > inner/file; touch .git/index.lock`);

    expect(task.result).toMatchObject({ base_commit: repo.git('rev-parse', 'HEAD'), branch: null, warnings: [] });
    const clone = await applyPatch(hub, task.id, repo);
    const names = ['.git', '.gitignore', 'ignored-but-added', 'inner', 'kept.txt', 'né w.bin', 'staged'];
    expect(readdirSync(clone.path).sort()).toEqual(names);
    expect([clone.read('kept.txt'), clone.read('né w.bin', 'hex'), clone.read('inner/file')]).toEqual([
      'kept\nmore\n',
      '00ff',
      'deep\n',
    ]);
    expect(clone.read('staged/file')).toBe('own\n');
    expect(statSync(join(clone.path, 'kept.txt')).mode & 0o100).toBeTruthy();
    expect(readdirSync(join(sidecar.dataDir, 'checkouts'))).toEqual([]);
  });

  it('still gives a patch when the task removes .git', async () => {
    const task = await runIn('rm -rf .git; echo new > new.txt');
    expect((await applyPatch(hub, task.id, repo)).read('new.txt')).toBe('new\n');
  });

  it('gives 8 tasks at once 8 checkouts, and loses no attempt to a git lock', async () => {
    const fresh = createRepository({ a: 'a' });
    const meeting = tempDir();
    const meet = `touch ${meeting}/$MUSTER_TASK_ID; until [ $(ls ${meeting} | wc -l) = 8 ]; do sleep 0.1; done; pwd`;
    const tasks = await Promise.all(Array.from({ length: 8 }, () => runIn(meet, { repo: fresh.path, push: true })));

    expect(tasks).toMatchObject(
      Array(8).fill({ status: 'completed', assignment_generation: 1, result: { warnings: [] } }),
    );
    expect(new Set(tasks.map(({ result }) => result.output)).size).toBe(8);
  });

  it('refreshes its mirror, and finds a branch, a tag, a commit and any other ref', async () => {
    const moving = createRepository({ v: 'first' });
    const first = moving.git('rev-parse', 'HEAD');
    const versionAt = async (ref?: string) => (await runIn('cat v', { repo: moving.path, ref })).result.output;
    expect(await versionAt()).toBe('first');
    moving.git('tag', '-am', 'One', 'v1');
    moving.git('update-ref', 'refs/pull/1/head', moving.commit({ v: 'proposed' }));
    moving.git('reset', '--hard', first);
    moving.commit({ v: 'second' });

    const found = await Promise.all([undefined, 'trunk', 'v1', first.slice(0, 10), 'refs/pull/1/head'].map(versionAt));
    expect(found).toEqual(['second', 'second', 'first', 'first', 'proposed']);
  });

  it('takes a shallow repository whose HEAD is on no branch, as a CI job has it', async () => {
    const full = createRepository({ v: 'first' });
    full.commit({ v: 'second' });
    const shallow = tempDir();
    full.git('clone', '--depth=1', `file://${full.path}`, shallow);
    full.git('-C', shallow, 'checkout', '--detach');
    full.git('-C', shallow, 'commit', '--allow-empty', '--message', 'Detached');

    expect((await runIn('git log --format=%s', { repo: shallow })).result.output).toBe('Detached\nChange\n');
  });

  it('mends a mirror that a killed git left locked', async () => {
    const moving = createRepository({ v: 'first' });
    const mirrors = join(sidecar.dataDir, 'mirrors');
    const before = existsSync(mirrors) ? readdirSync(mirrors) : [];
    await runIn('true', { repo: moving.path });
    const mirror = readdirSync(mirrors).find((name) => !before.includes(name));
    tempFile('refs/heads/trunk.lock', '', join(mirrors, mirror));
    moving.commit({ v: 'second' });

    expect((await runIn('cat v', { repo: moving.path })).result.output).toBe('second');
  });

  it("pushes the task's commits and the rest to muster/<id>, but not after a failure", async () => {
    const work = `echo 1 > one; git add one; ${COMMIT} Own; echo 2 > two`;
    const partial = await runIn(work, { push: true }, { name: 'Count', verify: ['false'] });
    const failed = await runIn(`${work}; false`, { push: true });

    expect(partial).toMatchObject({ status: 'partial_pass', result: { branch: `muster/${partial.id}` } });
    expect(repo.git('log', '--format=%s', partial.result.branch)).toBe('Count\nOwn\nChange');
    expect(repo.git('log', '-1', '--format=%b', partial.result.branch)).toMatch(/^Command:\n {4}echo 1 > one/);
    expect(repo.git('show', `${partial.result.branch}:two`)).toBe('2');
    expect([failed.result.branch, repo.git('branch', '--list', `*${failed.id}`)]).toEqual([null, '']);
  });

  it('keeps the result and the patch when the push is refused', async () => {
    const guarded = createRepository({ a: 'a' });
    guarded.git('config', 'receive.hideRefs', 'refs/heads/muster');
    const task = await runIn('echo b > b', { repo: guarded.path, push: true });

    expect([task.status, task.result.branch, warningCodes(task)]).toEqual(['completed', null, ['push_failed']]);
    expect(await artifactNames(task.id)).toEqual(['changes.patch']);
  });

  it('removes mirrors and checkouts that have been left for weeks', async () => {
    const [oldMirror, oldCheckout, recent] = ['mirrors/old.git', 'checkouts/old.1', 'checkouts/recent.1'].map((name) =>
      join(sidecar.dataDir, name),
    );
    for (const folder of [oldMirror, oldCheckout, recent]) mkdirSync(folder, { recursive: true });
    const longAgo = new Date(Date.now() - 15 * 86_400_000);
    for (const folder of [oldMirror, oldCheckout]) utimesSync(folder, longAgo, longAgo);
    await runIn('true');

    expect([oldMirror, oldCheckout, recent].map(existsSync)).toEqual([false, false, true]);
  });
});

describe('a bad workspace', () => {
  it.each(['repo', 'ref'])('is refused when its %s begins with "-"', async (field) => {
    const workspace = { repo: repo.path, [field]: '--upload-pack=touch ran' };
    await expect(hub.client.submit({ command: 'true', workspace })).rejects.toThrow(
      `workspace.${field}: must not begin with "-"`,
    );
  });

  it.each(['no-such-branch', 'trunk:refs/heads/x', '^trunk', '0'.repeat(39).concat('1')])(
    'fails as invalid_task for the ref %s',
    async (ref) => {
      const task = await runIn('echo ran', { ref });
      expect(task).toMatchObject({
        status: 'failed',
        failure: { code: 'invalid_task', message: expect.stringContaining(`"${ref}"`) },
      });
      expect(task.result?.output ?? '').toBe('');
    },
  );

  it('fails at once when the repository asks for a password, asks nobody, and shows no password', async () => {
    const server = createServer((_request, response) => response.writeHead(401, { 'www-authenticate': 'Basic' }).end());
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onCleanup(() => server.close());
    const asked = join(tempDir(), 'asked');
    tempFile(
      '.config/git/config',
      `[core]\naskPass = ${tempFile('ask', `#!/bin/sh\ntouch ${asked}\n`)}\n`,
      sidecar.home,
    );

    for (const login of ['', 'user:wrong-password@']) {
      const task = await runIn('echo ran', { repo: `http://${login}127.0.0.1:${server.address().port}/r.git` });
      expect(task.failure).toMatchObject({
        code: 'setup_failed',
        message: expect.stringContaining('asks for credentials'),
      });
      expect(task.failure.message).not.toContain('wrong-password');
    }
    expect(existsSync(asked)).toBe(false);
  });
});

describe('artifacts', () => {
  it('are the files that the globs name, and nothing that a link or a brace reaches outside', async () => {
    const outside = tempDir();
    tempFile('secret.txt', 'private', outside);
    const cwd = join(outside, 'work');
    mkdirSync(cwd);
    const command = `mkdir -p out/deep; echo 1 > out/deep/a.txt; ln -s deep/a.txt out/inside.txt; mkfifo out/pipe.txt
      ln -s ${outside}/secret.txt out/link.txt; ln -s ${outside} door`;
    const task = await hub.run({ command, cwd, artifacts: ['out/**/*.txt', 'door/*.txt', '{..,x}/secret.txt'] });

    expect(await artifactNames(task.id)).toEqual(['out/deep/a.txt', 'out/inside.txt']);
    expect(task.failure?.message).toContain("lead outside the task's folder: door/*.txt.");
    expect(task.result.warnings.map(({ message }) => message)).toContain(
      'out/pipe.txt was not saved: it is not a file.',
    );
  });

  it('fail the task at once when they name a link that leads outside, with its answer and patch saved and nothing pushed', async () => {
    const command = `echo answer; ln -s ${tempFile('secret.txt', 'private')} link`;
    const [task, excluded, swept, failed] = await Promise.all([
      runIn(command, { push: true }, { artifacts: ['*', 'link'], max_retries: 3 }),
      runIn(command, {}, { artifacts: ['*', '!link'] }),
      runIn(command, {}, { artifacts: ['*'] }),
      runIn(`${command}; exit 3`, {}, { artifacts: ['link'] }),
    ]);

    expect(task).toMatchObject({
      status: 'failed',
      assignment_generation: 1,
      failure: { code: 'invalid_output' },
      result: { output: 'answer\n', branch: null },
    });
    expect(await artifactNames(task.id)).toEqual(['.gitignore', 'changes.patch', 'gone.txt', 'kept.txt']);
    expect([excluded.status, warningCodes(excluded)]).toEqual(['completed', []]);
    expect([swept.status, warningCodes(swept)]).toEqual(['completed', ['artifact_skipped']]);
    expect([failed.failure.code, warningCodes(failed)]).toEqual(['exit_code', ['artifact_skipped']]);
  });

  it('past the limit are left out with a warning, and one that holds a secret is pointed out', async () => {
    const command = 'dd if=/dev/zero of=big bs=1 count=0 seek=70000000; echo $API_TOKEN > small';
    const task = await hub.run({ command, cwd: tempDir(), artifacts: ['*'], env: { API_TOKEN: 'not-for-files' } });

    expect([task.status, await artifactNames(task.id)]).toEqual(['completed', ['small']]);
    expect(warningCodes(task)).toEqual(['artifact_skipped', 'secret_in_artifact']);
  });
});
