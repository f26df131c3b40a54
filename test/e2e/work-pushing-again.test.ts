/** @module-tag slow */
import { expect, test } from 'vitest';
import { describeStores } from '../support/index.js';
import { ended, landingFleet } from './fixtures/landing.js';

test("a fresh retry replaces its first attempt's commits, whatever name they have, and never a person's", async () => {
  const { hub, remote, workspace, work } = await landingFleet({ 'a.txt': 'a\n' });
  const text = 'echo $MUSTER_GENERATION > a.txt; git -c user.name=Build -c user.email=build@localhost commit -qam work';
  const task = await work(text, { workspace: { ...workspace, push: true }, verify: ['false'], max_iterations: 1 });
  const branch = task.result.branch;
  const retry = async () => ended(hub, await hub.client.retry(task.id, { fresh: true }));
  expect([(await retry()).result.branch, remote.show('a.txt', branch)]).toEqual([branch, '2']);

  remote.person.git('pull', '--quiet', 'origin', branch);
  const theirs = remote.person.commit({ 'b.txt': 'mine\n' });
  remote.person.git('push', '--quiet', 'origin', `HEAD:${branch}`);
  expect([(await retry()).attention, remote.tip(branch)]).toEqual([['partial_pass', 'push_failed'], theirs]);
});

describeStores('a named branch', (store) => {
  test('that a person has amended gets only what a follow-up adds', async () => {
    const { hub, remote, workspace, work } = await landingFleet({ 'a.txt': 'a\n' }, { hub: await store.settings() });
    const task = await work('touch b.txt junk.txt', { workspace: { ...workspace, branch: 'muster/x' } });
    const { git } = remote.person;
    git('pull', '--quiet', 'origin', 'muster/x');
    git('rm', '--quiet', 'junk.txt');
    git('commit', '--quiet', '--amend', '--no-edit');
    git('push', '--quiet', '--force', 'origin', 'HEAD:muster/x');
    await hub.run({ follow_up_of: task.id, env: { SCRIPT: 'touch c.txt' } });
    expect(remote.files('muster/x')).toEqual(['a.txt', 'b.txt', 'c.txt']);
  });
});
