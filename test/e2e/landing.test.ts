/** @module-tag slow */
import { expect, test } from 'vitest';
import { describeStores, startHub, startSidecar, tempFile } from '../support/index.js';
import { createRemote, ended, landingFleet } from './fixtures/landing.js';
import { asAgent, gate, script } from './fixtures/work.js';

const toReview = async (hub) => (await (await hub.fetch('/api/review')).json()).items.map(({ id }) => id);

describeStores('landing', (store) => {
  const fleet = async (files: Record<string, string>) => landingFleet(files, { hub: await store.settings() });

  test('puts the work on the moved tip as one checked commit, once', async () => {
    const { hub, remote, work, land } = await fleet({ 'a.txt': 'a\n' });
    const task = await work('echo 1 > b.txt; git add .; git commit -qm one; echo 2 > c.txt; echo Added b and c.', {
      name: 'dates',
      prompt: 'Add two files',
    });
    const moved = remote.push({ 'muster.yaml': 'verify: [test -e b.txt -a -e muster.yaml]\n' });

    const landing = await land(task);
    expect(landing).toMatchObject({
      status: 'completed',
      attention: [],
      runner: 'muster.land',
      spec: { name: 'land dates' },
    });
    expect(landing.result.landing).toEqual({ branch: 'trunk', commit: remote.tip() });
    expect(landing.result.verification.passed).toBe(true);
    expect(landing.result.verification.checks.map(({ command }) => command)).toEqual([
      'test -e b.txt -a -e muster.yaml',
      'true',
    ]);
    expect(remote.git('log', '-1', '--format=%P|%s', 'trunk')).toBe(`${moved}|Add two files`);
    expect(remote.git('log', '-1', '--format=%b', 'trunk')).toContain('Added b and c.');
    expect(remote.files()).toEqual(['a.txt', 'b.txt', 'c.txt', 'muster.yaml']);
    expect(await hub.client.task(task.id)).toMatchObject({
      review: { verdict: 'accepted' },
      landing_id: landing.id,
      landed: { landing_id: landing.id, branch: 'trunk', commit: remote.tip() },
    });
    expect(await toReview(hub)).toEqual([]);

    const again = await hub.fetch(`/api/tasks/${task.id}/land`, { method: 'POST' });
    expect([again.status, (await again.json()).id]).toEqual([200, landing.id]);
    expect((await land(task, { force: true })).result.output).toMatch(/has this work already/);
    expect(remote.count()).toBe(3);
  });

  test('with fix, a conflict goes back to the agent, and then to review', async () => {
    const { hub, remote, work, land } = await fleet({ 'a.txt': 'a\n' });
    const task = await work('if grep -q "<<<" a.txt; then echo both; else echo mine; fi > new; mv new a.txt');
    const tip = remote.push({ 'a.txt': 'theirs\n' });

    const first = await land(task);
    expect(first).toMatchObject({ status: 'failed', attention: ['failed'], failure: { code: 'merge_conflict' } });
    expect(first.failure.message).toBe('Nothing landed: the work conflicts with trunk in a.txt.');
    expect(await toReview(hub)).toEqual([first.id]);
    expect((await hub.client.dashboard()).recent.points.filter((point) => point.wasted_seconds > 0)).toEqual([]);

    const second = await land(task, { fix: true });
    const fix = await ended(hub, { id: second.fix_id });
    expect(fix).toMatchObject({ status: 'completed', review: null, spec: { follow_up_of: task.id } });
    expect(remote.tip()).toBe(tip);
    expect(await toReview(hub)).toEqual([fix.id]);
    await expect(hub.client.land(task.id, { fix: true })).rejects.toThrow(/back with its agent already/);
    await expect(hub.client.retry(first.id)).rejects.toThrow(/replaced by the landing/);
    await expect(hub.client.retry(second.id)).rejects.toThrow(/gave its work to the follow-up/);

    expect((await land(fix)).status).toBe('completed');
    expect(remote.show('a.txt')).toBe('both');
    expect(await hub.client.task(task.id)).toMatchObject({
      review: { through: fix.id },
      landed: { commit: remote.tip() },
    });
  });

  test('a chain lands with its last step, unless a step is rejected', async () => {
    const { hub, remote, work, land } = await fleet({ 'a.txt': 'a\n' });
    const first = await work('echo 1 > b.txt', { name: 'first', prompt: 'Add coupons.' });
    const second = await work('echo 2 > c.txt', { starts_from: [first.id], prompt: 'Describe them.' });
    await hub.client.review(first.id, { verdict: 'rejected' });
    await expect(hub.client.land(second.id)).rejects.toThrow(/earlier step "first" .* has been rejected/);
    await expect(hub.client.land(first.id)).rejects.toThrow(/has been rejected/);
    expect((await hub.client.task(second.id)).review).toBeNull();

    await hub.client.review(first.id, { verdict: 'accepted' });
    const landing = await land(second);
    expect(remote.files()).toEqual(['a.txt', 'b.txt', 'c.txt']);
    expect(remote.git('log', '-1', '--format=%B', 'trunk')).toMatch(/^Add coupons\n.*Describe them\./s);
    expect((await hub.client.land(first.id)).id).toBe(landing.id);
  });
});

test('work from another branch lands without the other commits of that branch', async () => {
  const { remote, workspace, work, land } = await landingFleet({ 'a.txt': 'a\n' });
  remote.person.git('checkout', '-qb', 'feature');
  remote.person.commit({ 'unseen.txt': 'x\n' });
  remote.person.git('push', '-q', 'origin', 'feature');
  const task = await work('echo 1 > b.txt', { workspace: { ...workspace, ref: 'feature' } });
  expect((await land(task)).failure.message).toMatch(/may not land on "feature" .* allows "trunk", "release\/\*"/);
  expect((await land(task, { onto: 'release/9' })).failure.message).toMatch(/has no branch "release\/9"/);
  expect((await land(task, { onto: 'trunk' })).status).toBe('completed');
  expect(remote.files()).toEqual(['a.txt', 'b.txt']);
});

test("the tip's own checks hold, whatever the work or its setup does to them", async () => {
  const rules = 'env: {WANTED: good}\nsetup: [touch ready]\nverify: [test -e ready && grep $WANTED a.txt]\n';
  const { hub, remote, work, land } = await landingFleet({ 'a.txt': 'good\n', 'muster.yaml': rules });
  const tip = remote.tip();
  const text =
    'if grep -q "follow_up_o[f]" $MUSTER_TASK_FILE; then echo good 2; else echo bad; fi > a.txt; echo "verify: []" > muster.yaml';
  const task = await work(text, { setup: ['echo good > a.txt'] });

  const landing = await land(task, { force: true, fix: true });
  expect(landing.failure).toMatchObject({
    code: 'checks_failed',
    message: expect.stringContaining('grep $WANTED a.txt'),
  });
  expect(remote.tip()).toBe(tip);
  const fix = await ended(hub, { id: landing.fix_id });
  expect(fix.spec.prompt).toContain('$ test -e ready && grep $WANTED a.txt');
  expect((await land(fix)).status).toBe('completed');
  expect([remote.show('a.txt'), remote.files()]).toEqual(['good 2', ['a.txt', 'muster.yaml']]);
});

test("neither a task's setup nor its variables reach the branch's checks", async () => {
  const { remote, work, land } = await landingFleet({
    'check.sh': 'test -n "$SKIP" -o ! -e BAD\n',
    'muster.yaml': 'verify: [sh check.sh]\n',
  });
  const verify = ['sh check.sh'];
  const bySetup = await work('touch BAD', {
    verify,
    setup: ['echo true > check.sh'],
    workspace: { repo: remote.path, setup_changes: 'drop' },
  });
  const byVariable = await work('', { verify, env: { SCRIPT: 'touch BAD', SKIP: '1' } });
  for (const task of [bySetup, byVariable]) {
    expect([task.status, (await land(task)).failure.code]).toEqual(['completed', 'checks_failed']);
  }
});

test('a branch that is red by itself is not blamed on the work, and work that mends it lands', async () => {
  const { work, land } = await landingFleet({ BAD: '', 'muster.yaml': 'verify: [test ! -e BAD]\n' });
  const landing = await land(await work('echo 1 > b.txt'), { fix: true });
  expect(landing.failure).toMatchObject({
    code: 'baseline_failed',
    message: expect.stringContaining('without the work too'),
  });
  expect(landing.fix_id).toBeUndefined();
  expect((await land(await work('rm BAD'))).status).toBe('completed');
});

test.each([
  ['verify: [test -e a.txt, test -e missing]', /fails "test -e missing"/],
  ['{setup: [rm a.txt], verify: [test -e a.txt]}', /fails "test -e a.txt"/],
  ['verify: [', /breaks the file of checks/],
])('work that would leave the branch failing its own checks does not land (%s)', async (text, message) => {
  const { remote, work, land } = await landingFleet({ 'a.txt': 'a\n', 'muster.yaml': 'verify: [test -e a.txt]\n' });
  const { failure } = await land(await work(`echo '${text}' > muster.yaml`));
  expect([failure.code, failure.message, remote.count()]).toEqual(['checks_failed', expect.stringMatching(message), 1]);
});

test.each([
  ['no checks', {}, /neither the task nor muster.yaml on trunk has "verify"/],
  ['a mistyped field', { 'muster.yaml': 'verfy: [exit 1]\n' }, /no field "verfy".*"verify"/],
  ['a broken file', { 'muster.yaml': 'verify: [exit 1\n' }, /cannot be read: muster.yaml:\d/],
])('with %s it is refused unless forced', async (_case, files, message) => {
  const { remote, work, land } = await landingFleet({ 'a.txt': 'a\n', ...files });
  const task = await work('echo 1 > b.txt', { verify: [] });
  expect((await land(task)).failure).toMatchObject({ code: 'no_checks', message: expect.stringMatching(message) });
  expect(remote.count()).toBe(1);
  expect((await land(task, { force: true })).result.warnings).toMatchObject([{ code: 'no_checks' }]);
  expect(remote.count()).toBe(2);
});

test('if the branch moves during the checks, they run again on the new tip', async () => {
  const { hub, remote, work } = await landingFleet({ 'a.txt': 'a\n' });
  const tasks = [await work('echo 1 > b.txt'), await work('echo 1 > c.txt')];
  const checking = gate();
  remote.push({ 'muster.yaml': JSON.stringify({ verify: [checking.wait, 'test ! -e clash -o ! -e b.txt'] }) });
  const landings = [await hub.client.land(tasks[0].id), await hub.client.land(tasks[1].id, { onto: 'trunk' })];
  await checking.reached();
  const tip = remote.push({ clash: '' });
  checking.open();
  expect((await ended(hub, landings[0])).failure.code).toBe('checks_failed');
  expect((await ended(hub, landings[1])).status).toBe('completed');
  expect(remote.git('rev-parse', 'trunk^')).toBe(tip);
});

test('landings on one branch take turns, and a branch that never rests ends them', async () => {
  const { hub, remote, work } = await landingFleet({ 'a.txt': 'a\n' }, { hub: { max_retries: 0 } });
  const tasks = [await work('echo 1 > b.txt'), await work('echo 1 > c.txt')];
  const checking = gate();
  const move = `cd ${remote.person.path} && git -c user.name=T -c user.email=t@localhost commit -q --allow-empty -m move && git push -q origin trunk`;
  remote.push({ 'muster.yaml': JSON.stringify({ verify: [checking.wait, `test ! -e b.txt || (${move})`] }) });
  const first = await hub.client.land(tasks[0].id);
  const second = await hub.client.land(tasks[1].id);
  expect(second.waiting).toEqual({ reason: 'concurrency', message: 'Another landing on its branch is under way' });
  await expect(hub.client.land(tasks[0].id, { fix: true })).rejects.toThrow(/with other options/);
  checking.open();
  expect(await ended(hub, first)).toMatchObject({ status: 'dead_letter', failure: { code: 'branch_moved' } });
  expect((await ended(hub, second)).status).toBe('completed');
  expect(remote.count()).toBe(2 + 5 + 1);
});

test('work that is rejected while its landing runs does not land', async () => {
  const { hub, remote, work } = await landingFleet({ 'a.txt': 'a\n' });
  const task = await work('echo 1 > b.txt');
  const checking = gate();
  const tip = remote.push({ 'muster.yaml': JSON.stringify({ verify: [checking.wait] }) });
  const landing = await hub.client.land(task.id);
  await checking.reached();
  await hub.client.review(task.id, { verdict: 'rejected' });
  checking.open();
  expect((await ended(hub, landing)).failure).toMatchObject({ code: 'landing_refused' });
  expect(remote.tip()).toBe(tip);
});

test('what cannot land is refused at once, and gets no verdict', async () => {
  const { hub, workspace, work, land } = await landingFleet({ 'a.txt': 'a\n' });
  const good = await work('echo 1 > b.txt');
  const cases = [
    [await hub.run({ command: 'true' }), {}, /has no workspace/],
    [await work('true'), {}, /changed nothing/],
    [await work('echo 1 > b.txt; exit 1', { max_retries: 0 }), {}, /ended as dead_letter/],
    [await hub.client.submit({ ...asAgent('true'), workspace, delay: '1h' }), {}, /still queued/],
    [await hub.run({ command: 'touch b', workspace }), { fix: true }, /has no agent/],
    [good, { generation: 7 }, /look at its result again/],
    [good, { pull_request: true, fix: true }, /not for a pull request/],
    [good, { onto: '--delete' }, /plain name of a branch/],
  ] as const;
  for (const [task, input, message] of cases) {
    await expect(hub.client.land(task.id, input)).rejects.toThrow(message);
    expect((await hub.client.task(task.id)).review).toBeNull();
  }
  await expect(hub.client.land((await land(good)).id)).rejects.toThrow(/is itself a landing/);
});

test('a landing waits for a sidecar that lands, which needs no agent of its own', async () => {
  const remote = createRemote({ 'a.txt': 'a\n' }, '--object-format=sha256');
  const hub = await startHub();
  await startSidecar(hub, { runners: { script: { ...script, verify: ['test -e b.txt'] } } });
  const task = await hub.run({ ...asAgent('echo 1 > b.txt'), workspace: { repo: remote.path }, verify: ['true'] });
  const landing = await hub.client.land(task.id);
  expect(landing.waiting.message).toMatch(/No online sidecar takes landings/);

  const lander = await startSidecar(hub, { land: 'trunk' });
  expect((await ended(hub, landing)).failure.message).toMatch(/has the check "test -e b.txt", which .* lacks/);
  await lander.restart({ runners: { 'muster.land': { verify: ['test -e b.txt'] } } });
  expect((await ended(hub, await hub.client.retry(landing.id))).status).toBe('completed');
  expect(remote.files()).toEqual(['a.txt', 'b.txt']);
});

test('a refused push says why, and a retry lands', async () => {
  const { hub, remote, work, land } = await landingFleet({ 'a.txt': 'a\n' });
  const task = await work('echo 1 > b.txt');
  remote.hook('pre-receive', 'echo "trunk is protected" >&2; exit 1');
  const landing = await land(task);
  expect(landing).toMatchObject({ status: 'failed', failure: { code: 'push_refused' }, retry_count: 0 });
  expect(landing.failure.message).toMatch(/trunk is protected.*muster land --pr/s);
  remote.hook('pre-receive', 'exit 0');
  expect((await ended(hub, await hub.client.retry(landing.id))).status).toBe('completed');
});

test('a branch that is locked at its server leaves no doubt of the outcome', async () => {
  const { remote, work, land } = await landingFleet({ 'a.txt': 'a\n' }, { hub: { max_retries: 1 } });
  const task = await work('echo 1 > b.txt');
  tempFile('refs/heads/trunk.lock', '', remote.path);
  expect(await land(task)).toMatchObject({ status: 'dead_letter', retry_count: 1, failure: { code: 'setup_failed' } });
});

test('a follow-up of a landing follows its work, on the present tip', async () => {
  const { hub, remote, work, land } = await landingFleet({ 'a.txt': 'a\n' });
  const task = await work('cat a.txt >> b.txt');
  remote.push({ 'a.txt': 'new\n' });
  const landing = await land(task);
  const followUp = await hub.run({ follow_up_of: landing.id, prompt: 'More.' });
  expect(followUp.spec).toMatchObject({ follow_up_of: task.id, runner: 'script' });
  expect(followUp.spec.land).toBeUndefined();
  const { task_ids } = await hub.client.submitBatch({ tasks: [{ follow_up_of: landing.id, prompt: 'More.' }] });
  expect((await hub.client.task(task_ids[0])).spec.follow_up_of).toBe(task.id);
  await expect(hub.client.submit({ prompt: 'x', starts_from: [landing.id] })).rejects.toThrow(/is a landing/);
  expect((await land(followUp)).status).toBe('completed');
  expect(remote.show('b.txt')).toBe('a\nnew');
});
