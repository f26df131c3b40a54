import { once } from 'node:events';
import { get } from 'node:http';
import { text as textOf } from 'node:stream/consumers';
import { beforeAll, expect, it } from 'vitest';
import { describeStores, startHub, startPeer, type TestHub, until } from '../support/index.js';
import { bearer, MIB, openStream, problemOf } from './api-requests.js';

const SSE = { accept: 'text/event-stream' };
const FAILED = { outcome: 'failed', failure: { code: 'exit_code', message: 'exit 1' } };

describeStores('waits and streams', (store) => {
  let hub: TestHub;
  /** Where the readers connect: another hub, if the store can have two. */
  let front: TestHub;
  let runners = 0;
  beforeAll(async () => {
    const settings = await store.settings();
    [hub, front = hub] = await Promise.all(
      Array.from({ length: settings.database_url ? 2 : 1 }, () => startHub(settings)),
    );
  });

  async function submitToPeer() {
    const runner = `runner-${++runners}`;
    const peer = await startPeer(hub, { runners: [{ name: runner }] });
    const { id } = await hub.client.submit({ runner, retry_backoff: '1ms' });
    const say = async ({ task_id, generation }, seq: number, text: string) => {
      peer.send({ type: 'task_log', task_id, generation, seq, stream: 'stdout', text });
      await peer.next('log_ack', (ack) => ack.generation === generation && ack.seq === seq);
    };
    return { id, peer, say, attempt: await peer.accept(), logs: `/api/tasks/${id}/logs` };
  }

  it('answer a wait when the task ends, or with the open task when the time is up', async () => {
    const { id, peer, attempt } = await submitToPeer();
    await hub.untilStatus(id, 'running');
    const waiting = front.fetch(`/api/tasks/${id}?wait=2h`);
    expect(await (await front.fetch(`/api/tasks/${id}?wait=50ms`)).json()).toMatchObject({ status: 'running' });
    await peer.finish(attempt, { result: { output: 'answer' } });
    expect(await (await waiting).json()).toMatchObject({ status: 'completed', result: { output: 'answer' } });
  });

  it('answer a wait when the batch ends', async () => {
    const { id } = await hub.client.submitBatch({ tasks: [{ runner: 'absent' }, { runner: 'absent' }] });
    const waiting = front.fetch(`/api/batches/${id}?wait=60s`);
    expect(await (await front.fetch(`/api/batches/${id}?wait=50ms`)).json()).toMatchObject({ status: 'running' });
    await hub.client.cancelBatch(id);
    expect(await (await waiting).json()).toMatchObject({ status: 'ended', counts: { cancelled: 2 } });
  });

  it('follow a log through a retry, and wait for the chunk that comes after the result', async () => {
    const { peer, say, attempt, logs } = await submitToPeer();
    const whole = await openStream(front, `${logs}?follow=true`);
    const first = await openStream(front, `${logs}?follow=true&generation=1`);
    await say(attempt, 1, 'one €\n');
    await until(() => whole.text() === 'one €\n');
    await peer.finish(attempt, FAILED);
    expect([await first.ended, first.text()]).toEqual(['whole', 'one €\n']);

    const second = await peer.accept();
    await say(second, 1, 'two\n');
    await peer.finish(second, { last_seq: 2 });
    await say(second, 2, 'late\n');
    expect([await whole.ended, whole.text()]).toEqual(['whole', 'one €\ntwo\nlate\n']);
    expect(await (await front.fetch(logs)).text()).toBe('two\nlate\n');
    expect(await (await front.fetch(`${logs}?generation=1`)).text()).toBe('one €\n');
    expect(await (await front.fetch(`${logs}?tail_bytes=3`)).text()).toBe('late\n');
    expect(await problemOf(front.fetch(`${logs}?generation=3`))).toMatchObject({ status: 404 });
  });

  it('resume a log from Last-Event-ID with no gap or repeat', async () => {
    const { peer, say, attempt, logs } = await submitToPeer();
    await say(attempt, 1, 'seen\r\n\n');
    const before = await openStream(front, logs, SSE);
    await before.ended;
    await say(attempt, 2, 'missed');
    const after = await openStream(front, `${logs}?follow=true`, { ...SSE, 'last-event-id': before.events()[0].id });
    await peer.finish(attempt, { last_seq: 2 });
    await after.ended;
    expect(after.events()).toEqual([
      { event: 'log', id: '1:13', data: { generation: 1, stream: 'stdout', text: 'missed' } },
      { event: 'end', data: { status: 'completed' } },
    ]);
  });

  it('end a followed log when its task is cancelled before it runs', async () => {
    const { id } = await hub.client.submit({ runner: 'absent' });
    const log = await openStream(front, `/api/tasks/${id}/logs?follow=true`, SSE);
    await hub.client.cancel(id);
    await log.ended;
    expect(log.events()).toEqual([{ event: 'end', data: { status: 'cancelled' } }]);
  });

  // It moves many megabytes, and does not depend on the store.
  if (store.name === 'sqlite') {
    it('hold their place for a reader that does not read, and go on serving others', async () => {
      const { id, peer, say, attempt, logs } = await submitToPeer();
      const [stalled] = await once(get(`${front.url}${logs}?follow=true`, { headers: bearer(hub.token) }), 'response');
      const pieces = [...'abcdefghijkl'].map((letter) => letter.repeat(MIB));
      for (const [index, piece] of pieces.entries()) await say(attempt, index + 1, piece);
      await peer.finish(attempt, { last_seq: pieces.length });
      await front.untilStatus(id, 'completed');
      expect((await textOf(stalled)) === pieces.join('')).toBe(true);
    });
  }

  it('send every event once and in order, from now or from Last-Event-ID', async () => {
    const live = await openStream(front, '/api/events');
    const { task_ids } = await hub.client.submitBatch({ tasks: Array(600).fill({ runner: 'absent' }) });
    const submitted = (stream) => stream.events().filter(({ data }) => data.type === 'submitted');
    await until(() => submitted(live).length >= 600);
    expect(submitted(live).map(({ data }) => data.task_id)).toEqual(task_ids);

    const resumed = await openStream(front, '/api/events', { 'last-event-id': submitted(live)[9].id });
    await until(() => submitted(resumed).length >= 590);
    expect(submitted(resumed)).toEqual(submitted(live).slice(10));
  });

  it('take a new token at once, and close when it is revoked', async () => {
    const { id, token } = await hub.client.createToken({ name: 'passing', role: 'admin' });
    const events = await openStream(front, '/api/events', bearer(token));
    const peer = await startPeer({ url: front.url, token });
    await hub.client.revokeToken(id);
    await Promise.all([events.ended, peer.closed]);
    expect((await front.fetch('/api/whoami', { headers: bearer(token) })).status).toBe(401);
  });
});
