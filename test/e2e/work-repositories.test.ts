/** @module-tag slow */
// Repositories as they are, and git as machines have it set up.
import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import {
  findTool,
  startHub,
  startSidecar,
  type TestHub,
  type TestSidecar,
  tempDir,
  tempFile,
} from '../support/index.js';
import { warningCodes } from './fixtures/agent-tasks.js';
import { applyPatch, createRepository, openRepository } from './fixtures/repository.js';
import { filesIn, followWarning, patchOf, warningOf } from './fixtures/work.js';

const AWKWARD_SETTINGS = `
[init]\ndefaultObjectFormat = sha256\n[push]\ngpgSign = true\n[submodule]\nrecurse = true
[status]\nshowUntrackedFiles = no\n[merge]\nff = only\n[log]\nshowSignature = true\n`;

let hub: TestHub;
let sidecar: TestSidecar;

const runIn = (repo, command: string, workspace = {}, fields = {}) =>
  hub.run({ command: `set -e; ${command}`, workspace: { repo: repo.path, ...workspace }, max_retries: 0, ...fields });

beforeAll(async () => {
  hub = await startHub();
  sidecar = await startSidecar(hub, { slots: 8 });
  tempFile('.gitconfig', AWKWARD_SETTINGS, sidecar.home);
});

it('works on a SHA-256 repository, and lends the agent an identity', async () => {
  const repo = createRepository({ a: 'a\n' }, '--object-format=sha256');
  const first = await runIn(repo, 'echo b > b; git add b; git commit -qm Own; echo c > c', { push: true });
  const second = await hub.run({ follow_up_of: first.id, command: 'cat b c' });

  expect(repo.git('log', '--format=%an %s', '--skip=1', '-1', first.result.branch)).toBe('Muster Own');
  expect(second.result).toMatchObject({ output: 'b\nc\n', warnings: [] });
});

it("prefers the identity that setup gives the machine's user", async () => {
  const setup = ['git config --global user.name Bot'];
  const task = await runIn(
    createRepository({ a: '' }),
    'git config user.name',
    {},
    { setup, env: { HOME: tempDir() } },
  );
  expect(task.result.output).toBe('Bot\n');
});

it('resolves a ref as git clone -b does, and takes origin/NAME', async () => {
  const repo = createRepository({ v: 'tag' });
  repo.git('tag', 'both');
  repo.git('branch', 'both', repo.commit({ v: 'branch' }));
  const found = await Promise.all(
    ['both', 'refs/tags/both', 'origin/trunk'].map((ref) => runIn(repo, 'cat v', { ref })),
  );
  expect(found.map(({ result }) => result.output)).toEqual(['branch', 'tag', 'branch']);
});

it('keeps branches that differ only in case out of a mirror that ignores case, and still finds them', async () => {
  const repo = createRepository({ v: 'upper' });
  const mirrors = join(sidecar.dataDir, 'mirrors');
  const before = readdirSync(mirrors);
  await runIn(repo, 'true');
  const mirror = openRepository(
    join(
      mirrors,
      readdirSync(mirrors).find((name) => !before.includes(name)),
    ),
  );
  mirror.git('config', 'core.ignorecase', 'true');
  repo.git('branch', 'Fix');
  repo.git('branch', 'fix', repo.commit({ v: 'lower' }));

  const found = await Promise.all(['Fix', 'fix'].map((ref) => runIn(repo, 'cat v', { ref })));
  expect(found.map(({ result }) => result.output)).toEqual(['upper', 'lower']);
  expect(mirror.git('branch', '--format=%(refname:short)')).toBe('trunk');
});

it('fetches a mirror anew that has an empty object file', async () => {
  const repo = createRepository({ v: 'content' });
  await runIn(repo, 'true');
  const blob = repo.git('rev-parse', 'HEAD:v');
  for (const mirror of readdirSync(join(sidecar.dataDir, 'mirrors'))) {
    const folder = join(sidecar.dataDir, 'mirrors', mirror, 'objects', blob.slice(0, 2));
    mkdirSync(folder, { recursive: true });
    rmSync(join(folder, blob.slice(2)), { force: true });
    writeFileSync(join(folder, blob.slice(2)), '');
  }
  expect(await runIn(repo, 'cat v')).toMatchObject({ status: 'completed', result: { output: 'content' } });
});

describe('a local source', () => {
  it('may be bare, shallow, a linked worktree or a bundle, also for a follow-up', async () => {
    const repo = createRepository({ v: 'old' });
    repo.commit({ v: 'new' });
    const [bare, shallow, linked, bundle] = ['bare', 'shallow', 'linked', 'b.bundle'].map((name) =>
      join(tempDir(), name),
    );
    repo.git('clone', '--bare', '.', bare);
    repo.git('clone', '--depth=1', `file://${repo.path}`, shallow);
    repo.git('worktree', 'add', '--detach', linked);
    repo.git('bundle', 'create', bundle, 'HEAD', 'trunk');
    const chain = async (path) => {
      const { id } = await runIn({ path }, 'echo " more" >> v; git commit -qam More');
      return (await hub.run({ follow_up_of: id, command: 'cat v; git log -1 --format=%s' })).result;
    };
    expect(await Promise.all([bare, shallow, linked, bundle].map(chain))).toMatchObject(
      Array(4).fill({ output: 'new more\nMore\n', warnings: [] }),
    );
  });

  it('fails at once, with the cause, if it is a partial clone or a folder inside a repository', async () => {
    const repo = createRepository({ 'src/v': 'old' });
    repo.commit({ 'src/v': 'new' });
    repo.git('config', 'uploadpack.allowFilter', 'true');
    const partial = tempDir();
    repo.git('clone', '--filter=blob:none', `file://${repo.path}`, partial);
    rmSync(join(repo.path, '.git'), { recursive: true });

    const tasks = await Promise.all(
      [partial, join(partial, 'src')].map((path) => runIn({ path }, 'true', {}, { max_retries: 3 })),
    );
    expect(
      tasks.map(({ status, assignment_generation, failure }) => [status, assignment_generation, failure.message]),
    ).toEqual([
      ['failed', 1, expect.stringContaining('is a partial clone')],
      ['failed', 1, expect.stringContaining('is not the top folder')],
    ]);
  });
});

it('leaves a file that was committed against its line-end attribute out of every patch', async () => {
  const repo = createRepository({ 'run.bat': 'one\r\ntwo\r\n', a: '' });
  tempFile('.gitattributes', '*.bat text eol=crlf\n', repo.path);
  repo.git('add', '.gitattributes');
  repo.git('commit', '-m', 'Attributes');
  const first = await runIn(repo, 'echo 1 > a; git add -A; git commit -qm All; touch run.bat');
  const second = await hub.run({ follow_up_of: first.id, command: 'echo 2 > b; git status --short -uall' });
  const edited = await runIn(repo, `printf 'three\\r\\n' >> run.bat`);

  expect([filesIn(await patchOf(hub, first.id)), filesIn(await patchOf(hub, second.id))]).toEqual([['a'], ['a', 'b']]);
  expect(second.result.output).toBe('?? b\n');
  expect((await applyPatch(hub, edited.id, repo)).read('run.bat')).toBe('one\r\ntwo\r\nthree\r\n');
});

describe('submodules', () => {
  const LOCAL = ['-c', 'protocol.file.allow=always'];
  function withSubmodule() {
    const library = createRepository({ lib: 'v1\n' });
    const repo = createRepository({ a: '' });
    repo.git(...LOCAL, 'submodule', 'add', library.path, 'my lib');
    repo.git('commit', '-m', 'Add');
    return { library, repo };
  }

  it.each([
    ['an edit', 'echo kept > lib'],
    [
      'a commit',
      'echo kept > lib; git -c user.name=T -c user.email=t@localhost commit -qam Inner; cd ..; git commit -qam Outer',
    ],
  ])('have %s saved and warned of, and no pointer to nothing is pushed', async (_name, work) => {
    const { repo } = withSubmodule();
    const task = await runIn(repo, `echo x > a; cd 'my lib'; ${work}`, { submodules: true, push: true });

    expect([warningCodes(task), filesIn(await patchOf(hub, task.id))]).toEqual([['work_set_aside'], ['a']]);
    expect(repo.git('diff', '--name-only', 'trunk', task.result.branch)).toBe('a');
    followWarning(hub, warningOf(task, 'work_set_aside'), repo.path);
    expect(repo.read('my lib/lib')).toBe('kept\n');
    expect((await hub.run({ follow_up_of: task.id, command: `cat 'my lib/lib'` })).result.output).toBe('kept\n');
  });

  it('may be moved to a commit that their repository has', async () => {
    const { repo, library } = withSubmodule();
    const newer = library.commit({ lib: 'v2\n' });
    const task = await runIn(repo, `git -C 'my lib' checkout -q ${newer}`, { submodules: true });
    expect([warningCodes(task), await patchOf(hub, task.id)]).toEqual([
      [],
      expect.stringContaining(`+Subproject commit ${newer}`),
    ]);
  });

  it('are empty unless asked for, and a file written there is saved all the same', async () => {
    const { repo } = withSubmodule();
    const task = await runIn(repo, `ls 'my lib'; echo kept > 'my lib/new'`);
    followWarning(hub, warningOf(task, 'work_set_aside'), repo.path);
    expect([task.result.output, repo.read('my lib/new')]).toEqual(['', 'kept\n']);
  });
});

describe.skipIf(!findTool('lfs'))('Git LFS', () => {
  it('content is checked out, arrives in the patch, reaches another sidecar, and is pushed', async () => {
    const author = createRepository({ '.gitattributes': '*.bin filter=lfs diff=lfs merge=lfs -text\n' });
    const origin = join(tempDir(), 'origin.git');
    author.git('lfs', 'install');
    author.commit({ 'old.bin': 'old content', 'same.bin': 'same' });
    author.git('init', '--bare', '--initial-branch=trunk', origin);
    author.git('remote', 'add', 'origin', `file://${origin}`);
    author.git('push', 'origin', 'trunk');
    const other = await startSidecar(hub);
    const on = ({ name }) => ({ requires: [`agent:${name}`] });

    const first = await runIn(
      { path: origin },
      `cat old.bin; printf 'new\\0content' > new.bin; printf changed > old.bin`,
      {},
      on(sidecar),
    );
    const workspace = { repo: origin, push: true };
    const second = await hub.run({
      follow_up_of: first.id,
      command: 'cat new.bin old.bin same.bin',
      workspace,
      ...on(other),
    });
    await other.stop();

    expect([first.failure, second.failure]).toEqual([null, null]);
    expect(first.result).toMatchObject({ output: 'old content', warnings: [] });
    expect(second.result).toMatchObject({ output: 'new\0contentchangedsame', warnings: [] });
    author.apply(Buffer.from(await patchOf(hub, first.id)));
    expect([author.read('new.bin'), author.read('old.bin')]).toEqual(['new\0content', 'changed']);
    const reader = join(tempDir(), 'reader');
    author.git('clone', '--branch', second.result.branch, `file://${origin}`, reader);
    expect(openRepository(reader).read('new.bin')).toBe('new\0content');
    expect(author.git('-C', reader, 'show', 'HEAD:new.bin')).toMatch(/^version /);
  });
});
