// Open overview pages, without their browsers. Each follows the events as the page does, and makes the
// overview's three requests as often as the page may: once a second.
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from './systems/muster.js';

const { address, dashboards } = JSON.parse(process.argv[2]);
const GAP_MS = 1_000;
const FLOOD_EVENTS = 500;
const QUERIES = [
  (client) => client.dashboard({ window: '1h' }),
  (client) => client.tasks({ attention: true, brief: true }).all(8),
  (client) => client.batches().all(5),
];
let requests = 0;

/** The page drops a stream that floods it, and opens another a second later. */
async function readUntilFlood(client) {
  let counted = 0;
  for await (const _ of client.events()) if (++counted === FLOOD_EVENTS) return;
}

async function repeat(client, request) {
  for (; ; await sleep(GAP_MS)) {
    requests++;
    await request(client);
  }
}

for (let page = 0; page < dashboards; page++) {
  const { client } = await connect(address);
  for (const request of [...QUERIES, readUntilFlood]) void repeat(client, request);
  await sleep(GAP_MS / dashboards);
}
process.on('message', (command) => (command === 'exit' ? process.exit(0) : process.send({ requests })));
process.on('disconnect', () => process.exit(0));
process.send('ready');
