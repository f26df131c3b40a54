// A worker process of any system. It loads its library, starts when told to, and counts the jobs that it runs.
const { adapter, address, ...options } = JSON.parse(process.argv[2]);
let handled = 0;
let latenciesMs = [];

function handle(payload) {
  handled++;
  // This clock is the same in every process of the machine.
  if (payload.sent_ns) latenciesMs.push(Number(process.hrtime.bigint() - BigInt(payload.sent_ns)) / 1e6);
  return payload.answer;
}

const start = await (await import(adapter)).prepareWorker(address, { ...options, handle });
process.on('message', async (command) => {
  if (command === 'start') await start();
  if (command === 'exit') process.exit(0);
  process.send({ handled, latenciesMs });
  latenciesMs = [];
});
process.on('disconnect', () => process.exit(0));
process.send('ready');
