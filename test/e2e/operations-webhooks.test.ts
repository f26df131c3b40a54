import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';
import { expect, it } from 'vitest';
import {
  createDatabase,
  describePostgres,
  describeStores,
  onCleanup,
  startHub,
  type TestHub,
  until,
} from '../support/index.js';
import { queryStore } from './api-requests.js';

const secret = `whsec_${randomBytes(24).toString('base64')}`;

/** Answers with `status`, which a test may change; with none it never answers. */
async function startReceiver(status?: number) {
  const receiver = { url: '', status, calls: [] };
  const server = createServer(async (request, response) => {
    const body = await text(request);
    receiver.calls.push({ path: request.url, headers: request.headers, body, status: receiver.status });
    if (receiver.status) response.writeHead(receiver.status, { location: '/elsewhere' }).end();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onCleanup(() => server.close().closeAllConnections());
  receiver.url = `http://127.0.0.1:${server.address().port}/hook`;
  return receiver;
}

async function endTasks(hub: TestHub, count: number) {
  const batch = await hub.client.submitBatch({ tasks: Array(count).fill({ runner: 'absent' }) });
  await hub.client.cancelBatch(batch.id);
  return batch;
}

describeStores('a webhook', (store) => {
  it('that was refused arrives signed after a restart, and is given up only after a day', async () => {
    const receiver = await startReceiver(307);
    const webhooks = [{ url: receiver.url, secret, events: ['task.ended'] }];
    const hub = await startHub({ ...(await store.settings()), webhooks });
    const { task_ids } = await endTasks(hub, 1);
    await hub.untilLog('a webhook was not delivered');
    await hub.stop();
    receiver.status = 204;
    await hub.start();

    const { headers, body } = await until(() => receiver.calls.find(({ status }) => status === 204));
    expect(new Webhook(secret).verify(body, headers)).toMatchObject({
      type: 'task.ended',
      data: { id: task_ids[0], status: 'cancelled' },
    });
    expect(headers['webhook-id']).toBe(receiver.calls[0].headers['webhook-id']);
    expect(receiver.calls.filter(({ path }) => path !== '/hook')).toEqual([]);

    receiver.status = 500;
    await endTasks(hub, 1);
    await queryStore(hub, 'UPDATE outbox SET created_at = created_at - 86400000 RETURNING id');
    await hub.untilLog('gave up on a webhook');
    await until(async () => (await queryStore(hub, 'SELECT id FROM outbox')).length === 0);
  });
});

it('reaches one receiver while another never answers, and the hub still stops', async () => {
  const [silent, quick] = [await startReceiver(), await startReceiver(200)];
  const webhooks = [
    { url: silent.url, secret },
    { url: quick.url, secret: 'plain-words', events: ['batch.ended'] },
  ];
  const hub = await startHub({ webhooks });
  const { id } = await endTasks(hub, 40);
  const { headers, body } = await until(() => silent.calls.length && quick.calls[0]);
  const verified = new Webhook('plain-words', { format: 'raw' }).verify(body, headers);
  expect(verified).toMatchObject({ type: 'batch.ended', data: { id } });
  expect(await hub.stop()).toMatchObject({ code: 0 });
  expect(hub.logs.filter(({ level }) => level >= 40)).toEqual([]);
});

describePostgres('with two hubs', () => {
  it('each webhook is sent once', { tags: ['slow'] }, async () => {
    const receiver = await startReceiver(200);
    const settings = { database_url: await createDatabase(), webhooks: [{ url: receiver.url, secret }] };
    const hubs = await Promise.all([startHub(settings), startHub(settings)]);
    await endTasks(hubs[0], 300);
    await until(async () => (await queryStore(hubs[0], 'SELECT id FROM outbox')).length === 0);
    const ids = receiver.calls.map(({ headers }) => headers['webhook-id']);
    expect([ids.length, new Set(ids).size]).toEqual([301, 301]);
  });
});
