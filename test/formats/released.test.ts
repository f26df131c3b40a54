import { once } from 'node:events';
import { copyFileSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { WebSocketServer } from 'ws';
import { MIGRATIONS } from '../../hub/src/store/db/migrations.js';
import { openSqlite } from '../../hub/src/store/db/sqlite/database.js';
import { createClient } from '../../shared/client/index.js';
import { systemClock } from '../../shared/src/clock.js';
import {
  describeStores,
  onCleanup,
  openPeer,
  sql,
  startHub,
  startSidecar,
  tempDir,
  tempFile,
  until,
} from '../support/index.js';
import { FIXTURES, readHistory } from './history.js';
import { expectShopWorkToGoOn, readShopWork } from './shop-work.js';

describe.each(readdirSync(FIXTURES))('format %s', (format) => {
  const read = (name: string) => readFileSync(join(FIXTURES, format, name));

  describeStores('a released store', (store) => {
    const { token, history, shop } = JSON.parse(read(`${store.name}.json`).toString());

    async function open() {
      const { database_url } = await store.settings();
      const data_dir = tempDir();
      if (database_url) await sql(database_url, read('postgres.sql').toString());
      else writeFileSync(join(data_dir, 'muster.db'), gunzipSync(read('sqlite.db.gz')));
      // Retention would in time remove the fixture's ended tasks, so this hub's clock is turned back to their day.
      const age = Date.now() - Date.parse(history.tasks[0].task.created_at) - 60_000;
      const turnBack = tempFile('clock.cjs', `const { now } = Date; Date.now = () => now() - ${age};`);
      return startHub({ database_url, data_dir }, { env: { NODE_OPTIONS: `--require ${turnBack}` } });
    }

    it('opens whole, and its unfinished work goes on', async () => {
      const hub = await open();
      expect(await readHistory(createClient({ hub: hub.url, token }))).toMatchObject(history);

      const [ready, dependent, running] = history.tasks.map(({ task }) => task.id);
      expect(await (await hub.client.artifact(running, 'out.txt')).text()).toBe('kept');
      expect((await hub.client.tasks({ label: 'team:a' }).all()).length).toBe(1);
      const peer = await openPeer(hub);
      const finished = {
        task_id: running,
        generation: 1,
        state: 'finished',
        result: { outcome: 'completed' },
      } as const;
      expect(await peer.join({ name: 'holder', runners: [{ name: 'later' }] }, [finished])).toMatchObject([
        { action: 'accepted' },
      ]);
      for (const id of [dependent, ready]) {
        const assignment = await peer.accept();
        expect(assignment.task_id).toBe(id);
        await peer.finish(assignment);
      }
      expect((await hub.client.batches().all())[0]).toMatchObject({ status: 'ended', counts: { completed: 3 } });
    });

    // Format 1 had none of these.
    if (!shop) return;
    it('has its checkpoints, sessions, verdicts, question, cap and schedule, and each goes on', {
      tags: ['slow'],
    }, async () => {
      const hub = await open();
      expect(await readShopWork(hub.client)).toMatchObject(shop);
      await expectShopWorkToGoOn(hub, join(FIXTURES, format, `${store.name}.bundle`));
    });
  });

  it('still has the migrations that wrote it', async () => {
    const layoutOf = async (file: string) => {
      const database = openSqlite(file, systemClock, undefined, MIGRATIONS.slice(0, Number(format)));
      onCleanup(() => database.close());
      return database.read.all("SELECT sql FROM sqlite_master WHERE name NOT LIKE 'sqlite_stat%' ORDER BY name");
    };
    const released = tempFile('muster.db', gunzipSync(read('sqlite.db.gz')));
    expect(await layoutOf(':memory:')).toEqual(await layoutOf(released));
  });

  it('has its journal reported to the hub', async () => {
    const server = new WebSocketServer({ host: '127.0.0.1', port: 0 });
    onCleanup(() => server.close());
    await once(server, 'listening');
    const received = [];
    server.on('connection', (socket) => {
      socket.send(JSON.stringify({ type: 'welcome', protocol: 1, heartbeat_interval_ms: 60_000 }));
      socket.on('message', (data) => received.push(...[JSON.parse(String(data))].flat()));
    });
    const data_dir = tempDir();
    copyFileSync(join(FIXTURES, format, 'journal.jsonl'), join(data_dir, 'journal.jsonl'));
    await startSidecar(
      { url: `http://127.0.0.1:${server.address().port}`, token: 'any' },
      { data_dir },
      { connect: false },
    );
    expect((await until(() => received.find(({ type }) => type === 'state_report'))).attempts).toMatchObject([
      { generation: 1, state: 'finished', result: { outcome: 'completed', result: { output: 'finished\n' } } },
      { generation: 1, state: 'lost' },
    ]);
  });
});

it('has fixtures for every format', () => {
  expect(readdirSync(FIXTURES).sort()).toEqual(MIGRATIONS.map((_, index) => String(index + 1)));
});
