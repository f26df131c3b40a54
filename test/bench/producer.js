// One round of one system, in a process of its own so that no system inherits another's heap or warm code.
import { cleanUpOnExit } from './servers.js';
import { BACKLOG, bulkSubmit, CONCURRENCY, drain, idleLatencyMs, launchWorker, submitSingly } from './workload.js';

cleanUpOnExit();
const { adapter, addresses, singles, batching } = JSON.parse(process.argv[2]);
const producer = await (await import(adapter)).connect(addresses[0]);
const options = { batching, concurrency: CONCURRENCY / addresses.length };
const workers = await Promise.all(addresses.map((address) => launchWorker(adapter, address, options)));
const figures = {
  bulk: await bulkSubmit(producer, BACKLOG),
  drain: await drain(producer, workers, BACKLOG),
  singles: singles && (await submitSingly(producer, workers, singles)),
};
if (singles && workers.length === 1) figures.latency = await idleLatencyMs(producer, workers[0], 200);
for (const worker of workers) await worker.stop();
process.on('message', () => process.exit(0));
process.send(figures);
