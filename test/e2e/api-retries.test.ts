import { beforeAll, expect, it } from 'vitest';
import { describeStores, startHub, startPeer, type TestHub } from '../support/index.js';
import { post, problemOf } from './api-requests.js';

describeStores('retrying several tasks', (store) => {
  let hub: TestHub;
  let peer: Awaited<ReturnType<typeof startPeer>>;
  beforeAll(async () => {
    // The peer leaves some assignments unanswered, and must still get work after a slow test.
    hub = await startHub({ ...(await store.settings()), wake_timeout: '10m' });
    peer = await startPeer(hub, { slots: 100 });
  });

  const task = (name, fields = {}) => ({ name, command: 'true', max_retries: 0, ...fields });
  const statuses = (ids) => Promise.all(ids.map(async (id) => (await hub.client.task(id)).status));
  async function fail(id, code = 'exit_code') {
    const attempt = await peer.next('task_assign', ({ task_id }) => task_id === id);
    await peer.finish(attempt, { outcome: 'failed', failure: { code, message: 'No' } });
  }
  async function deadLetterWithChain() {
    const { id } = await hub.client.submit(task('first'));
    const tasks = [task('second', { depends_on: [id] }), task('third', { depends_on: ['second'] })];
    const batch = await hub.client.submitBatch({ tasks });
    await fail(id);
    await hub.untilStatus(batch.task_ids[1], 'cancelled');
    return { id, batch };
  }

  it('says that nothing of a batch was queued, and why, when it depends on a dead letter outside it', async () => {
    const { id, batch } = await deadLetterWithChain();
    expect(await hub.client.retryBatch(batch.id)).toMatchObject({
      retried: 0,
      refused: 2,
      refusals: [expect.stringContaining(`"first" (${id}), which ended as dead_letter`), expect.any(String)],
    });
    const told = await hub.cli(['retry', '--batch', batch.id]);
    expect(told).toMatchObject({ code: 1, stderr: expect.stringMatching(/0 tasks queued again\n.*retry that first/) });
  });

  it('retries the part of a batch that a filter or a list chooses', async () => {
    const tasks = [task('dead'), task('failed'), task('labelled', { labels: { team: 'web' } }), task('cancelled')];
    const { id, task_ids: ids } = await hub.client.submitBatch({ tasks });
    await fail(ids[0]);
    await fail(ids[1], 'invalid_output');
    await fail(ids[2]);
    await hub.client.cancel(ids[3]);
    await hub.client.review(ids[0], { verdict: 'accepted' });
    expect(await hub.client.retryTasks({ id: ids[0] })).toMatchObject({ retried: 0, passed_over: 1 });

    const filtered = await post(hub, `/api/batches/${id}/retry?status=failed`, {});
    expect(await filtered.json()).toMatchObject({
      id,
      retried: 1,
      counts: { failed: 0, dead_letter: 2, cancelled: 1 },
    });
    expect((await hub.cli(['retry', '--batch', id, '--label', 'team=web'])).stderr).toContain('1 task queued again');
    expect(await statuses([ids[0], ids[3]])).toEqual(['dead_letter', 'cancelled']);
    expect(await hub.client.retryTasks([ids[1], ids[0], ids[0]])).toEqual({
      retried: 1,
      refused: 1,
      refusals: [expect.stringContaining(`${ids[1]} is still`)],
      refused_ids: [ids[1]],
    });
    expect(await statuses([ids[3]])).toEqual(['cancelled']);
  });

  it('retries nothing when the choice is unclear', async () => {
    const { id, batch } = await deadLetterWithChain();
    const detail = async (path, body) => (await problemOf(post(hub, path, body))).detail;
    expect(await detail('/api/tasks/retry', {})).toContain('give task_ids or a filter');
    expect(await detail('/api/tasks/retry?status=failed', { task_ids: [id] })).toContain('together with a filter');
    expect(await detail('/api/tasks/retry', { task_ids: [id, 'none'] })).toContain('There is no task "none"');
    expect(await detail(`/api/batches/${batch.id}/retry`, { task_ids: [id] })).toContain('/api/tasks/retry');
    expect(await detail(`/api/batches/${batch.id}/retry?batch_id=other`, {})).toContain('names another batch');
    expect(await detail('/api/dead-letters/retry', { task_ids: [id] })).toContain('/api/tasks/retry');
    expect(await statuses([id])).toEqual(['dead_letter']);
  });

  it('mentions the cancelled dependents of a dead letter, and retries them with it when asked', async () => {
    const { id, batch } = await deadLetterWithChain();
    const byHand = await hub.client.submit(task('unwanted', { depends_on: [batch.task_ids[0]], delay: '1d' }));
    await hub.client.retryTasks([id, batch.task_ids[0], byHand.id]);
    await hub.client.cancel(byHand.id);
    await fail(id);
    await hub.untilStatus(batch.task_ids[0], 'cancelled');
    const first = await hub.client.cancelledDependents(id).page({ limit: 1 });
    const rest = await hub.client.cancelledDependents(id).page({ cursor: first.next_cursor });
    expect([...first.items, ...rest.items].map((each) => each.id)).toEqual(batch.task_ids);

    expect(await hub.client.retryDeadLetters({ id })).toEqual({ retried: 1, dependents_left: 2 });
    await fail(id);
    expect((await hub.cli(['retry', id])).stderr).toContain(`still cancelled: ${batch.task_ids.join(' ')};`);
    await fail(id);
    expect(await hub.cli(['retry', id, '--dependents', '--timeout', '7m'])).toMatchObject({ code: 0, stderr: '' });
    expect(await statuses([...batch.task_ids, byHand.id])).toEqual(['queued', 'queued', 'cancelled']);
    expect((await hub.client.task(batch.task_ids[0])).spec.timeout).not.toBe('7m');
    await fail(id);
    await hub.untilStatus(batch.task_ids[1], 'cancelled');
    expect(await hub.client.retryDeadLetters({ id }, { dependents: true })).toEqual({ retried: 3 });
  });

  it('passes over either verdict under every filter, and says so', { tags: ['slow'] }, async () => {
    const { id, task_ids: ids } = await hub.client.submitBatch({ tasks: [task('accepted'), task('rejected')] });
    for (const [at, verdict] of ['accepted', 'rejected'].entries()) {
      await fail(ids[at]);
      await hub.client.review(ids[at], { verdict });
    }
    for (const status of [undefined, ['dead_letter'], ['dead_letter', 'failed']]) {
      expect(await hub.client.retryTasks({ batch_id: id, status })).toEqual({
        retried: 0,
        passed_over: 2,
        passed_over_ids: ids,
      });
    }
    for (const flags of [[], ['--status', 'dead_letter'], ['--dead-letters']]) {
      const stderr = expect.stringMatching(`2 tasks passed over, .*verdict.*: ${ids.join(' ')}`);
      expect(await hub.cli(['retry', '--batch', id, ...flags])).toMatchObject({ code: 0, stderr });
    }
    expect(await hub.client.retryTasks(ids)).toEqual({ retried: 2 });
  });

  it('names each dependent that it skips, with what holds it back now', { tags: ['slow'] }, async () => {
    const needing = (name, ...depends_on) => task(name, { depends_on });
    const tasks = [task('p1'), task('p2'), needing('both', 'p1', 'p2'), needing('judged', 'p1')];
    const [p1, p2, both, judged] = (await hub.client.submitBatch({ tasks })).task_ids;
    await fail(p1);
    await fail(p2);
    await hub.client.review(judged, { verdict: 'rejected' });
    const told = await hub.cli(['retry', p1, '--dependents']);
    expect(told).toMatchObject({ code: 1, stdout: expect.stringContaining(p1) });
    expect(told.stderr).toContain(`${both} depends on "p2"`);
    expect(told.stderr).toMatch(new RegExp(`1 task passed over, .*verdict.*: ${judged}`));
    expect((await hub.client.task(both)).failure.message).toMatch(
      /because "p1" .* had ended .* once each task that it/,
    );
    await fail(p1);
    expect((await hub.cli(['retry', p1, p2, '--dependents'])).code).toBe(0);
    expect(await statuses([both, judged])).toEqual(['queued', 'cancelled']);
  });

  it('names the task or the batch that has an idempotency key', async () => {
    const keyed = task('keyed', { idempotency_key: 'one', delay: '1d' });
    const { id } = await hub.client.submit(keyed);
    const problemOfCall = (call) => call.catch((error) => error.problem);
    const again = () => problemOfCall(hub.client.submit({ ...keyed, name: 'edited' }));
    // Two calls at once share a bulk request.
    for (const problem of [await again(), ...(await Promise.all([again(), again()]))]) {
      expect(problem).toMatchObject({ code: 'idempotency_mismatch', task_id: id, detail: expect.stringContaining(id) });
    }
    const batch = { idempotency_key: 'two', tasks: [task('in a batch', { delay: '1d' })] };
    const receipt = await hub.client.submitBatch(batch);
    expect(await problemOfCall(hub.client.submitBatch({ ...batch, name: 'edited' }))).toMatchObject({
      batch_id: receipt.id,
    });
  });
});
