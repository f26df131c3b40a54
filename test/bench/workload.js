// What every system is asked to do, with the same payload and the same concurrency.
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { BUILD, launch, makeFolder, removeFolder, until } from './servers.js';
import { median } from './table.js';

export const CONCURRENCY = 64;
export const BACKLOG = 20_000;
const BULK = 1_000;
const WARM_UP = 1_000;

const payload = (n) => ({ n, note: 'x'.repeat(100) });

export async function perSecond(count, work) {
  const startedAt = performance.now();
  await work();
  return count / ((performance.now() - startedAt) / 1_000);
}

export function inParallel(count, lanes, work) {
  let next = 0;
  const lane = async () => {
    while (next < count) await work(next++);
  };
  return Promise.all(Array.from({ length: lanes }, lane));
}

/** A script that answers each message with one. */
export async function launchScript(script, options, build = BUILD) {
  const profile = process.env.BENCH_PROFILE ? ['--cpu-prof', `--cpu-prof-dir=${process.env.BENCH_PROFILE}`] : [];
  const args = [...profile, join(import.meta.dirname, script), JSON.stringify(options)];
  const { child, exited } = launch(process.execPath, args, {
    stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
    env: { ...process.env, BENCH_BUILD: build },
  });
  const died = exited.then(([code]) => Promise.reject(new Error(`${script} exited with ${code}`)));
  const reply = async () => (await Promise.race([once(child, 'message'), died]))[0];
  const first = await reply();
  return {
    first,
    pid: child.pid,
    ask: (command) => child.send(command) && reply(),
    stop: () => child.send('exit') && exited,
  };
}

export async function launchWorker(adapter, address, options) {
  const folder = makeFolder();
  const worker = await launchScript('worker.js', { adapter, address, folder, concurrency: CONCURRENCY, ...options });
  return { pid: worker.pid, ask: worker.ask, stop: () => worker.stop().then(() => removeFolder(folder)) };
}

export function bulkSubmit(producer, count) {
  const chunk = (index) => Array.from({ length: BULK }, (_, n) => payload(index * BULK + n));
  return perSecond(count, () => inParallel(count / BULK, 1, (index) => producer.submitMany(chunk(index))));
}

/** The clock stops when the store says that all have completed. Each must have run exactly once. */
async function endToEnd(producer, workers, count, begin) {
  const handled = async () =>
    (await Promise.all(workers.map((each) => each.ask('count')))).reduce((sum, each) => sum + each.handled, 0);
  const [handledBefore, completedBefore] = [await handled(), await producer.completed()];
  const rate = await perSecond(count, async () => {
    await begin();
    await until(async () => (await handled()) - handledBefore >= count, 'the workers', 10);
    await until(async () => (await producer.completed()) - completedBefore >= count, 'the store');
  });
  const ran = (await handled()) - handledBefore;
  if (ran !== count) throw new Error(`${count} jobs ran ${ran} times`);
  return rate;
}

export function drain(producer, workers, count) {
  return endToEnd(producer, workers, count, () => Promise.all(workers.map((worker) => worker.ask('start'))));
}

export function submitSingly(producer, workers, count, callers = CONCURRENCY) {
  return endToEnd(producer, workers, count, () => inParallel(count, callers, (n) => producer.submit(payload(n))));
}

export async function idleLatencyMs(producer, worker, count) {
  // Until now Muster's client has sent its submits in groups, so its path for a lone one has never been compiled.
  await endToEnd(producer, [worker], WARM_UP, () => inParallel(WARM_UP, 1, (n) => producer.submit(payload(n))));
  const samples = [];
  for (let n = 0; n < count; n++) {
    await sleep(10);
    await producer.submit({ ...payload(n), sent_ns: `${process.hrtime.bigint()}` });
  }
  await until(async () => samples.push(...(await worker.ask('count')).latenciesMs) >= count, 'the last job');
  return median(samples);
}
