import { once } from 'node:events';
import { createServer } from 'node:http';
import { pino } from 'pino';
import { expect, it } from 'vitest';
import { openPostgres } from '../../hub/src/store/db/postgres/database.js';
import { openSqlite } from '../../hub/src/store/db/sqlite/database.js';
import { OutboxRecords } from '../../hub/src/store/outputs/outbox.js';
import { Receiver } from '../../hub/src/webhooks/receiver.js';
import { WebhookSender } from '../../hub/src/webhooks/sender.js';
import { systemClock } from '../../shared/src/clock.js';
import { describeStores, onCleanup, until } from '../support/index.js';

const [SECOND, HOUR, DAY] = [1_000, 3_600_000, 86_400_000];

describeStores('a webhook receiver', (store) => {
  /** A real sender, outbox and receiver, on a clock that only the test moves. */
  async function start(status: number, headers = {}) {
    let now = Date.UTC(2030, 0, 1);
    let rests = 0;
    const clock = {
      ...systemClock,
      now: () => now,
      after(_ms, callback) {
        rests++;
        return systemClock.after(1, callback);
      },
    };
    const errors: string[] = [];
    const logger = pino({ level: 'error' }, { write: (line) => errors.push(JSON.parse(line).msg) });
    const { database_url } = await store.settings();
    const real = database_url ? await openPostgres(database_url, systemClock, logger) : openSqlite(':memory:', clock);
    onCleanup(() => real.close());
    const database = { read: real.read, write: (work) => real.write((sql) => work({ ...sql, now })) };

    const receiver = { status, headers, calls: 0 };
    const server = createServer((_request, response) => {
      receiver.calls++;
      response.writeHead(receiver.status, { date: new Date(now - HOUR).toUTCString(), ...receiver.headers }).end();
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onCleanup(() => server.close().closeAllConnections());
    const url = `http://127.0.0.1:${server.address().port}/hook`;

    let sender: WebhookSender;
    async function restart() {
      await sender?.stop();
      sender = new WebhookSender(
        [new Receiver({ url, secret: 'words', format: 'json' }, 0)],
        new OutboxRecords(database),
        { textOf: () => Promise.reject(new Error('only a chat message is worded')) },
        clock,
        logger,
      );
      sender.start();
    }
    await restart();
    onCleanup(() => sender.stop());

    /** The requests that `change` leads to. The sender rests once it finds nothing more to send. */
    async function callsAfter(change: () => unknown) {
      const before = receiver.calls;
      await change();
      const seen = rests;
      await until(() => rests >= seen + 3);
      return receiver.calls - before;
    }
    const insert =
      "INSERT INTO outbox (url, message_id, created_at, due_at, tries, payload) VALUES (?, 'id', ?, ?, 0, '{}')";
    return {
      receiver,
      errors,
      restart: () => callsAfter(restart),
      pass: (ms: number) => callsAfter(() => (now += ms)),
      add: (count: number) =>
        callsAfter(() =>
          database.write(async (sql) => {
            for (let made = 0; made < count; made++) await sql.run(insert, url, now, now);
          }),
        ),
      waiting: async () => (await real.read.all('SELECT id FROM outbox WHERE url = ?', url)).length,
    };
  }

  // The receiver's clock is an hour behind.
  it.each([
    [429, '120'],
    [503, '120'],
    [429, 'Mon, 31 Dec 2029 23:02:00 GMT'],
    [429, 'Mon Dec 31 23:02:00 2029'],
  ])('that answers %i with Retry-After: %s gets nothing until then, restart or not', async (status, asked) => {
    const { receiver, add, pass, restart, waiting } = await start(status, { 'retry-after': asked });
    expect(await add(1)).toBe(1);
    receiver.status = 204;
    expect([await add(2), await restart(), await pass(119 * SECOND)]).toEqual([0, 0, 0]);
    expect([await pass(SECOND), await waiting()]).toEqual([3, 0]);
  });

  it.each([429, 502, 503, 504])(
    'that answers %i gets one request after each pause, until it recovers',
    async (status) => {
      const { receiver, add, pass, waiting } = await start(status, { 'retry-after': 'soon' });
      expect(await add(40)).toBe(16);
      expect([await pass(SECOND), await pass(SECOND), await pass(SECOND)]).toEqual([1, 0, 1]);
      receiver.status = 200;
      expect([await pass(60 * SECOND), await waiting()]).toEqual([40, 0]);
    },
  );

  it.each([500, 308])('that answers %i with Retry-After puts off that message alone', async (status) => {
    const { receiver, add, pass } = await start(status, { 'retry-after': '120', location: '/elsewhere' });
    expect(await add(1)).toBe(1);
    receiver.status = 200;
    expect([await add(2), await pass(119 * SECOND), await pass(SECOND)]).toEqual([2, 0, 1]);
  });

  it('that asks for a year is tried after a day, and its backlog is given up', async () => {
    const { add, pass, waiting, errors } = await start(429, { 'retry-after': '31536000' });
    expect([await add(40), await pass(DAY + SECOND), await waiting()]).toEqual([16, 1, 0]);
    expect(errors).toContain('gave up on the webhooks that have waited a day');
  });

  it('that answers 410 gets nothing more until a restart, and nothing piles up for it', async () => {
    const { receiver, add, pass, restart, waiting, errors } = await start(410);
    expect(await add(1)).toBe(1);
    receiver.status = 200;
    expect([await add(3), await pass(HOUR), await waiting()]).toEqual([0, 0, 0]);
    expect(errors).toEqual([expect.stringMatching(/410 Gone/)]);
    expect([await restart(), await add(1)]).toEqual([0, 1]);
  });
});
