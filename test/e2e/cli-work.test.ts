/** @module-tag slow */
import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import {
  describeRelease,
  startHub,
  startPeer,
  startReleasedHub,
  startSidecar,
  type TestHub,
  tempDir,
  tempFile,
  until,
} from '../support/index.js';
import { queryStore } from './api-requests.js';
import { createRepository, type Repository } from './fixtures/repository.js';

let hub: TestHub;
beforeAll(async () => {
  hub = await startHub();
  await startSidecar(hub, { slots: 4, checkpoint_interval: '100ms' });
});

const sha256 = (text: string) => createHash('sha256').update(text).digest('hex');
const fetchInto = ({ path }: { path: string }, ...args: string[]) => hub.cli(['fetch', ...args], { cwd: path });
const refsOf = (repo: Repository) =>
  repo.git('for-each-ref', '--format=%(refname:lstrip=3)', 'refs/muster').split('\n');

/** A task that a scripted sidecar has taken, and a way to save checkpoints that a real one would not. */
async function scriptedTask(repo: Repository) {
  const runner = `scripted-${crypto.randomUUID()}`;
  const peer = await startPeer(hub, { runners: [{ name: runner }], capabilities: ['checkpoints'] });
  const { id } = await hub.client.submit({ runner, workspace: { repo: repo.path } });
  const attempt = await peer.accept();
  const base = repo.git('rev-parse', 'HEAD');
  let sequence = 0;
  const put = async (path: string, body: string) =>
    expect((await hub.fetch(`/api/attempts/${id}/1/checkpoint${path}`, { method: 'PUT', body })).ok).toBe(true);
  async function save(patch: string, changes = {}) {
    await put('/patch', patch);
    const empty = { branch: null, ref: null, asides: [], lfs: null, conflict: null, bundle: null };
    const work = { ...empty, base_commit: base, commit: base, head: base, patch: sha256(patch), ...changes };
    await put('', JSON.stringify({ sequence: ++sequence, work, session: null }));
  }
  return { id, base, save, put, finish: (report) => peer.finish(attempt, report) };
}

describe('with a real sidecar', () => {
  it('shows and fetches a running task, and a second fetch follows it to its end', async () => {
    const repo = createRepository({ 'a.txt': 'one\n' });
    const base = repo.git('rev-parse', 'HEAD');
    const gate = join(tempDir(), 'gate');
    const command = `echo stashed > a.txt; git stash -q; git switch -qc idea; echo side > b.txt; git add .; git commit -qm side
      git switch -q -; echo two >> a.txt; until [ -e ${gate} ]; do sleep 0.05; done
      git stash drop -q; git branch -m idea idea/kept; git commit -qam mine; echo three >> a.txt`;
    const { id } = await hub.client.submit({ command, workspace: { repo: repo.path } });
    await until(async () => (await (await hub.client.artifact(id, 'changes.patch')).text()).includes('+two'));

    const diff = await hub.cli(['diff', id, '--json']);
    expect(JSON.parse(diff.stdout)).toMatchObject({ base_commit: base, checkpoint: { late: false } });
    expect(diff.stderr).toMatch(
      /a checkpoint of attempt 1, saved .* ago; the attempt is still running\n.*muster fetch/,
    );
    expect((await hub.cli(['show', id])).stdout).toMatch(/Checkpoint +attempt 1.*Set aside\n.*a branch: idea\n/s);

    tempFile('a.txt', 'staged by the user\n', repo.path);
    repo.git('add', '.');
    const before = [repo.git('status', '--porcelain=v2', '--branch'), repo.read('a.txt')];
    expect((await fetchInto(repo, id.slice(-8))).stdout).toMatch(
      new RegExp(`muster/${id}.1/stash/0 +\\w{12} +a stash`),
    );
    expect([repo.git('status', '--porcelain=v2', '--branch'), repo.read('a.txt')]).toEqual(before);
    expect(refsOf(repo)).toEqual(['branch/idea', 'head', 'stash/0', 'work']);
    repo.git('reset', '--hard');
    repo.git('stash', 'apply', `muster/${id}.1/stash/0`);
    expect(repo.read('a.txt')).toBe('stashed\n');

    tempFile('gate', '', join(gate, '..'));
    await hub.untilStatus(id, 'completed');
    expect(await fetchInto(repo, id)).toMatchObject({ code: 0, stderr: '' });
    expect(refsOf(repo)).toEqual(['branch/idea/kept', 'head', 'work']);
    expect(repo.git('show', `muster/${id}.1/head:a.txt`, `muster/${id}.1/work:a.txt`)).toBe(
      'one\ntwo\none\ntwo\nthree',
    );
  });

  it('builds on earlier work by flags, with the repository of the earlier task', async () => {
    const repo = createRepository({ 'a.txt': 'one\n' });
    const submit = async (...args: string[]) => (await hub.cli(args, { cwd: repo.path })).stdout.trim();
    const first = await submit(
      'submit',
      '--repo',
      '.',
      '--ref',
      'trunk',
      '--setup-changes',
      'drop',
      '--',
      'touch first',
    );
    await hub.untilStatus(first, 'completed');
    repo.commit({ moved: '' });
    const held = await submit('submit', '--repo', repo.path, '--', 'touch other');
    const [stays, moves, merged] = await Promise.all([
      submit('follow-up', first.slice(-8), '--push', '--', 'ls'),
      submit('follow-up', first.slice(-8), '--ref', 'trunk', '--', 'ls'),
      submit('submit', '--starts-from', first.slice(-8), '--starts-from', held.slice(-8), '--submodules', '--', 'ls'),
    ]).then((ids) => Promise.all(ids.map((id) => hub.client.wait(id))));
    expect(stays.spec.workspace).toEqual({ repo: repo.path, ref: 'trunk', setup_changes: 'drop', push: true });
    expect(merged.spec).toMatchObject({ starts_from: [first, held], workspace: { repo: repo.path, submodules: true } });
    expect([stays, moves, merged].map(({ result }) => result.output.trim().split('\n'))).toEqual([
      ['a.txt', 'first'],
      ['a.txt', 'first', 'moved'],
      ['a.txt', 'first', 'moved', 'other'],
    ]);
  });
});

it('puts new Git LFS objects into the store of a clone, from any of its folders', async () => {
  const repo = createRepository({ 'deep/a.txt': '' });
  const content = 'large\r\n\0file';
  const oid = sha256(content);
  const name = `${oid.slice(0, 2)}/${oid.slice(2, 4)}/${oid}`;
  const { id, save } = await scriptedTask(repo);
  await save('', { lfs: repo.commit({ [name]: content }) });
  expect((await fetchInto(repo, id)).stderr).toMatch(/no Git LFS object: .*deep\/a.txt/);

  repo.git('mv', 'deep/a.txt', 'deep/b.txt');
  repo.git('rm', '--cached', '--force', 'deep/b.txt');
  repo.git('commit', '--message', 'Objects');
  await save('', { lfs: repo.git('rev-parse', 'HEAD') });
  expect((await fetchInto({ path: join(repo.path, 'deep') }, id)).stdout).toMatch(/lfs .* 1 Git LFS object/);
  expect(repo.read(`.git/lfs/objects/${name}`)).toBe(content);
});

it('does not pass an older checkpoint off as the work of a task that could not deliver', async () => {
  const { id, save, finish } = await scriptedTask(createRepository({ a: '' }));
  expect((await hub.cli(['diff', id])).stderr).toMatch(/running, and has saved no checkpoint yet/);
  await save('a part\n');
  const warnings = [{ code: 'work_not_saved', message: 'The checkout stays in /work' }];
  await finish({ outcome: 'partial_pass', result: { warnings } });
  expect(await hub.cli(['diff', id])).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(/lacks some of the work.*--generation 1.*stays in \/work/),
  });
  expect(await hub.cli(['diff', id, '--generation', '1'])).toMatchObject({
    stdout: 'a part\n',
    stderr: expect.stringMatching(/a checkpoint.*could not deliver/),
  });
});

it('says why it cannot fetch, and makes no ref', async () => {
  const repo = createRepository({ a: '' });
  const { id, base, save, put } = await scriptedTask(repo);
  const refuses = async (message: RegExp, clone: { path: string } = repo, task = id) =>
    expect(await fetchInto(clone, task)).toMatchObject({ code: 1, stdout: '', stderr: expect.stringMatching(message) });
  await Promise.all([
    refuses(/inside a clone/, { path: tempDir() }),
    refuses(/no workspace/, repo, (await hub.client.submit({ runner: 'absent' })).id),
    refuses(/no checkpoint yet/),
  ]);
  await save('', { base_commit: '1'.repeat(40) });
  await refuses(/lacks the commit 1{40}.*git fetch first/);
  const ref = `x ${base}\nupdate refs/heads/planted`;
  await save('', { asides: [{ kind: 'branch', name: '\x1b[2J', ref, commit: base }] });
  await refuses(/name that git does not allow/);

  await put('/bundle', 'a bundle');
  await save('', { bundle: sha256('a bundle') });
  await queryStore(
    hub,
    `UPDATE artifact_chunks SET bytes = x'612062756e676c65' WHERE bytes = x'612062756e646c65' RETURNING 1`,
  );
  await refuses(/damaged: its SHA-256/);
  expect(repo.git('for-each-ref', '--format=%(refname)')).toBe('refs/heads/trunk');
});

it('retries with new limits, and says which tasks have spent their budget', async () => {
  const peer = await startPeer(hub, { runners: [{ name: 'costly' }], slots: 2 });
  const tasks = [{ max_cost_usd: 1 }, { max_cost_usd: 2 }];
  const batch = await hub.client.submitBatch({ defaults: { runner: 'costly', max_retries: 0 }, tasks });
  const failure = { code: 'timeout', message: 'too slow' };
  for (const _ of tasks) await peer.finish(await peer.accept(), { outcome: 'failed', failure, usage: { cost_usd: 2 } });
  await peer.close();
  const [first, second] = batch.task_ids;
  const refusal = { code: 1, stderr: expect.stringMatching(new RegExp(`${first} has cost .*--max-cost-usd`)) };
  expect(await hub.cli(['retry', '--batch', batch.id, '--fresh'])).toMatchObject(refusal);
  const filter = ['--dead-letters', '--runner', 'costly'];
  expect(await hub.cli(['retry', ...filter])).toMatchObject({ ...refusal, stdout: '0 dead letters queued again\n' });

  await hub.cli(['retry', first, '--max-cost-usd', '3.5', '--timeout', '2h', '--max-iterations', '7']);
  expect((await hub.client.task(first)).spec).toMatchObject({ max_cost_usd: 3.5, timeout: '2h', max_iterations: 7 });
  expect(await hub.cli(['retry', ...filter, '--max-cost-usd', '4'])).toMatchObject({ code: 0 });
  expect(await hub.client.task(second)).toMatchObject({ status: 'queued', spec: { max_cost_usd: 4 } });
  expect(await hub.cli(['retry', first, '--timeout', '30'])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/--timeout: 30 has no unit/),
  });
});

describeRelease('with a released hub', () => {
  it('retries nothing with limits that it would ignore, and says that it keeps no commits', async () => {
    const old = await startReleasedHub();
    const repo = createRepository({ a: '' });
    const { id } = await old.client.submit({ command: 'true', workspace: { repo: repo.path } });
    await old.client.cancel(id);
    expect((await old.cli(['retry', id, '--fresh'])).stderr).toMatch(/too old for --fresh, so nothing was retried/);
    expect((await old.cli(['fetch', id], { cwd: repo.path })).stderr).toMatch(/too old to keep commits/);
    expect((await old.cli(['retry', id])).stdout).toBe(`${id} queued\n`);
  });
});
