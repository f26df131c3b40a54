// The large stores are filled with copies of the rows of one task that really ran, each with words of its own. The hub's
// own indexer then indexes them, as it does an old store, but with no rests.
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { cpuSeconds, withCpuPerTask } from '../resources.js';
import { BUILD, makeFolder, removeFolder, startHub, startPostgres, until } from '../servers.js';
import { connect } from '../systems/muster.js';
import { interleave, median, paired, spread, target } from '../table.js';
import { drain, launchWorker, perSecond } from '../workload.js';

const adapter = './systems/muster.js';
const SIZES = { small: 100_000, large: 1_000_000 };
const ROWS_AT_ONCE = 10_000;
const VOCABULARY = 20_000;
const BACKLOG = 40_000;
const SAMPLES = 30;
const RARE = { answer: 'The quokka was migrating its ledgers', q: 'ledger migrated quokkas' };
/** Every task has `report`, and one of `odd` and `even`. */
const QUERIES = { rare: [RARE.q, 1], mixed: ['report quokka', 1], common: ['report', 20], disjoint: ['odd even', 0] };

/** Seeded. A word's frequency falls with its rank, as in real text. */
function textMaker() {
  let state = 1;
  const word = () => {
    state = (state * 48_271) % 2_147_483_647;
    const rank = Math.floor(VOCABULARY ** (state / 2_147_483_647));
    return `w${rank.toString(26).replace(/\d/g, (digit) => 'qrstuvwxyz'[digit])}`;
  };
  return (words) => Array.from({ length: words }, word).join(' ');
}

async function withDatabase({ dataDir, databaseUrl }, use) {
  const built = (path) => import(join(BUILD, path));
  const { openDatabase } = await built('hub/src/store/open.js');
  const { systemClock } = await built('shared/src/clock.js');
  const { Indexer } = await built('hub/src/store/queue/full-text/indexer.js');
  const database = await openDatabase({ data_dir: dataDir, database_url: databaseUrl }, systemClock, console);
  return use(database, new Indexer(database)).finally(() => database.close());
}

async function openSite(store) {
  const postgres = store === 'PostgreSQL' ? await startPostgres() : undefined;
  const dataDir = makeFolder();
  async function close() {
    await postgres?.stop();
    removeFolder(dataDir);
  }
  return { dataDir, databaseUrl: postgres?.address, pids: postgres ? [postgres.pid] : [], close };
}

async function runRareTask(site) {
  const hub = await startHub(site);
  const producer = await connect(hub.address);
  await producer.client.submit({ runner: 'noop', prompt: 'report', input: { answer: RARE.answer } });
  const worker = await launchWorker(adapter, hub.address);
  await drain(producer, [worker], 1);
  await worker.stop();
  await hub.stop();
}

function insertion(name, rows) {
  const typeOf = (value) => (typeof value === 'number' ? 'integer' : 'text');
  const columns = Object.entries(rows[0]).filter(([, value]) => value !== null);
  const table = { name, key: [], columns: Object.fromEntries(columns.map(([key, value]) => [key, typeOf(value)])) };
  return { action: 'insert', table, rows: rows.map((row) => columns.map(([key]) => row[key])) };
}

/** Resolves to the tasks that were indexed in a second. */
async function fill(database, indexer, count) {
  const first = async (table) => (await database.read.all(`SELECT * FROM ${table}`))[0];
  const [task, spec, attempt] = [await first('tasks'), await first('specs'), await first('attempts')];
  const given = { ...JSON.parse(spec.spec), input: undefined };
  const text = textMaker();
  for (let start = 2; start <= count; start += ROWS_AT_ONCE) {
    const seqs = Array.from({ length: Math.min(ROWS_AT_ONCE, count + 1 - start) }, (_, n) => start + n);
    const copies = (name, rowOf) => insertion(name, seqs.map(rowOf));
    const specText = (seq) => JSON.stringify({ ...given, prompt: `report ${seq % 2 ? 'odd' : 'even'} ${text(6)}` });
    const changes = [
      copies('tasks', (seq) => ({ ...task, seq, id: randomUUID() })),
      copies('specs', (seq) => ({ task_seq: seq, search: '', spec: specText(seq) })),
      copies('attempts', (seq) => ({ ...attempt, task_seq: seq, result: JSON.stringify({ output: text(16) }) })),
    ];
    await database.write((sql) => sql.save(changes));
  }
  await database.write((sql) => sql.run('UPDATE search_progress SET before_seq = ?', count + 1));
  return perSecond(count, async () => {
    while (await indexer.step());
  });
}

async function timeQuery({ client }, [q, expected]) {
  const startedAt = performance.now();
  const { items, indexing } = await client.search(q);
  if (indexing || items.length !== expected) throw new Error(`"${q}" gave ${items.length}`);
  return performance.now() - startedAt;
}

/** The two sizes take turns, so that the machine's noise falls on both alike. */
async function timeRound(producers, query) {
  const samples = { small: [], large: [] };
  for (let n = 0; n < SAMPLES; n++) {
    for (const size of Object.keys(SIZES)) samples[size].push(await timeQuery(producers[size], query));
  }
  return { small: median(samples.small), large: median(samples.large) };
}

async function searchOn(store, rounds) {
  const [producers, stops] = [{}, []];
  for (const [size, count] of Object.entries(SIZES)) {
    const site = await openSite(store);
    await runRareTask(site);
    const rate = await withDatabase(site, (database, indexer) => fill(database, indexer, count));
    console.error(`${store}: indexed ${count} tasks, ${Math.round(rate)} a second`);
    const hub = await startHub(site);
    producers[size] = await connect(hub.address);
    stops.push(hub.stop, site.close);
  }
  const rows = [];
  for (const [name, query] of Object.entries(QUERIES)) {
    await timeRound(producers, query);
    const { times } = await interleave(rounds, { times: () => timeRound(producers, query) });
    const [small, large] = Object.keys(SIZES).map((size) => times.map((each) => each[size]));
    const title = `${store}, ${name} words at 1,000,000 tasks, ${spread(large, ' ms')}, against 100,000`;
    const ratios = paired(large, small);
    rows.push(name === 'rare' ? target(title, ratios, '×', { atMost: 2 }) : [title, '', spread(ratios, '×'), '']);
  }
  for (const stop of stops) await stop();
  return rows;
}

/** An index whose place lies past every event has nothing to do. */
function switchIndexOff(database) {
  return database.write((sql) => sql.run('UPDATE search_progress SET after_event = ?', Number.MAX_SAFE_INTEGER));
}

async function catchUpUs({ client }, pids) {
  const before = cpuSeconds(pids);
  await until(async () => !(await client.search('absent')).indexing, 'the index', 500);
  return ((cpuSeconds(pids) - before) * 1e6) / BACKLOG;
}

async function drainWith(store, { hasIndex = true, catchesUp = false } = {}) {
  const site = await openSite(store);
  if (!hasIndex) await withDatabase(site, switchIndexOff);
  const hub = await startHub(site);
  const producer = await connect(hub.address);
  const text = textMaker();
  const task = () => ({ runner: 'noop', prompt: text(20), input: { answer: text(60) } });
  for (let n = 0; n < BACKLOG; n += 1_000)
    await producer.client.submitBatch({ tasks: Array.from({ length: 1_000 }, task) });
  const worker = await launchWorker(adapter, hub.address);
  const serverPids = [hub.pid, ...site.pids];
  const drained = await withCpuPerTask(BACKLOG, { serverPids, workerPids: [] }, () =>
    drain(producer, [worker], BACKLOG),
  );
  const afterUs = catchesUp ? await catchUpUs(producer, serverPids) : undefined;
  for (const part of [worker, hub]) await part.stop();
  const [{ indexed }] = await withDatabase(site, ({ read }) =>
    read.all('SELECT count(*) AS indexed FROM search_entries'),
  );
  await site.close();
  return { rate: drained.rate, us: drained.serverUs, indexed, afterUs };
}

async function drainOn(store, rounds) {
  const runs = await interleave(rounds, {
    on: () => drainWith(store),
    off: () => drainWith(store, { hasIndex: false }),
  });
  const { afterUs } = await drainWith(store, { catchesUp: true });
  const [on, off] = [runs.on, runs.off].map((all) => (key) => all.map((each) => each[key]));
  const title = `${store}, processor time of the drain with the index, ${spread(on('us'), ' µs')} a task, against none`;
  return [
    target(title, paired(on('us'), off('us')), '×', { atMost: 1.05 }),
    [`${store}, its rate, likewise`, '', spread(paired(on('rate'), off('rate')), '×'), ''],
    [`${store}, tasks indexed by its end`, '', spread(on('indexed')), ''],
    [`${store}, processor time to index a task afterwards`, '', spread([afterUs], ' µs'), ''],
  ];
}

async function onStores(measure, { rounds, systems }) {
  const rows = [];
  for (const store of ['SQLite', 'PostgreSQL'].filter((name) => new RegExp(systems, 'i').test(name))) {
    rows.push(...(await measure(store, rounds)));
  }
  return rows;
}

export const measureSearch = (options) => onStores(searchOn, options);
export const measureDrain = (options) => onStores(drainOn, options);
