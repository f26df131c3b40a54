/** @module-tag slow */
import { beforeAll, describe, expect, it } from 'vitest';
import { asAgent, warningOf } from '../e2e/fixtures/work.js';
import { findTool } from '../support/index.js';
import { type Gitea, startGitea } from './gitea.js';
import { startFleet } from './rig.js';

const program = findTool('gitea');
const BRANCH = 'muster/topic';
const RED = { verify: ['false'], max_iterations: 1 };
let gitea: Gitea;

async function openScene() {
  const repository = await gitea.createRepository({ 'old.txt': 'old\n' });
  const { repo, clone, fetched, api } = repository;
  const { hub, land } = await startFleet(gitea);
  const run = (script: string, more = {}) => hub.run({ ...asAgent(script), prompt: script, ...more });
  const on = (workspace = {}) => ({ workspace: { repo, ...workspace } });
  return {
    ...{ ...repository, hub, land, run, on },
    propose: (script: string, workspace = {}, more = {}) =>
      run(script, { ...on({ branch: BRANCH, pull_request: true, ...workspace }), ...more }),
    follow: ({ id }, script: string, more = {}) => run(script, { follow_up_of: id, ...more }),
    files: (branch = BRANCH) => fetched('ls-tree', '--name-only', `origin/${branch}`).replaceAll('\n', ' '),
    text: (file: string) => fetched('show', `origin/${BRANCH}:${file}`),
    deleteBranch: () => api('DELETE', `/branches/${BRANCH}`),
    asPerson(...commands: string[][]) {
      fetched('checkout', '-B', 'mine', `origin/${BRANCH}`);
      for (const command of commands) clone.git(...command);
      clone.git('push', '--force', 'origin', `mine:${BRANCH}`);
    },
  };
}

const AMEND = ['commit', '--all', '--amend', '--no-edit'];

describe.skipIf(!program)('a named branch on Gitea', { timeout: 180_000 }, () => {
  beforeAll(async () => {
    gitea = await startGitea(program, []);
  }, 120_000);

  it('gets only what is new after a rebase or an amend, also from later steps and retries', async () => {
    const { hub, api, propose, follow, asPerson, files, text, land, fetched } = await openScene();
    const first = await propose('echo 1 > a.txt; echo j > junk.txt; echo m > mess.txt');
    await api('POST', '/contents/main.txt', { content: btoa('main') });
    asPerson(['rebase', 'origin/main']);
    const second = await follow(first, 'rm junk.txt; echo 2 > a.txt');
    expect([files(), text('a.txt')]).toEqual(['a.txt main.txt mess.txt old.txt', '2']);

    asPerson(['rm', 'mess.txt'], AMEND);
    const third = await follow(second, 'echo b > b$(od -An -N4 -tx4 /dev/urandom | tr -d " ").txt', RED);
    const once = files();
    expect(once).toMatch(/^a\.txt b\w+\.txt main\.txt old\.txt$/);
    await hub.client.retry(third.id, { fresh: true });
    await hub.untilStatus(third.id, 'partial_pass');
    expect(files()).toMatch(/^a\.txt b\w+\.txt main\.txt old\.txt$/);
    expect(files()).not.toBe(once);

    const last = await follow(third, 'rm b*.txt; echo 3 > a.txt');
    const tip = fetched('rev-parse', `origin/${BRANCH}`);
    expect([files(), text('a.txt')]).toEqual(['a.txt main.txt old.txt', '3']);
    expect((await land(last.id, { pull_request: true })).status).toBe('completed');
    expect(fetched('rev-parse', `origin/${BRANCH}`)).toBe(tip);
  });

  it('gets nothing on a conflict with a rewritten commit, or from a fresh retry, until the agent has the branch', async () => {
    const { hub, clone, propose, follow, asPerson, files, text, on } = await openScene();
    const first = await propose('echo 1 > a.txt; echo j > junk.txt; echo $$ > now.txt', {}, RED);
    asPerson(['rm', 'junk.txt'], AMEND);
    clone.commit({ 'a.txt': 'theirs\n' });
    clone.git('push', 'origin', `mine:${BRANCH}`);
    await hub.client.retry(first.id, { fresh: true });
    expect(warningOf(await hub.untilStatus(first.id, 'partial_pass'), 'push_failed')).toContain(
      'cannot tell what is new',
    );

    const other = await propose('echo 1 > b.txt; echo m > mess.txt');
    asPerson(['rm', 'mess.txt'], AMEND);
    clone.commit({ 'b.txt': 'theirs\n' });
    clone.git('push', 'origin', `mine:${BRANCH}`);
    const clash = await follow(other, 'echo 2 > b.txt');
    expect(warningOf(clash, 'push_failed')).toContain(`conflicts with other commits on ${BRANCH} in b.txt`);
    await follow(clash, 'echo both > b.txt', on({ ref: BRANCH }));
    expect([files(), text('b.txt')]).toEqual(['a.txt b.txt now.txt old.txt', 'both']);
  });

  it.each([
    ['merge', undefined],
    ['squash', undefined],
    ['squash', 'main'],
  ])('begins again with only what is new after a %s and its deletion, with the ref %s', async (Do, ref) => {
    const { propose, follow, asPerson, merge, deleteBranch, files, pulls, on, fetched } = await openScene();
    const first = await propose('echo a > a.txt; echo j > junk.txt; echo k > keep.txt');
    asPerson(['rm', 'junk.txt'], ['commit', '--message', 'No junk']);
    await merge(1, { Do });
    await deleteBranch();
    const idle = await follow(first, 'true');
    expect([warningOf(idle, 'push_failed'), fetched('ls-remote', 'origin', BRANCH)]).toEqual([undefined, '']);

    const next = await follow(idle, 'echo b > b.txt; rm keep.txt', on({ ref }));
    expect([files(), fetched('rev-parse', `origin/${BRANCH}^@`)]).toEqual([
      'a.txt b.txt old.txt',
      fetched('rev-parse', 'origin/main'),
    ]);
    await follow(next, 'echo c > c.txt');
    expect([files(), (await pulls()).length]).toEqual(['a.txt b.txt c.txt old.txt', 2]);
  });

  it('gets all of the work again if it was deleted and not merged', async () => {
    const { propose, follow, deleteBranch, files } = await openScene();
    const first = await propose('echo a > a.txt');
    await deleteBranch();
    await follow(first, 'echo b > b.txt');
    expect(files()).toBe('a.txt b.txt old.txt');
  });

  it("takes no commits from a stranger's base, and leaves the title and the state to the thread that opened it", async () => {
    const { run, on, propose, follow, files, api, pulls } = await openScene();
    const raw = await run('echo e > e.txt; git add .; git commit -m "Fixes #1"', on({ push: true }));
    const draft = await propose('echo v > v.txt', {}, RED);
    const smuggler = await propose('echo s > s.txt', { ref: `muster/${raw.id}` });
    expect(warningOf(smuggler, 'push_failed')).toContain(`neither ${BRANCH} nor main has`);
    await propose('echo o > o.txt');
    expect([files(), (await pulls())[0].title]).toEqual(['o.txt old.txt v.txt', 'WIP: echo v > v.txt']);
    await follow(draft, 'true', { verify: ['true'] });
    expect((await pulls())[0].title).toBe('echo v > v.txt');

    await api('POST', '/contents/p.txt', { new_branch: 'muster/theirs', content: btoa('p') });
    await api('POST', '/pulls', { head: 'muster/theirs', base: 'main', title: 'Mine' });
    await propose('echo r > r.txt', { branch: 'muster/theirs' }, RED);
    expect(await api('GET', '/pulls/2')).toMatchObject({ title: 'Mine', body: expect.stringContaining('r.txt') });

    const reserved = { branch: `muster/${raw.id}` };
    expect((await propose('true', reserved)).failure.message).toContain(`reserved for task ${raw.id}`);
    expect(warningOf(await follow(draft, 'true', on(reserved)), 'push_failed')).toContain('reserved for task');
  });

  it("is named after the thread's first task, and is not described by a step that a later one has followed", async () => {
    const { run, on, follow, land, pulls } = await openScene();
    const first = await run('echo a > a.txt', on());
    const second = await follow(first, 'echo b > b.txt');
    const third = await follow(second, 'echo c > c.txt', { ...on({ pull_request: true }), ...RED });
    expect(third.result.branch).toBe(`muster/${first.id}`);
    expect((await land(first.id, { pull_request: true })).failure).toMatchObject({
      code: 'landing_refused',
      message: expect.stringContaining(`later step ${third.id}`),
    });
    expect(await pulls()).toMatchObject([{ draft: true }]);
  });

  it('loses a file that a chain removes, by way of a task that did not push', async () => {
    const { run, on, files } = await openScene();
    const first = await run('echo d > d.txt', on({ branch: BRANCH }));
    const second = await run('echo e > e.txt', { starts_from: [first.id] });
    await run('rm d.txt', { starts_from: [second.id], ...on({ branch: BRANCH }) });
    expect(files()).toBe('e.txt old.txt');
  });

  it.each([true, false])('opens the next pull request against the same base (deleted: %s)', async (isDeleted) => {
    const { clone, propose, follow, on, merge, pulls, deleteBranch, fetched } = await openScene();
    clone.git('push', 'origin', 'main:release');
    const first = await propose('echo a > a.txt', { ref: 'release' });
    const second = await follow(first, 'echo b > b.txt', on({ ref: BRANCH }));
    await merge(1, { Do: 'merge' });
    if (isDeleted) await deleteBranch();
    await follow(second, 'echo c > c.txt');
    expect((await pulls())[0]).toMatchObject({ number: 2, base: { ref: 'release' } });
    expect(fetched('diff', '--name-only', `origin/release...origin/${BRANCH}`)).toBe('c.txt');
  });
});
