// One round of one system, in a process of its own so that no system inherits another's heap or warm code.
import { withCpuPerTask } from './resources.js';
import { cleanUpOnExit } from './servers.js';
import { BACKLOG, bulkSubmit, CONCURRENCY, drain, idleLatencyMs, launchWorker, submitSingly } from './workload.js';

cleanUpOnExit();
const { adapter, addresses, serverPids, singles, batching } = JSON.parse(process.argv[2]);
const producer = await (await import(adapter)).connect(addresses[0]);
const options = { batching, concurrency: CONCURRENCY / addresses.length };
const workers = await Promise.all(addresses.map((address) => launchWorker(adapter, address, options)));
const sides = { serverPids, workerPids: workers.map((worker) => worker.pid) };
const figures = {
  bulk: await withCpuPerTask(BACKLOG, sides, () => bulkSubmit(producer, BACKLOG)),
  drain: await withCpuPerTask(BACKLOG, sides, () => drain(producer, workers, BACKLOG)),
  singles: singles && (await withCpuPerTask(singles, sides, () => submitSingly(producer, workers, singles))),
};
if (singles && workers.length === 1) figures.latency = { ms: await idleLatencyMs(producer, workers[0], 200) };
for (const worker of workers) await worker.stop();
process.on('message', () => process.exit(0));
process.send(figures);
