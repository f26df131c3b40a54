// WRITE_FIXTURES=3 npx vitest run test/formats/write-fixtures.test.ts saves what this version stores, as format 3.
import { execFileSync } from 'node:child_process';
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, it } from 'vitest';
import { startHub, startPeer, startPostgres, startSidecar, tempDir, until } from '../support/index.js';
import { FIXTURES, readHistory } from './history.js';
import { readShopWork, storeShopWork } from './shop-work.js';

const format = process.env.WRITE_FIXTURES;
const ADMIN = { admin_token: 'fixture-admin' };

async function fill(settings: object, bundleFile: string) {
  const hub = await startHub({ ...ADMIN, ...settings });
  const { client } = hub;
  await storeShopWork(hub, bundleFile);
  const sidecar = await startSidecar(hub, { name: 'real', runners: { script: { command: 'cat' } } });
  const script = `echo héllo; echo '{"usage":{"input_tokens":3,"cost_usd":0.25}}' > $MUSTER_RESULT_FILE`;
  const done = await hub.run({ command: script, labels: { team: 'a' }, idempotency_key: 'once' });
  await hub.run({ command: 'echo no >&2; exit 3', max_retries: 1, retry_backoff: '0s' });
  await sidecar.stop();
  const peer = await startPeer(hub, { name: 'holder', runners: [{ name: 'held' }] });
  const tasks = [
    { name: 'running', runner: 'held', concurrency: { key: 'k' }, timeout: '365d', stuck_after: '365d' },
    { name: 'dependent', command: 'echo after', depends_on: ['running', done.id] },
    { name: 'ready', runner: 'later', prompt: 'a\0b' },
  ];
  await client.submitBatch({ name: 'fixture', tasks });
  const { task_id } = await peer.accept();
  const upload = {
    method: 'PUT',
    body: 'kept',
    headers: { 'muster-agent': 'holder', 'content-type': 'application/octet-stream' },
  };
  expect((await hub.fetch(`/api/attempts/${task_id}/1/artifacts/out.txt`, upload)).status).toBe(201);
  await hub.untilStatus(task_id, 'running');
  const { token } = await client.createToken({ name: 'reader', role: 'read' });
  const history = await readHistory(client);
  const shop = await readShopWork(client);
  await hub.stop();
  return { hub, expected: JSON.stringify({ token, history, shop }, null, 1) };
}

it.runIf(format)('writes a store of each kind and a journal', { timeout: 180_000 }, async () => {
  const folder = join(FIXTURES, format as string);
  mkdirSync(folder);
  const sqlite = await fill({}, join(folder, 'sqlite.bundle'));
  writeFileSync(join(folder, 'sqlite.db.gz'), gzipSync(readFileSync(join(sqlite.hub.dataDir, 'muster.db'))));
  writeFileSync(join(folder, 'sqlite.json'), sqlite.expected);

  const server = await startPostgres();
  const database_url = await server.createDatabase();
  writeFileSync(
    join(folder, 'postgres.json'),
    (await fill({ database_url }, join(folder, 'postgres.bundle'))).expected,
  );
  const dump = execFileSync(join(server.bin, 'pg_dump'), ['--inserts', '--no-owner', database_url], {
    encoding: 'utf8',
  });
  // Lines for psql alone would keep a plain connection from running the dump.
  writeFileSync(join(folder, 'postgres.sql'), dump.replace(/^(\\|--).*\n/gm, '').replace(/\n{2,}/g, '\n'));

  const hub = await startHub();
  const [data_dir, cwd] = [tempDir(), tempDir()];
  const sidecar = await startSidecar(hub, { data_dir });
  for (const command of ['until [ -e go ]; do sleep 0.05; done; echo finished', 'sleep 300']) {
    await hub.untilStatus(
      (await hub.client.submit({ command, cwd, verify: ['true'], verify_first: true })).id,
      'running',
    );
  }
  await hub.kill();
  writeFileSync(join(cwd, 'go'), '');
  await until(() => readFileSync(join(data_dir, 'journal.jsonl'), 'utf8').includes('"completed"'));
  await sidecar.kill();
  copyFileSync(join(data_dir, 'journal.jsonl'), join(folder, 'journal.jsonl'));
});
