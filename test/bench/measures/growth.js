// Shapes of work whose cost must not grow with their size. Each round runs both sizes on a hub that is warm alike.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { WebSocket } from 'ws';
import { cpuSeconds } from '../resources.js';
import { startHub, startPostgres, TOKEN } from '../servers.js';
import { connect } from '../systems/muster.js';
import { interleave, paired, spread, target } from '../table.js';
import { BACKLOG, bulkSubmit, drain, inParallel, launchScript, launchWorker, submitSingly } from '../workload.js';

const adapter = './systems/muster.js';
const BATCH = 1_000;
const WARM_UP = 5_000;
const DASHBOARDS = 20;

const times = (count, make) => Array.from({ length: count }, (_, n) => make(n));
const task = (fields) => ({ runner: 'noop', input: {}, ...fields });

async function submitAll({ client }, tasks) {
  for (let start = 0; start < tasks.length; start += BATCH) {
    await client.submitBatch({ tasks: tasks.slice(start, start + BATCH) });
  }
}

async function hubMs({ hub }, work) {
  const before = cpuSeconds([hub.pid]);
  await work();
  return (cpuSeconds([hub.pid]) - before) * 1_000;
}

/** The hub's time to run `count` tasks that were all queued before the first began. */
async function timeBacklog(site, count, submit) {
  const { producer, worker } = site;
  await producer.client.pauseQueue();
  await submit();
  const resumed = { ask: (command) => (command === 'start' ? producer.client.resumeQueue() : worker.ask(command)) };
  return hubMs(site, () => drain(producer, [resumed], count));
}

/** The mean of as many runs as make `total`, so that both sizes are measured over the same number of tasks. */
async function meanOver(total, size, run) {
  let sum = 0;
  for (let done = 0; done < total; done += size) sum += await run();
  return sum / (total / size);
}

async function keys(site, size) {
  const tasks = times(size, (n) => task({ concurrency: { key: `key-${n}` } }));
  const ms = await meanOver(20_000, size, () => timeBacklog(site, size, () => submitAll(site.producer, tasks)));
  return (ms * 1_000) / size;
}

async function tags(site, size) {
  const { client } = site.producer;
  await submitAll(
    site.producer,
    times(size, (n) => task({ requires: [`job-${n}`] })),
  );
  const [{ name }] = await client.agents().all();
  const change = async () => {
    await client.drainAgent(name);
    await client.resumeAgent(name);
  };
  return hubMs(site, () => inParallel(500, 1, change));
}

function joins(site, size) {
  const { client } = site.producer;
  async function submit() {
    const { task_ids } = await client.submitBatch({ tasks: times(size, () => task()) });
    await submitAll(
      site.producer,
      times(10, () => task({ depends_on: task_ids })),
    );
  }
  return meanOver(10_000, size, () => timeBacklog(site, size + 10, submit));
}

async function comeAndGo(address, name) {
  const socket = new WebSocket(`${address.replace('http', 'ws')}/ws`, {
    headers: { authorization: `Bearer ${TOKEN}` },
  });
  await once(socket, 'open');
  socket.send(JSON.stringify({ type: 'hello', protocol: 1, name, instance_id: name, slots: 1, runners: [] }));
  await once(socket, 'message');
  socket.close();
}

async function departures(site, size) {
  const { hub, producer, worker } = site;
  await inParallel(size, 50, (n) => comeAndGo(hub.address, `gone-${n}`));
  // Routes count on a sidecar for half a minute after it has left.
  await sleep(31_000);
  return (await hubMs(site, () => submitSingly(producer, [worker], 2_000, 1))) / 2;
}

const SHAPES = [
  ["the hub's time for a task behind 20,000 keys", keys, 20_000, 2_000, ' µs', 1.5],
  ['for a change of the fleet behind 20,000 tags that no sidecar has', tags, 20_000, 2_000, ' µs', 1.5],
  ['for ten joins over 10,000 tasks, with those tasks', joins, 10_000, 1_000, ' ms', 12],
  ['for a lone task after 5,000 sidecars have left', departures, 5_000, 500, ' µs', 1.5],
];

async function runShape(shape, size) {
  const hub = await startHub();
  const producer = await connect(hub.address);
  const worker = await launchWorker(adapter, hub.address);
  await bulkSubmit(producer, WARM_UP);
  await drain(producer, [worker], WARM_UP);
  const cost = await shape({ hub, producer, worker }, size);
  await worker.stop();
  await hub.stop();
  return cost;
}

async function drainWatched(dashboards) {
  const postgres = await startPostgres();
  const hub = await startHub({ databaseUrl: postgres.address });
  const producer = await connect(hub.address);
  const worker = await launchWorker(adapter, hub.address);
  await bulkSubmit(producer, BACKLOG);
  const pages = await launchScript('dashboards.js', { address: hub.address, dashboards });
  const rate = await drain(producer, [worker], BACKLOG);
  const { requests } = await pages.ask('count');
  for (const part of [pages, worker, hub, postgres]) await part.stop();
  return { rate, requests };
}

export async function measure({ rounds }) {
  const rows = [];
  for (const [title, shape, large, small, unit, atMost] of SHAPES) {
    const costs = await interleave(rounds, {
      large: () => runShape(shape, large),
      small: () => runShape(shape, small),
    });
    const measure = `${title}, ${spread(costs.large, unit)}, against ${small.toLocaleString('en-US')}`;
    rows.push(target(measure, paired(costs.large, costs.small), '×', { atMost }));
  }
  const drains = await interleave(rounds, { watched: () => drainWatched(DASHBOARDS), alone: () => drainWatched(0) });
  const [watched, alone] = [drains.watched, drains.alone].map((all) => all.map(({ rate }) => rate));
  const title = `drain on PostgreSQL with ${DASHBOARDS} dashboards open, ${spread(watched, '/s')}, against none`;
  return [...rows, target(title, paired(watched, alone), '×', { atLeast: 0.8 })];
}
