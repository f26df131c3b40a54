import { setTimeout as sleep } from 'node:timers/promises';
import { cpuSeconds, megabytes, withCpuPerTask, withDescendants } from '../resources.js';
import { launchMuster, makeFolder, removeFolder, startHub, TOKEN, until } from '../servers.js';
import { connect } from '../systems/muster.js';
import { interleave, paired, printTable, spread, target } from '../table.js';
import { launchScript, perSecond } from '../workload.js';

const COMMANDS = 1_500;
const SLOTS = 8;
const IDLE_SECONDS = 30;

export async function withFleet(use, build, moreFlags = []) {
  const hub = await startHub({ build });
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
  const sidecar = launchMuster(['sidecar', ...flags, ...moreFlags], { build });
  const { client } = await connect(hub.address);
  await client.wait((await client.submit({ command: 'echo ready' })).id);
  const result = await use({ client, hub, sidecar });
  await sidecar.stop();
  await hub.stop();
  removeFolder(folder);
  return result;
}

function runCommands(client) {
  return perSecond(COMMANDS, async () => {
    const { id } = await client.submitBatch({ tasks: Array(COMMANDS).fill({ command: ['true'] }) });
    const ended = async () => (await client.batch(id)).status === 'ended';
    await until(ended, 'the commands', 25);
    const { counts, retries } = await client.batch(id);
    if (counts.completed !== COMMANDS || retries > 0)
      throw new Error(`not all completed at once: ${JSON.stringify(counts)}`);
  });
}

export function runSupervised({ client, hub, sidecar }) {
  return withCpuPerTask(COMMANDS, { serverPids: [hub.pid], workerPids: [sidecar.pid] }, () => runCommands(client));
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
  const before = cpuSeconds([sidecar.pid]);
  await sleep(IDLE_SECONDS * 1_000);
  const memory = withDescendants(sidecar.pid).reduce((total, pid) => total + megabytes(pid), 0);
  return [
    target('an idle sidecar with its helpers: memory', [memory], ' MB', { atMost: 130 }),
    target('its share of a core', [((cpuSeconds([sidecar.pid]) - before) / IDLE_SECONDS) * 100], '%', { atMost: 1 }),
  ];
}

/** From the attempt's assignment to its end, by the hub's clock. */
async function secondsToFail(client, task, code) {
  const { id, failure } = await client.wait((await client.submit({ max_retries: 0, ...task })).id);
  if (failure?.code !== code) throw new Error(`the task did not fail as ${code}: ${JSON.stringify(failure)}`);
  const [{ assigned_at, finished_at }] = await client.attempts(id).all();
  return (Date.parse(finished_at) - Date.parse(assigned_at)) / 1_000;
}

async function failEarly({ client }) {
  const hangs = { command: "trap '' TERM; echo 'Invalid API key' >&2; sleep 300", policy: { kill_on_error: true } };
  const unstartable = await secondsToFail(client, { command: 'true', cwd: '/no/such/folder' }, 'invalid_task');
  const hanging = await secondsToFail(client, hangs, 'auth_failed');
  return [
    target('a command that cannot start has failed', [unstartable], ' s', { atMost: 1 }),
    target('one that prints an error, hangs and ignores SIGTERM is gone', [hanging], ' s', { atMost: 5 }),
  ];
}

export const measureFlood = () => withFleet(printGigabyte);
export const measureIdle = () => withFleet(idle);
export const measureFailures = () => withFleet(failEarly);

export async function measureCommands({ rounds }) {
  const { bare, supervised } = await interleave(rounds, {
    bare: runBareLoop,
    supervised: () => withFleet(runSupervised),
  });
  const column = (figures, key) => figures.map((each) => each[key]);
  printTable(
    ['processor time for each `true`, µs', 'hub', 'sidecar or loop, with its children'],
    [
      ['a supervised process', spread(column(supervised, 'serverUs')), spread(column(supervised, 'workerUs'))],
      ['a bare spawn loop', '', spread(column(bare, 'workerUs'))],
    ],
  );
  const rates = column(supervised, 'rate');
  const title = `\`true\` as a supervised process, ${spread(rates, '/s')}, against a bare spawn loop`;
  return [target(title, paired(rates, column(bare, 'rate')), '×', { atLeast: 0.6 })];
}
