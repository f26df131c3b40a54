import { startHub, startPostgres, startRedis } from '../servers.js';
import { paired, printTable, spread, target } from '../table.js';
import { launchScript } from '../workload.js';

const MUSTER = 'Muster, SQLite';
const BASELINE = 'BullMQ, appendfsync always';
const TWO_HUBS = 'Muster, two hubs on PostgreSQL';
const GRAPHILE = 'Graphile Worker, defaults';

async function startTwoHubs() {
  const postgres = await startPostgres();
  const hubs = await Promise.all([1, 2].map(() => startHub({ databaseUrl: postgres.address })));
  const stop = () => Promise.all(hubs.map((hub) => hub.stop())).then(postgres.stop);
  return { addresses: hubs.map((hub) => hub.address), stop };
}

/** Graphile Worker takes single submits slowly, so it is given fewer. */
const SYSTEMS = {
  [MUSTER]: { start: startHub, adapter: './systems/muster.js' },
  [BASELINE]: { start: () => startRedis('always'), adapter: './peers/bullmq.js' },
  'Muster, SQLite, plain HTTP': { start: startHub, adapter: './systems/muster-http.js' },
  'BullMQ, everysec': { start: () => startRedis('everysec'), adapter: './peers/bullmq.js' },
  [TWO_HUBS]: { start: startTwoHubs, adapter: './systems/muster.js' },
  [GRAPHILE]: { start: startPostgres, adapter: './peers/graphile.js', singles: 2_000 },
  'Graphile Worker, batching': { start: startPostgres, adapter: './peers/graphile.js', singles: 2_000, batching: true },
};

export async function runRound({ start, singles = 10_000, ...options }) {
  const server = await start();
  const producer = await launchScript('producer.js', {
    ...options,
    singles,
    addresses: server.addresses ?? [server.address],
  });
  await producer.stop();
  await server.stop();
  return producer.first;
}

export async function measure({ rounds, systems: pattern }) {
  const names = Object.keys(SYSTEMS).filter((name) => new RegExp(pattern, 'i').test(name));
  const figures = new Map(names.map((name) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    for (const name of round % 2 ? names.toReversed() : names) {
      figures.get(name).push(await runRound(SYSTEMS[name]));
      console.error(`round ${round + 1}, ${name}: ${JSON.stringify(figures.get(name).at(-1))}`);
    }
  }
  const column = (name, key) => figures.get(name).map((each) => each[key]);
  const cell = (name, key) => (column(name, key)[0] === undefined ? '' : spread(column(name, key)));
  printTable(
    ['system', 'drain /s', 'single submits, end to end /s', 'bulk submit /s', 'idle submit to start, p50 ms'],
    names.map((name) => [name, ...['drain', 'singles', 'bulk', 'latency'].map((key) => cell(name, key))]),
  );
  return [
    ['drain of 20,000, against BullMQ', MUSTER, BASELINE, 'drain', { atLeast: 1.5 }],
    ['single submits through the client, against BullMQ', MUSTER, BASELINE, 'singles', { atLeast: 1 }],
    ['bulk submit, against BullMQ', MUSTER, BASELINE, 'bulk', { atLeast: 2 }],
    ['idle submit to start, against BullMQ', MUSTER, BASELINE, 'latency', { atMost: 1 }],
    ["drain on two hubs, against Graphile Worker's defaults", TWO_HUBS, GRAPHILE, 'drain', { atLeast: 2 }],
  ]
    .filter(([, ours, theirs]) => figures.has(ours) && figures.has(theirs))
    .map(([title, ours, theirs, key, bound]) =>
      target(title, paired(column(ours, key), column(theirs, key)), '×', bound),
    );
}
