// The large store is filled by running every one of its tasks through a hub and a sidecar.
import { cpSync } from 'node:fs';
import { makeFolder, removeFolder, startHub } from '../servers.js';
import { connect } from '../systems/muster.js';
import { median, paired, spread, target } from '../table.js';
import { bulkSubmit, drain, launchWorker } from '../workload.js';
import { runRound } from './peers.js';

const adapter = './systems/muster.js';
const STEP = 100_000;

async function withHub(dataDir, use) {
  const hub = await startHub({ dataDir });
  const result = await use(await connect(hub.address), hub.address);
  await hub.stop();
  return result;
}

/** They are the oldest, so a page of them that needed a scan would need all of it. */
async function addRareTasks(producer, address) {
  const { client } = producer;
  await client.submitBatch({ tasks: Array(100).fill({ runner: 'noop', input: {} }) });
  const worker = await launchWorker(adapter, address);
  await drain(producer, [worker], 100);
  await worker.stop();
  const tasks = Array(100).fill({ runner: 'absent', labels: { rare: 'yes' } });
  const { id, task_ids } = await client.submitBatch({ tasks, timeout: '1ms' });
  await client.waitBatch(id);
  return { agent: `w${worker.pid}`, shortId: task_ids[0].slice(-8) };
}

async function fill(dataDir, count) {
  for (let done = 0; done < count; done += STEP) {
    await withHub(dataDir, async (producer, address) => {
      await bulkSubmit(producer, STEP);
      const worker = await launchWorker(adapter, address, { concurrency: 512 });
      await drain(producer, [worker], STEP);
      await worker.stop();
    });
    console.error(`ran ${done + STEP} of ${count} tasks into the large store`);
  }
}

async function addUnroutable({ client }) {
  for (let group = 0; group < 100; group++) {
    await client.submitBatch({
      tasks: Array(1_000).fill({ runner: 'noop', requires: [`absent-${group}`], priority: 10 }),
    });
  }
}

const READS = {
  '`/api/dashboard`': (client) => client.dashboard(),
  'a page by status': (client) => client.tasks({ status: 'cancelled' }).page(),
  'a page by label': (client) => client.tasks({ label: 'rare:yes' }).page(),
  'a page by sidecar': (client, { agent }) => client.tasks({ agent }).page(),
  'a page by runner': (client) => client.tasks({ runner: 'absent' }).page(),
  'a page by attention': (client) => client.tasks({ attention: true }).page(),
  'a task by eight characters of its id': (client, { shortId }) => client.tasks({ id: shortId }).page(),
};

async function timeReads({ client }, rare) {
  const medians = [];
  for (const [name, read] of Object.entries(READS)) {
    const samples = [];
    for (let n = 0; n < 100; n++) {
      const startedAt = performance.now();
      const answer = await read(client, rare);
      samples.push(performance.now() - startedAt);
      const expected = name.startsWith('a page') ? 50 : 1;
      if (answer.items && answer.items.length !== expected) throw new Error(`${name} gave ${answer.items.length}`);
    }
    medians.push(median(samples));
  }
  return medians;
}

export async function measure({ rounds }) {
  const [small, large, blocked] = [makeFolder(), makeFolder(), makeFolder()];
  const rare = await withHub(small, addRareTasks);
  await fill(small, STEP);
  cpSync(small, large, { recursive: true });
  await fill(large, 9 * STEP);
  await withHub(blocked, addUnroutable);
  const drainIn = async (dataDir) =>
    (await runRound({ start: () => startHub({ dataDir }), adapter, singles: 0 })).drain.rate;
  const results = [];
  for (let round = 0; round < rounds; round++) {
    const readsIn = (dataDir) => withHub(dataDir, (producer) => timeReads(producer, rare));
    const reads = { small: await readsIn(small), large: await readsIn(large) };
    const stores = Object.entries({ full: large, empty: undefined, blocked });
    const drains = {};
    for (const [name, folder] of round % 2 ? stores.toReversed() : stores) drains[name] = await drainIn(folder);
    results.push({ ...reads, ...drains });
    console.error(`round ${round + 1}: ${JSON.stringify(results.at(-1))}`);
  }
  for (const folder of [small, large, blocked]) removeFolder(folder);
  const all = (key, index) => results.map((each) => (index === undefined ? each[key] : each[key][index]));
  return [
    target('drain with 1,000,000 ended tasks, against an empty store', paired(all('full'), all('empty')), '×', {
      atLeast: 0.8,
    }),
    target('drain behind 100,000 unroutable tasks, likewise', paired(all('blocked'), all('empty')), '×', {
      atLeast: 0.8,
    }),
    ...Object.keys(READS).map((name, index) => {
      const title = `${name} at 1,000,000 tasks, ${spread([median(all('large', index))], ' ms')}, against 100,000`;
      return target(title, paired(all('large', index), all('small', index)), '×', { atMost: 2 });
    }),
  ];
}
