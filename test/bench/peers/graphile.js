import { Logger, makeWorkerUtils, run } from 'graphile-worker';

const logger = new Logger(() => () => {});

export async function connect(connectionString) {
  const utils = await makeWorkerUtils({ connectionString, logger });
  await utils.migrate();
  let submitted = 0;
  return {
    submit: (payload) => utils.addJob('noop', payload).then(() => submitted++),
    async submitMany(payloads) {
      await utils.addJobs(payloads.map((payload) => ({ identifier: 'noop', payload })));
      submitted += payloads.length;
    },
    // It deletes a job that has completed, and keeps one that has failed.
    async completed() {
      const left = await utils.withPgClient((client) =>
        client.query('SELECT count(*) FROM graphile_worker._private_jobs'),
      );
      return submitted - Number(left.rows[0].count);
    },
  };
}

export async function prepareWorker(connectionString, { concurrency, handle, batching }) {
  const worker = batching ? { localQueue: { size: 500 }, completeJobBatchDelay: 0, failJobBatchDelay: 0 } : {};
  const taskList = { noop: async (payload) => handle(payload) };
  return () => run({ connectionString, concurrency, logger, taskList, noHandleSignals: true, preset: { worker } });
}
