/** @module-tag slow */
import { chmodSync, existsSync, readFileSync, readlinkSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import {
  describeRelease,
  findTool,
  startPeer,
  startReleasedHub,
  startReleasedSidecar,
  tempDir,
  until,
} from '../support/index.js';
import {
  applies,
  apply,
  cloneOf,
  conflicts,
  FILES,
  FIX,
  hub,
  lines,
  MODES,
  refuses,
  scene,
  setLine,
  startRig,
  stateOf,
  status,
  subjects,
  undo,
  workOn,
  write,
} from './cli-apply-rig.js';
import { createRepository, openRepository, type Repository } from './fixtures/repository.js';

beforeAll(startRig);

describe('after the branch has moved', () => {
  it('merges as edits from a subfolder, keeps what was staged, and does nothing a second time', async () => {
    const { clone, id } = await scene();
    clone.commit({ 'a.txt': lines({ 10: 'moved' }) });
    write(clone, 'b.txt', 'staged\n');
    clone.git('add', 'b.txt');
    const { stdout } = await applies({ path: join(clone.path, 'deep') }, id, '--json');
    expect(JSON.parse(stdout)).toMatchObject({ task_id: id, status: 'applied', files: ['a.txt', 'new.txt'] });
    expect(clone.read('a.txt')).toBe(lines({ 2: 'agent', 10: 'moved' }));
    expect(status(clone)).toEqual([' M a.txt', 'M  b.txt', '?? new.txt']);

    const before = stateOf(clone);
    expect((await applies(clone, id)).stdout).toMatch(/already there/);
    expect(stateOf(clone)).toEqual(before);
    await applies(clone, id, '--commit');
    expect(status(clone)).toEqual(['M  b.txt']);
  });

  it("replays the agent's commits with no git identity, and does nothing a second time", async () => {
    const { clone, id } = await scene(`git -c user.name=Agent commit -q --allow-empty -m Empty; ${FIX}`);
    clone.git('mv', 'a.txt', 'renamed.txt');
    clone.commit({ 'renamed.txt': lines({ 10: 'moved' }) });
    expect((await applies(clone, id, '--commit')).stdout).toMatch(/Fix line two\n.*Applied \w+: 2 files, 2 commits/s);
    expect(subjects(clone)).toEqual(['The task', 'Fix line two', 'Change', 'Change']);
    expect([clone.read('renamed.txt'), status(clone)]).toEqual([lines({ 2: 'agent', 10: 'moved' }), []]);
    expect((await applies(clone, id, '--commit')).stdout).toMatch(/already there/);
    expect((await applies(clone, id)).stdout).toMatch(/already there/);
  });

  it.each(MODES)("gets a missing base, and brings none of other people's commits, %s", async (_, flags) => {
    const origin = createRepository(FILES);
    const clone = cloneOf(origin);
    origin.commit({ 'a.txt': lines({ 10: 'theirs' }), 'theirs.txt': '' });
    origin.git('tag', 'v1');
    const id = await workOn(origin, FIX);
    const refs = () => clone.git('for-each-ref', 'refs/remotes', 'refs/tags');
    const before = refs();
    await applies(clone, id, ...flags);
    expect([clone.read('a.txt'), existsSync(join(clone.path, 'theirs.txt'))]).toEqual([lines({ 2: 'agent' }), false]);
    expect([refs(), existsSync(join(clone.path, '.git/FETCH_HEAD'))]).toEqual([before, false]);
  });

  it('makes one commit of a history with a merge, and of one that conflicts only on its way', async () => {
    const merge = `git switch -qc side; ${FIX}; git switch -q -; git merge -q --no-ff --no-edit side`;
    const { origin, clone, id } = await scene(merge);
    await applies(clone, id, '--commit');
    const detour = `${setLine(2, 'oops')}; git commit -qam Oops; ${setLine(2, '2')}; ${setLine(9, 'nine')}`;
    await applies(clone, await workOn(origin, detour, { name: 'Detour' }), '--commit');
    expect([subjects(clone), clone.read('a.txt')]).toEqual([
      ['Detour', 'The task', 'Change'],
      lines({ 2: 'agent', 9: 'nine' }),
    ]);
  });

  it.each(MODES)('brings only the rest of a follow-up whose first step is there, %s', async (_, flags) => {
    const { clone, id } = await scene();
    await applies(clone, id, ...flags);
    const next = await hub.run({ follow_up_of: id, name: 'Better', command: setLine(2, 'better') });
    await applies(clone, next.id, ...flags);
    expect(clone.read('a.txt')).toBe(lines({ 2: 'better' }));
    expect(subjects(clone)).toEqual(flags.length > 0 ? ['Better', 'The task', 'Fix line two', 'Change'] : ['Change']);
    expect((await apply(cloneOf(clone), id)).stderr).toContain(`a later step, ${next.id.slice(-8)} (completed)`);
  });
});

describe.each(MODES)('a step that takes something back, %s', (_, flags) => {
  it('takes it out of a checkout that has an earlier step', async () => {
    const { clone, id } = await scene();
    await applies(clone, id, ...flags);
    const second = await hub.run({ follow_up_of: id, command: 'rm new.txt' });
    const third = await hub.run({ follow_up_of: second.id, command: setLine(9, 'nine') });
    await applies(clone, third.id, ...flags);
    expect([clone.read('a.txt'), existsSync(join(clone.path, 'new.txt'))]).toEqual([
      lines({ 2: 'agent', 9: 'nine' }),
      false,
    ]);
    const fourth = await hub.run({ follow_up_of: third.id, command: 'seq 12 > a.txt' });
    await applies(clone, fourth.id, ...flags);
    expect([clone.read('a.txt'), status(clone)]).toEqual([lines(), []]);
  });

  it("leaves alone a change of the user's that the agent only tried", async () => {
    const { clone, id } = await scene(`git rm -q b.txt; git commit -qm Try; git revert -n HEAD; ${FIX}`);
    clone.git('rm', 'b.txt');
    clone.commit({});
    await applies(clone, id, ...flags);
    expect([clone.read('a.txt'), existsSync(join(clone.path, 'b.txt'))]).toEqual([lines({ 2: 'agent' }), false]);
  });
});

describe('onto a conflict', () => {
  it('leaves markers and unmerged entries, which git can resolve or undo', async () => {
    const { clone, id } = await scene();
    clone.commit({ 'a.txt': lines({ 2: 'mine' }) });
    const before = stateOf(clone);
    const ran = await conflicts(clone, id);
    expect(clone.read('a.txt')).toContain(`<<<<<<< yours\nmine\n=======\nagent\n>>>>>>> muster/${id.slice(-8)}\n`);
    expect(status(clone)).toEqual(['UU a.txt', 'A  new.txt']);
    await refuses(clone, /resolve the conflicts in a.txt first/, id);
    await undo(clone, ran);
    expect(stateOf(clone)).toEqual(before);

    await conflicts(clone, id);
    clone.git('checkout', '--theirs', 'a.txt');
    expect(clone.read('a.txt')).toBe(lines({ 2: 'agent' }));
  });

  it('leaves a cherry-pick to abort or to continue, and knows the work once it is resolved', async () => {
    const { clone, id } = await scene(`touch first; git add .; git commit -qm First; ${FIX}`);
    clone.commit({ 'a.txt': lines({ 2: 'mine' }) });
    write(clone, 'b.txt', 'elsewhere\n');
    const before = stateOf(clone);
    const ran = await conflicts(clone, id, '--commit');
    expect(status(clone)).toEqual(['UU a.txt', ' M b.txt']);
    await refuses(clone, /git cherry-pick is unfinished/, id);
    await undo(clone, ran);
    expect(stateOf(clone)).toEqual(before);

    await conflicts(clone, id, '--commit');
    write(clone, 'a.txt', lines({ 2: 'both' }));
    clone.git('add', 'a.txt');
    clone.git('-c', 'core.editor=true', 'cherry-pick', '--continue');
    expect([subjects(clone).slice(0, 3), status(clone)]).toEqual([['The task', 'Fix line two', 'First'], [' M b.txt']]);
    expect((await applies(clone, id, '--commit')).stdout).toMatch(/already there/);
  });

  it('stashes the edits that are in the way of a cherry-pick, and they come back as they were', async () => {
    const { clone, id } = await scene();
    clone.commit({ 'a.txt': lines({ 2: 'mine' }) });
    write(clone, 'a.txt', lines({ 2: 'mine', 7: 'staged' }));
    clone.git('add', 'a.txt');
    write(clone, 'a.txt', lines({ 2: 'mine', 7: 'staged', 12: 'unstaged' }));
    write(clone, 'new.txt', 'untracked\n');
    const before = stateOf(clone);
    await undo(clone, await conflicts(clone, id, '--commit'));
    expect(stateOf(clone)).toEqual(before);
  });

  it.each(MODES)('leaves the conflicts that have no markers as git does, %s', async (_, flags) => {
    const command = `rm a.txt; echo edit >> b.txt; printf 'x\\0agent' > bin; mkdir both; touch both/in`;
    const { clone, id } = await scene(command, { ...FILES, 'b.txt': 'b\n', bin: 'x\0' });
    clone.git('rm', 'b.txt');
    clone.commit({ 'a.txt': 'mine\n', bin: 'x\0mine', both: 'a file\n' });
    const before = stateOf(clone);
    const ran = await conflicts(clone, id, ...flags);
    expect(status(clone)).toEqual(expect.arrayContaining(['UD a.txt', 'DU b.txt', 'UU bin']));
    expect(['a.txt', 'b.txt', 'bin', 'both/in'].map((name) => clone.read(name))).toEqual([
      'mine\n',
      'b\nedit\n',
      'x\0mine',
      '',
    ]);
    await undo(clone, ran);
    // An older git leaves the file that it moved out of a folder's way.
    rmSync(join(clone.path, 'both~HEAD'), { force: true });
    expect(stateOf(clone)).toEqual(before);
  });
});

describe.each(MODES)('onto uncommitted edits, %s', (_, flags) => {
  const isCommitted = flags.length > 0;

  it('merges those in the same file, and a partly staged file stays so', async () => {
    const { clone, id } = await scene();
    write(clone, 'a.txt', lines({ 7: 'staged' }));
    clone.git('add', 'a.txt');
    write(clone, 'a.txt', lines({ 7: 'staged', 12: 'unstaged' }));
    await applies(clone, id, ...flags);
    const agent = isCommitted ? { 2: 'agent' } : {};
    expect([clone.git('show', 'HEAD:a.txt'), clone.git('show', ':a.txt'), clone.read('a.txt')]).toEqual([
      lines(agent).trim(),
      lines({ ...agent, 7: 'staged' }).trim(),
      lines({ 2: 'agent', 7: 'staged', 12: 'unstaged' }),
    ]);
  });

  it('conflicts with those that overlap, tracked, untracked or ignored, and can be undone', async () => {
    const { clone, id } = await scene(`${FIX}; echo agent > ignored; echo same > same`);
    write(clone, '.git/info/exclude', 'ignored\n');
    write(clone, 'b.txt', 'staged\n');
    clone.git('add', 'b.txt');
    const mine = { 'a.txt': lines({ 2: 'mine' }), 'new.txt': 'untracked\n', ignored: 'precious\n', same: 'same\n' };
    for (const [name, content] of Object.entries({ ...mine, apart: 'apart\n' })) write(clone, name, content);
    const before = stateOf(clone);
    const ran = await conflicts(clone, id, ...flags);
    expect(status(clone)).toEqual(expect.arrayContaining(['UU a.txt', 'M  b.txt', 'AA ignored', 'AA new.txt']));
    expect(clone.read('ignored')).toMatch(/^<+ yours\nprecious\n=+\nagent\n>+/);
    clone.git('checkout', '--ours', 'a.txt');
    expect(clone.read('a.txt')).toBe(mine['a.txt']);
    await undo(clone, ran);
    expect(stateOf(clone)).toEqual(before);
  });

  it('sees an edit that git was told to assume away', async () => {
    const { clone, id } = await scene();
    clone.git('update-index', '--assume-unchanged', 'a.txt');
    write(clone, 'a.txt', lines({ 12: 'hidden' }));
    await applies(clone, id, ...flags);
    expect(clone.read('a.txt')).toBe(lines({ 2: 'agent', 12: 'hidden' }));
  });

  it('refuses to put a file where an ignored folder is, or a folder where an ignored file is', async () => {
    const { clone, id } = await scene('touch cache; mkdir out; touch out/x');
    write(clone, '.git/info/exclude', 'cache\nout\n');
    write(clone, 'cache/deep/precious', 'precious');
    write(clone, 'out', 'precious');
    await refuses(clone, /move cache\/deep\/precious, out out of the work's way/, id, ...flags);
  });

  it('puts everything back if it is interrupted while it writes', async () => {
    const { clone, id } = await scene(`${FIX}; echo last > z.slow`);
    const waiting = join(tempDir(), 'waiting');
    // It waits only in the checkout itself, and tells the pid of the git that runs it.
    const filter = `if [ -e .git ]; then echo $PPID > ${waiting}; while kill -0 $PPID; do sleep 0.05; done; fi; cat`;
    clone.git('config', 'filter.slow.smudge', filter);
    write(clone, '.git/info/attributes', '*.slow filter=slow\n');
    write(clone, 'a.txt', lines({ 12: 'mine' }));
    const before = stateOf(clone);
    const cli = hub.startCli(['apply', id, ...flags], { cwd: clone.path });
    const gitPid = await until(() => Number(readFileSync(waiting, 'utf8')));
    expect(clone.read('a.txt')).toContain('agent');
    cli.signal('SIGINT');
    process.kill(gitPid, 'SIGINT');
    expect((await cli.exited).code).toBe(1);
    expect(stateOf(clone)).toEqual(before);
    const [, copy] =
      /a copy of your uncommitted edits is in (\S+)\n.*nothing was applied: git read-tree was interrupted/.exec(
        cli.stderr,
      ) ?? [];
    expect(clone.git('show', `${copy}:a.txt`)).toContain('mine');
  });
});

describe('with local changes', () => {
  /** The user has an unpushed commit, an edit and an untracked file, and the task starts from all of them. */
  async function localScene(command: string) {
    const origin = createRepository(FILES);
    const clone = cloneOf(origin);
    clone.commit({ 'b.txt': 'unpushed\n' });
    write(clone, 'a.txt', lines({ 12: 'mine' }));
    write(clone, 'draft.txt', 'draft\n');
    const flags = ['--name', 'The task', '--repo', `file://${origin.path}`, '--local-changes'];
    const { stdout, stderr } = await hub.cli(['submit', ...flags, '--', command], { cwd: clone.path });
    expect(stdout, stderr).not.toBe('');
    return { origin, clone, id: (await hub.untilStatus(stdout.trim(), 'completed', 40_000)).id };
  }

  it.each(MODES)("brings the agent's changes, and never the user's again, %s", async (_, flags) => {
    const { origin, clone, id } = await localScene(FIX);
    write(clone, 'a.txt', lines({ 12: 'mine, and later' }));
    rmSync(join(clone.path, 'draft.txt'));
    await applies(clone, id, ...flags);
    expect(clone.read('a.txt')).toBe(lines({ 2: 'agent', 12: 'mine, and later' }));
    expect(status(clone)).toEqual(flags.length > 0 ? [' M a.txt'] : [' M a.txt', '?? new.txt']);
    expect(subjects(clone)).toEqual([...(flags.length > 0 ? ['The task', 'Fix line two'] : []), 'Change', 'Change']);

    origin.commit({ 'theirs.txt': '' });
    const workspace = { repo: `file://${origin.path}`, ref: 'trunk' };
    const moved = await hub.run({ follow_up_of: id, workspace, command: 'touch more' });
    const colleague = cloneOf(origin);
    await applies(colleague, moved.id, ...flags);
    colleague.git('add', '.');
    expect(colleague.git('diff', '--name-only', 'origin/trunk')).toBe('a.txt\nmore\nnew.txt');
    expect(colleague.read('a.txt')).toBe(lines({ 2: 'agent' }));
  });

  it('applies work on top of the uncommitted edits as edits, and as commits once those are committed', async () => {
    const { clone, id } = await localScene(`${setLine(12, 'mine, improved')}; echo more >> draft.txt`);
    await refuses(clone, /in a.txt, draft.txt the work builds on edits that you have not committed/, id, '--commit');
    await applies(clone, id);
    expect([clone.read('a.txt'), clone.read('draft.txt')]).toEqual([lines({ 12: 'mine, improved' }), 'draft\nmore\n']);
    clone.commit({ 'a.txt': lines({ 12: 'mine' }), 'draft.txt': 'draft\n' });
    await applies(clone, id, '--commit');
    expect(clone.git('show', '--format=%s', '--shortstat')).toMatch(/^The task\s+2 files changed, 2 insertions/);
  });

  it.each(MODES)('leaves them alone if the agent went back behind them, %s', async (_, flags) => {
    const { clone, id } = await localScene(`git reset -q --hard origin/trunk; git clean -qfd; ${FIX}`);
    const { work } = await hub.client.checkpoint(id);
    expect(work?.local?.commit).toBe(work?.base_commit);
    await applies(clone, id, ...flags);
    expect(['a.txt', 'b.txt', 'draft.txt'].map((name) => clone.read(name))).toEqual([
      lines({ 2: 'agent', 12: 'mine' }),
      'unpushed\n',
      'draft\n',
    ]);
  });

  it.each(MODES)("takes out an uncommitted file of the user's that the agent removed, %s", async (_, flags) => {
    const { clone, id } = await localScene('rm draft.txt');
    const { stdout } = await applies(clone, id, '--json', ...flags);
    expect(status(clone)).toEqual([' M a.txt']);
    expect(clone.git('show', `${JSON.parse(stdout).safety_copy}:draft.txt`)).toBe('draft');
  });
});

describe.each(MODES)('in any kind of checkout, %s', (_, flags) => {
  const treeOfWork = (clone: Repository, id: string) => clone.git('rev-parse', `muster/${id}.1/work^{tree}`);

  it('brings renames, removals, modes, links, binary files and odd names, whatever the settings and hooks', async () => {
    const command = `git mv a.txt moved.txt; rm -r deep; echo file > deep; chmod +x b.txt; ln -s b.txt link
      rm kind; mkdir kind; printf '\\0\\377' > kind/binary
      for name in ' "é" *' ':(top)x' -n "$(printf 'two\\nlines')" "$(printf 'latin\\351')"; do echo odd > "./$name"; done`;
    const origin = createRepository({ ...FILES, kind: 'a file\n' }, '--object-format=sha256');
    const id = await workOn(origin, command);
    const main = cloneOf(origin);
    const clone = openRepository(tempDir());
    main.git('worktree', 'add', '--detach', clone.path);
    clone.commit({ extra: '' });
    const settings = `color.ui=always diff.noprefix=true diff.external=false core.splitIndex=true merge.ff=only
      log.showSignature=true status.showUntrackedFiles=no core.abbrev=5 user.useConfigOnly=true diff.relative=true`;
    for (const setting of settings.split(/\s+/)) main.git('config', ...setting.split('='));
    for (const hook of ['pre-commit', 'post-index-change', 'reference-transaction']) {
      chmodSync(write(main, `.git/hooks/${hook}`, `#!/bin/sh\ntouch ${main.path}/hooked\nexit 1\n`), 0o755);
    }
    await applies({ path: join(clone.path, 'deep') }, id, ...flags);
    expect((await applies(clone, id, ...flags)).stdout).toMatch(/already there/);
    expect([readlinkSync(join(clone.path, 'link')), existsSync(join(main.path, 'hooked'))]).toEqual(['b.txt', false]);
    rmSync(join(clone.path, 'extra'));
    clone.git('add', '--all');
    expect(clone.git('write-tree')).toBe(treeOfWork(clone, id));
  });

  it('keeps the line ends that autocrlf gives', async () => {
    const { origin, id } = await scene();
    const clone = cloneOf(origin, '--config', 'core.autocrlf=true', '--config', 'core.safecrlf=true');
    write(clone, 'a.txt', lines({ 12: 'mine' }).replaceAll('\n', '\r\n'));
    await applies(clone, id, ...flags);
    expect([clone.read('a.txt'), clone.read('new.txt')]).toEqual([
      lines({ 2: 'agent', 12: 'mine' }).replaceAll('\n', '\r\n'),
      'new\r\n',
    ]);
  });

  it('works inside a shallow, sparse checkout, and refuses to go outside it', async () => {
    const { origin, id } = await scene();
    const outside = await workOn(origin, 'echo more >> deep/c.txt; touch deep/new');
    origin.commit({ 'later.txt': '' });
    const clone = cloneOf(origin, '--depth=1');
    clone.git('sparse-checkout', 'init', '--cone');
    await refuses(clone, /deep\/c.txt, deep\/new, outside the sparse checkout/, outside, ...flags);
    await applies(clone, id, ...flags);
    expect(existsSync(join(clone.path, 'deep'))).toBe(false);
    expect(status(clone)).toEqual(flags.length > 0 ? [] : [' M a.txt', '?? new.txt']);
  });

  it('moves the commit of a submodule in the index', async () => {
    const inner = createRepository({ inner: '' });
    const [first, second] = [inner.git('rev-parse', 'HEAD'), inner.commit({ inner: 'more' })];
    const origin = createRepository(FILES);
    origin.git('-c', 'protocol.file.allow=always', 'submodule', 'add', inner.path, 'sub');
    origin.git('commit', '--message', 'Add a submodule');
    const id = await workOn(origin, `git update-index --cacheinfo 160000,${first},sub; git commit -qm Back`);
    expect(origin.git('rev-parse', ':sub')).toBe(second);
    await applies(origin, id, ...flags);
    expect(origin.git('rev-parse', ':sub')).toBe(first);
    expect((await applies(origin, id, ...flags)).stdout).toMatch(/already there/);
  });

  it.skipIf(!findTool('lfs'))('writes the content of Git LFS files', async () => {
    const origin = createRepository({ '.gitattributes': '*.bin filter=lfs diff=lfs merge=lfs -text\n' });
    origin.git('lfs', 'install', '--local');
    origin.commit({ 'old.bin': 'old' });
    const id = await workOn(origin, `printf 'new\\0content' > new.bin; printf changed > old.bin`);
    origin.commit({ 'moved.txt': '' });
    expect((await applies(cloneOf({ path: origin.path }, '-c', 'filter.lfs.required=false'), id)).stderr).toMatch(
      /Git LFS is not set up/,
    );
    await applies(origin, id, ...flags);
    expect([origin.read('new.bin'), origin.read('old.bin')]).toEqual(['new\0content', 'changed']);
  });
});

describe('refusals and remarks', () => {
  it('refuses a checkout that cannot take the work', async () => {
    const { origin, clone, id } = await scene();
    const says = async (place: { path: string }, ...args: string[]) => (await apply(place, id, ...args)).stderr;
    expect(await says({ path: tempDir() })).toMatch(/inside a clone/);
    expect(await says(cloneOf(origin, '--bare'))).toMatch(/bare repository; --worktree/);
    const unrelated = createRepository({ 'a.txt': lines() });
    await refuses(unrelated, /lacks the commit.*git fetch first/, id);
    unrelated.git('remote', 'add', 'other', origin.path);
    await refuses(unrelated, /shares no history/, id);

    const lock = write(clone, '.git/index.lock', '');
    await refuses(clone, /another git is at work/, id);
    rmSync(lock);
    clone.git('config', 'commit.gpgSign', 'true');
    clone.git('config', 'gpg.program', 'false');
    await refuses(clone, /failed to sign/, id, '--commit');
    clone.git('config', 'commit.gpgSign', 'false');
    origin.commit({ 'b.txt': '' });
    clone.git('pull', '--no-rebase', '--no-ff', '--no-commit');
    await refuses(clone, /git merge is unfinished/, id);
  });

  it('puts the edits back if git cannot go on with a cherry-pick, or cannot move the branch', async () => {
    const { origin, clone, id } = await scene(`touch first; git add .; git commit -qm First; ${FIX}`);
    clone.commit({ 'a.txt': lines({ 2: 'mine' }) });
    write(clone, 'b.txt', 'staged\n');
    clone.git('add', 'b.txt');
    write(clone, 'b.txt', 'unstaged\n');
    const lock = write(clone, '.git/refs/heads/trunk.lock', '');
    await refuses(clone, /nothing was applied.*trunk.lock/, await workOn(origin, 'touch other'), '--commit');
    rmSync(lock);
    clone.git('config', 'commit.gpgSign', 'true');
    clone.git('config', 'gpg.program', 'false');
    await refuses(clone, /nothing was applied.*failed to sign/, id, '--commit');
    expect([clone.git('stash', 'list'), existsSync(join(clone.path, '.git/sequencer'))]).toEqual(['', false]);
  });

  it('remarks on failed checks, a rejection, work set aside and ignored files, and on no change', async () => {
    const origin = createRepository({ ...FILES, '.gitignore': '*.log\n' });
    const command = `echo x > b.txt; git stash -q; touch kept.log; git add -f kept.log; ${FIX}`;
    const { id } = await hub.run({ command, verify: ['false'], max_retries: 0, workspace: { repo: origin.path } });
    await hub.client.review(id, { verdict: 'rejected', note: 'wrong line' });
    expect((await applies(origin, id)).stderr).toMatch(
      /failed its checks.*rejected by \S+: wrong line.*set aside.*git ignores the work's new kept.log/s,
    );
    expect((await applies(origin, await workOn(origin, 'true'))).stdout).toMatch(/changed nothing/);
    await refuses(origin, /no workspace/, (await hub.run({ command: 'true' })).id);
  });

  it('takes incomplete work only by its generation', async () => {
    const clone = createRepository(FILES);
    const peer = await startPeer(hub, { runners: [{ name: 'scripted' }] });
    const { id } = await hub.client.submit({ runner: 'scripted', workspace: { repo: clone.path } });
    const attempt = await peer.accept();
    await refuses(clone, /is still \w+; muster wait/, id);
    const body = '--- /dev/null\n+++ b/part\n@@ -0,0 +1 @@\n+a part\n';
    await hub.fetch(`/api/attempts/${id}/1/artifacts/changes.patch`, { method: 'PUT', body });
    const warnings = [{ code: 'work_not_saved', message: 'The checkout stays' }];
    const result = { warnings, base_commit: clone.git('rev-parse', 'HEAD') };
    await peer.finish(attempt, { outcome: 'partial_pass', result });
    await refuses(clone, /lacks some of the work.*--generation 1.*The checkout stays/, id);
    await applies(clone, id, '--generation', '1');
    expect(clone.read('part')).toBe('a part\n');
  });
});

it("opens a running task's work beside the user's, and applies it here only by its generation", async () => {
  const clone = createRepository(FILES);
  const gate = join(tempDir(), 'gate');
  const command = `${FIX}; until [ -e ${gate} ]; do sleep 0.05; done`;
  const { id } = await hub.client.submit({ command, workspace: { repo: clone.path } });
  await until(async () => (await (await hub.client.artifact(id, 'changes.patch')).text()).includes('+new'));
  await refuses(clone, /still running.*--worktree/, id);
  for (const folder of ['deep', 'a.txt/x']) await refuses(clone, /is not an empty folder/, id, '--worktree', folder);

  write(clone, 'a.txt', lines({ 12: 'mine' }));
  const before = stateOf(clone);
  const beside = openRepository(join(tempDir(), 'new/beside'));
  const { stdout, stderr } = await applies(clone, id, '--worktree', beside.path, '--json');
  expect(JSON.parse(stdout)).toMatchObject({ worktree: beside.path, commit: beside.git('rev-parse', 'HEAD') });
  expect(stderr).toMatch(/the attempt is still running/);
  expect([beside.read('a.txt'), beside.read('new.txt'), stateOf(clone)]).toEqual([
    lines({ 2: 'agent' }),
    'new\n',
    before,
  ]);

  await applies(clone, id, '--generation', '1');
  expect(clone.read('a.txt')).toBe(lines({ 2: 'agent', 12: 'mine' }));
  await hub.client.cancel(id);
});

describeRelease('with a released hub and sidecar', () => {
  it('applies the patch, as edits, as a commit or beside a bare repository', async () => {
    const old = await startReleasedHub();
    await startReleasedSidecar(old);
    const origin = createRepository(FILES);
    const command = `${FIX}; printf 'trailing \\r\\n\\0' > binary`;
    const { id } = await old.run({ name: 'Old work', command, workspace: { repo: origin.path } });
    origin.commit({ 'a.txt': lines({ 10: 'moved' }) });
    for (const [, flags] of MODES) {
      const clone = cloneOf(origin, '--config', 'apply.whitespace=error');
      expect(await old.cli(['apply', id, ...flags], { cwd: join(clone.path, 'deep') })).toMatchObject({ code: 0 });
      expect([clone.read('a.txt'), clone.read('binary'), subjects(clone)[0]]).toEqual([
        lines({ 2: 'agent', 10: 'moved' }),
        'trailing \r\n\0',
        flags.length > 0 ? 'Old work' : 'Change',
      ]);
    }
    const beside = openRepository(tempDir());
    await old.cli(['apply', id, '--worktree', beside.path], { cwd: cloneOf(origin, '--bare').path });
    expect(beside.read('a.txt')).toBe(lines({ 2: 'agent' }));
  });
});
