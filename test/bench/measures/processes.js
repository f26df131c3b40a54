import { setTimeout as sleep } from 'node:timers/promises';
import { cpuSeconds, megabytes, withDescendants } from '../resources.js';
import { launchMuster, makeFolder, removeFolder, startHub, TOKEN, until } from '../servers.js';
import { connect } from '../systems/muster.js';
import { paired, spread, target } from '../table.js';
import { launchScript, perSecond } from '../workload.js';

const COMMANDS = 1_500;
const SLOTS = 8;
const IDLE_SECONDS = 30;

async function withFleet(use) {
  const hub = await startHub();
  const folder = makeFolder();
  const flags = [
    '--hub',
    hub.address,
    '--token',
    TOKEN,
    '--data-dir',
    folder,
    '--slots',
    `${SLOTS}`,
    '--allow-commands',
  ];
  const sidecar = launchMuster(['sidecar', ...flags]);
  const { client } = await connect(hub.address);
  await client.wait((await client.submit({ command: 'echo ready' })).id);
  const result = await use({ client, hub, sidecar });
  await sidecar.stop();
  await hub.stop();
  removeFolder(folder);
  return result;
}

function runCommands({ client }) {
  return perSecond(COMMANDS, async () => {
    const { id } = await client.submitBatch({ tasks: Array(COMMANDS).fill({ command: ['true'] }) });
    const ended = async () => (await client.batch(id)).status === 'ended';
    await until(ended, 'the commands', 25);
    const { counts, retries } = await client.batch(id);
    if (counts.completed !== COMMANDS || retries > 0)
      throw new Error(`not all completed at once: ${JSON.stringify(counts)}`);
  });
}

async function runBareLoop() {
  const loop = await launchScript('spawn-loop.js', { count: COMMANDS, lanes: SLOTS });
  await loop.stop();
  return loop.first;
}

async function printGigabyte({ client, hub, sidecar }) {
  const connectedAt = async () => (await client.agents().all())[0].connected_at;
  const before = { hub: megabytes(hub.pid), sidecar: megabytes(sidecar.pid), connectedAt: await connectedAt() };
  const task = await client.wait((await client.submit({ command: 'yes 0123456789abcdef | head -c 1000000000' })).id);
  if (task.status !== 'completed') throw new Error(`the printing task ended as ${task.status}`);
  const reconnects = (await connectedAt()) === before.connectedAt ? 0 : 1;
  return [
    target("a task prints 1 GB: the hub's peak growth", [megabytes(hub.pid, 'VmHWM') - before.hub], ' MB', {
      atMost: 100,
    }),
    target("the sidecar's peak growth", [megabytes(sidecar.pid, 'VmHWM') - before.sidecar], ' MB', { atMost: 100 }),
    target('links lost meanwhile', [reconnects], '', { atMost: 0 }),
  ];
}

async function idle({ sidecar }) {
  await sleep(3_000);
  const pids = withDescendants(sidecar.pid);
  const sum = (read) => pids.reduce((total, pid) => total + read(pid), 0);
  const before = sum(cpuSeconds);
  await sleep(IDLE_SECONDS * 1_000);
  return [
    target('an idle sidecar with its helpers: memory', [sum(megabytes)], ' MB', { atMost: 130 }),
    target('its share of a core', [((sum(cpuSeconds) - before) / IDLE_SECONDS) * 100], '%', { atMost: 1 }),
  ];
}

export async function measure({ rounds }) {
  const [bare, supervised] = [[], []];
  const steps = [async () => bare.push(await runBareLoop()), async () => supervised.push(await withFleet(runCommands))];
  for (let round = 0; round < rounds; round++) {
    for (const step of round % 2 ? steps.toReversed() : steps) await step();
  }
  const title = `\`true\` as a supervised process, ${spread(supervised, '/s')}, against a bare spawn loop`;
  return [
    target(title, paired(supervised, bare), '×', { atLeast: 0.6 }),
    ...(await withFleet(printGigabyte)),
    ...(await withFleet(idle)),
  ];
}
