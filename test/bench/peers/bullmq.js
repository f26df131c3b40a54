import { Queue, Worker } from 'bullmq';

const connectionTo = (port) => ({ host: '127.0.0.1', port: Number(port) });

export async function connect(port) {
  const queue = new Queue('bench', { connection: connectionTo(port) });
  await queue.waitUntilReady();
  return {
    submit: (data) => queue.add('noop', data),
    submitMany: (payloads) => queue.addBulk(payloads.map((data) => ({ name: 'noop', data }))),
    completed: () => queue.getCompletedCount(),
  };
}

export async function prepareWorker(port, { concurrency, handle }) {
  return () =>
    new Worker('bench', async (job) => handle(job.data), {
      connection: connectionTo(port),
      concurrency,
    }).waitUntilReady();
}
