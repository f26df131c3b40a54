/** @module-tag slow */
// Honest work is kept as well in a sandbox as without one.
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { describeSandbox, findTool, startHub, startSidecar, type TestHub, tempDir } from '../support/index.js';
import { warningCodes } from './fixtures/agent-tasks.js';
import { GIT_PASSWORD, startGitServer } from './fixtures/git-server.js';
import { applyPatch, createRepository, openRepository } from './fixtures/repository.js';
import { asAgent, filesIn, patchOf, script, warningOf } from './fixtures/work.js';

const FILES = { 'a.txt': 'a\n', 'b.txt': 'b\n' };
const LFS = { '.gitattributes': '*.bin filter=lfs diff=lfs merge=lfs -text\n' };

function addSubmodule(outer, name: string, url: string, inner) {
  outer.git('config', '--file=.gitmodules', `submodule.${name}.path`, name);
  outer.git('config', '--file=.gitmodules', `submodule.${name}.url`, url);
  outer.git('add', '.gitmodules');
  outer.git('update-index', '--add', '--cacheinfo', `160000,${inner.git('rev-parse', 'HEAD')},${name}`);
  outer.git('commit', '--message', 'Add a submodule');
}

describeSandbox('work in a sandbox', () => {
  let hub: TestHub;
  const run = (repo: string, command: string, workspace = {}, fields = {}) =>
    hub.run({ command: `set -e; ${command}`, workspace: { repo, ...workspace }, max_retries: 0, ...fields });

  beforeAll(async () => {
    hub = await startHub();
    await startSidecar(hub, { sandbox: true, runners: { script } });
  });

  it('is committed, checked, guarded and followed up', async () => {
    const origin = createRepository(FILES);
    const first = await hub.run({
      ...asAgent(`if [ $MUSTER_ITERATION = 1 ]; then echo x > b.txt; else git checkout -q b.txt; fi
        echo one > a.txt; git commit -qm One a.txt; git gc -q; echo done`),
      workspace: { repo: origin.path },
      protect: ['b.txt'],
      verify: ['grep one a.txt'],
    });
    const second = await hub.run({
      ...asAgent('git log --format="%an %s" -2; echo two > c.txt'),
      follow_up_of: first.id,
    });

    expect([first.status, first.result.iterations, warningCodes(first)]).toEqual(['completed', 2, []]);
    expect(second.result.output).toBe('Muster One\nTest Change\n');
    expect(filesIn(await patchOf(hub, second.id))).toEqual(['a.txt', 'c.txt']);
  });

  it.each([
    ['a stash', 'echo kept > a.txt; git stash -q'],
    ['a worktree in the checkout', 'git worktree add -q .trees/side; echo kept > .trees/side/a.txt'],
    ['a worktree in the home', 'git worktree add -q ~/side; echo kept > ~/side/a.txt'],
  ])('is saved from %s', async (_name, command) => {
    const task = await run(createRepository(FILES).path, command);

    expect([task.status, warningCodes(task), await patchOf(hub, task.id)]).toEqual([
      'completed',
      ['work_set_aside'],
      '',
    ]);
  });

  it.each([
    ['removed', 'rm -rf .git'],
    ['moved', 'mv .git ~/elsewhere; echo "gitdir: $HOME/elsewhere" > .git; git commit -qam Moved'],
  ])('arrives and is pushed although .git was %s', async (_name, command) => {
    const origin = createRepository(FILES);
    const task = await run(origin.path, `echo kept > a.txt; ${command}`, { push: true });

    expect((await applyPatch(hub, task.id, origin)).read('a.txt')).toBe('kept\n');
    expect(origin.git('show', `${task.result.branch}:a.txt`)).toBe('kept');
  });

  it('is pushed from a SHA-256 repository, unless it holds a secret', async () => {
    const origin = createRepository(FILES, '--object-format=sha256');
    const pushed = await run(origin.path, 'echo c > c.txt', { push: true });
    const held = await run(
      origin.path,
      'echo $MY_TOKEN > c.txt',
      { push: true },
      { env: { MY_TOKEN: 'made-up-token' } },
    );

    expect(origin.git('show', `${pushed.result.branch}:c.txt`)).toBe('c');
    expect(warningOf(held, 'push_failed')).toContain('secret variable is in c.txt');
  });

  it("has nested submodules from the repository's server, with no password inside, and their edits are saved", async () => {
    const server = await startGitServer();
    const [outer, middle, inner] = [FILES, FILES, { 'deep.txt': 'deep\n' }].map((files) => createRepository(files));
    addSubmodule(middle, 'inner', `http://${server.host}/inner`, inner);
    addSubmodule(outer, 'middle', '../middle', middle);
    server.serve('inner', inner);
    server.serve('middle', middle);
    const task = await run(
      server.serve('outer', outer),
      `cat middle/inner/deep.txt; echo edit > middle/a.txt; grep -rl '${GIT_PASSWORD.replace('-', '[-]')}' . /sandbox || :`,
      { submodules: true },
    );

    expect([task.failure, task.result.output]).toEqual([null, 'deep\n']);
    expect(warningOf(task, 'work_set_aside')).toContain('the changes in the submodule "middle"');
  });

  it.skipIf(!findTool('lfs'))(
    "has Git LFS content, cannot damage the repository's, and its own is pushed",
    async () => {
      const author = createRepository(LFS);
      const origin = join(tempDir(), 'origin.git');
      author.git('lfs', 'install');
      author.commit({ 'old.bin': 'old content', 'left.bin': 'left', '.lfsconfig': '[lfs]\nfetchexclude = left.bin\n' });
      author.git('init', '--bare', '--initial-branch=trunk', origin);
      author.git('remote', 'add', 'origin', `file://${origin}`);
      author.git('push', 'origin', 'trunk');
      await run(
        origin,
        'for file in $(find .git/lfs/objects -type f); do chmod +w $file; printf "bad content" > $file; done',
      );
      const first = await run(
        origin,
        `cat old.bin; grep -q ^oid left.bin; git diff --exit-code; printf 'new\\0content' > new.bin`,
      );
      const second = await run(origin, 'cat new.bin; rm -rf .git', { push: true }, { follow_up_of: first.id });
      const third = await run(origin, 'cat new.bin', { push: true }, { follow_up_of: first.id });

      expect([first.result.output, third.result.output, warningCodes(third)]).toEqual([
        'old content',
        'new\0content',
        [],
      ]);
      for (const { result } of [second, third]) {
        const reader = join(tempDir(), 'reader');
        author.git('clone', '--branch', result.branch, `file://${origin}`, reader);
        expect(openRepository(reader).read('new.bin')).toBe('new\0content');
      }
    },
  );
});

describeSandbox('a sidecar with "repositories"', () => {
  it.skipIf(!findTool('lfs'))('fetches no repository, submodule or Git LFS file that it does not list', async () => {
    const hub = await startHub();
    const server = await startGitServer();
    const local = tempDir();
    await startSidecar(hub, { repositories: [{ match: `http://${server.host}/team-*` }, `${local}/*`] });
    const [plain, withSubmodule, withLocal] = [FILES, FILES, FILES].map((files) => createRepository(files));
    const withLfs = createRepository({ ...LFS, '.lfsconfig': `[lfs]\nurl = http://${server.host}/other/info/lfs\n` });
    const other = server.serve('other', plain);
    addSubmodule(withSubmodule, 'lib', '../other', plain);
    addSubmodule(withLocal, 'lib', join(local, 'lib'), plain);
    symlinkSync(plain.path, join(local, 'lib'));
    const outcomeOf = async (repo: string) => {
      const task = await hub.run({ command: 'cat a.txt', workspace: { repo, submodules: true } });
      return task.failure?.message.replace(/ (?:http|\/)\S+ is not fetched on [\w-]+/, '') ?? task.result.output;
    };
    const unlisted = ': it matches nothing in "repositories" there.';

    expect(await outcomeOf(server.serve('team-plain', plain))).toBe('a\n');
    expect(await outcomeOf(server.serve('team-local', withLocal))).toBe('a\n');
    expect(await outcomeOf(other)).toBe(`The repository${unlisted}`);
    expect(await outcomeOf(plain.path)).toBe(`The repository${unlisted}`);
    expect(await outcomeOf(server.serve('team-submodule', withSubmodule))).toBe(`The submodule${unlisted}`);
    expect(await outcomeOf(server.serve('team-lfs', withLfs))).toBe(`The Git LFS server${unlisted}`);
    expect(server.requests.filter((path) => path.startsWith('/other'))).toEqual([]);
  });
});
