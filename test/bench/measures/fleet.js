// 5,000 real sidecars do not fit on one machine. These are sockets that speak the protocol, hold one running task
// each, and reconnect as a sidecar does.
import { WebSocket } from 'ws';
import { megabytes } from '../resources.js';
import { makeFolder, removeFolder, startHub, TOKEN, until } from '../servers.js';
import { connect } from '../systems/muster.js';
import { target } from '../table.js';

const AGENTS = 5_000;

function playSidecar(address, name) {
  const self = { isConnected: false, isStopped: false, attempts: [], socket: undefined };
  let backoffMs = 100;
  const open = () => {
    if (self.isStopped) return;
    const socket = new WebSocket(`${address.replace('http', 'ws')}/ws`, {
      headers: { authorization: `Bearer ${TOKEN}` },
    });
    const send = (message) => socket.send(JSON.stringify(message));
    self.socket = socket;
    socket.on('open', () =>
      send({ type: 'hello', protocol: 1, name, instance_id: name, slots: 1, runners: [{ name: 'hold' }] }),
    );
    socket.on('message', (data) => {
      for (const { type, task_id, generation } of [JSON.parse(data)].flat()) {
        if (type === 'welcome') send({ type: 'state_report', attempts: self.attempts });
        if (type === 'state_report_ack') [self.isConnected, backoffMs] = [true, 100];
        if (type !== 'task_assign') continue;
        self.attempts.push({ task_id, generation, state: 'running' });
        send({ type: 'wake_result', task_id, generation, status: 'success' });
      }
    });
    socket.on('error', () => {});
    socket.on('close', () => {
      self.isConnected = false;
      setTimeout(open, backoffMs * (0.5 + Math.random() / 2));
      backoffMs = Math.min(backoffMs * 2, 5_000);
    });
  };
  open();
  return self;
}

export async function measure() {
  const dataDir = makeFolder();
  const first = await startHub({ dataDir });
  const { client } = await connect(first.address);
  const sidecars = Array.from({ length: AGENTS }, (_, n) => playSidecar(first.address, `agent-${n}`));
  const allConnected = () => until(() => sidecars.every((each) => each.isConnected), 'the sidecars', 50);
  await allConnected();
  const { id } = await client.submitBatch({ tasks: Array(AGENTS).fill({ runner: 'hold' }) });
  await until(async () => (await client.batch(id)).counts.running === AGENTS, 'the tasks', 200);
  await client.dashboard();
  const peakBefore = megabytes(first.pid, 'VmHWM');
  await first.stop('SIGKILL');
  await until(() => sidecars.every((each) => !each.isConnected), 'the links to drop');
  const restartedAt = performance.now();
  const second = await startHub({ dataDir, port: first.port });
  await allConnected();
  const seconds = (performance.now() - restartedAt) / 1_000;
  const { counts } = await client.batch(id);
  const requeued = AGENTS - counts.running + sidecars.filter((each) => each.attempts.length > 1).length;
  const peak = Math.max(peakBefore, megabytes(second.pid, 'VmHWM'));
  for (const sidecar of sidecars) sidecar.isStopped = true;
  await second.stop();
  removeFolder(dataDir);
  return [
    target("5,000 connected sidecars, each with a task: the hub's peak memory", [peak], ' MB', { atMost: 300 }),
    target('all back after SIGKILL and a restart of the hub', [seconds], ' s', { atMost: 30 }),
    target('tasks requeued by that', [requeued], '', { atMost: 0 }),
  ];
}
