import { startHub, startPostgres, startRedis } from '../servers.js';
import { interleave, paired, printTable, spread, target } from '../table.js';
import { launchScript } from '../workload.js';

const MUSTER = 'Muster, SQLite';
const BASELINE = 'BullMQ, appendfsync always';
const TWO_HUBS = 'Muster, two hubs on PostgreSQL';
const GRAPHILE = 'Graphile Worker, defaults';

async function startTwoHubs() {
  const postgres = await startPostgres();
  const hubs = await Promise.all([1, 2].map(() => startHub({ databaseUrl: postgres.address })));
  const stop = () => Promise.all(hubs.map((hub) => hub.stop())).then(postgres.stop);
  return { addresses: hubs.map((hub) => hub.address), pids: [postgres, ...hubs].map(({ pid }) => pid), stop };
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

export async function runRound({ start, singles = 10_000, build, ...options }) {
  const server = await start({ build });
  const producer = await launchScript(
    'producer.js',
    {
      ...options,
      singles,
      addresses: server.addresses ?? [server.address],
      serverPids: server.pids ?? [server.pid],
    },
    build,
  );
  await producer.stop();
  await server.stop();
  return producer.first;
}

/** The processor time that each workload takes of each side. In a bulk submit no worker runs. */
export const CPU_COLUMNS = [
  ['drain, server', 'drain', 'serverUs'],
  ['drain, worker', 'drain', 'workerUs'],
  ['single submits, server', 'singles', 'serverUs'],
  ['single submits, worker', 'singles', 'workerUs'],
  ['single submits, producer', 'singles', 'producerUs'],
  ['bulk submit, server', 'bulk', 'serverUs'],
  ['bulk submit, producer', 'bulk', 'producerUs'],
];
const SPEED_COLUMNS = [
  ['drain /s', 'drain', 'rate'],
  ['single submits, end to end /s', 'singles', 'rate'],
  ['bulk submit /s', 'bulk', 'rate'],
  ['idle submit to start, p50 ms', 'latency', 'ms'],
];

function printFigures(title, columns, figures) {
  const cell = (rounds, [, workload, key]) =>
    rounds[0][workload] ? spread(rounds.map((each) => each[workload][key])) : '';
  printTable(
    [title, ...columns.map(([head]) => head)],
    Object.entries(figures).map(([name, rounds]) => [name, ...columns.map((column) => cell(rounds, column))]),
  );
}

/** Only the bulk submit and the drain, and only against BullMQ unless `systems` says otherwise. */
export function measureDrain({ rounds, systems }) {
  return measure({ rounds, systems: systems || `^(${MUSTER}|${BASELINE})$` }, { singles: 0 });
}

export async function measure({ rounds, systems: pattern }, overrides = {}) {
  const chosen = Object.entries(SYSTEMS).filter(([name]) => new RegExp(pattern, 'i').test(name));
  const steps = chosen.map(([name, system]) => [name, () => runRound({ ...system, ...overrides })]);
  const figures = await interleave(rounds, Object.fromEntries(steps));
  printFigures('system', SPEED_COLUMNS, figures);
  printFigures('processor time for each task, µs', CPU_COLUMNS, figures);
  const column = (name, workload) => figures[name].map((each) => each[workload].rate ?? each[workload].ms);
  return [
    ['drain of 20,000, against BullMQ', MUSTER, BASELINE, 'drain', { atLeast: 1.5 }],
    ['single submits through the client, against BullMQ', MUSTER, BASELINE, 'singles', { atLeast: 1 }],
    ['bulk submit, against BullMQ', MUSTER, BASELINE, 'bulk', { atLeast: 2 }],
    ['idle submit to start, against BullMQ', MUSTER, BASELINE, 'latency', { atMost: 1 }],
    ["drain on two hubs, against Graphile Worker's defaults", TWO_HUBS, GRAPHILE, 'drain', { atLeast: 2 }],
  ]
    .filter(([, ours, theirs, workload]) => figures[ours]?.[0][workload] && figures[theirs])
    .map(([title, ours, theirs, key, bound]) =>
      target(title, paired(column(ours, key), column(theirs, key)), '×', bound),
    );
}
