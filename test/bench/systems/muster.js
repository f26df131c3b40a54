import { join } from 'node:path';
import { BUILD, TOKEN } from '../servers.js';

export async function connect(hub) {
  const { createClient } = await import(join(BUILD, 'shared/client/index.js'));
  const client = createClient({ hub, token: TOKEN });
  const task = (input) => ({ runner: 'noop', input });
  return {
    client,
    submit: (payload) => client.submit(task(payload)),
    submitMany: (payloads) => client.submitBatch({ tasks: payloads.map(task) }),
    completed: async () => (await client.dashboard()).counts.completed,
  };
}

export async function prepareWorker(hub, { concurrency, folder, handle }) {
  const { startSidecar } = await import(join(BUILD, 'sidecar/src/index.js'));
  const runners = { noop: async (task) => handle(task.input) };
  return () =>
    startSidecar({ hub, token: TOKEN, name: `w${process.pid}`, slots: concurrency, data_dir: folder, runners });
}
