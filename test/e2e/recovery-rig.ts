import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { TaskInput } from '../../shared/client/index.js';
import { type TestHub, type TestSidecar, tempDir, until, untilGone } from '../support/index.js';

/** Short enough to wait for. A link that a busy machine drops by mistake only reconnects. */
export const QUICK = { heartbeat_interval: '500ms', sweep_interval: '200ms' };

/** Keeps a task to one agent, so that tests can share a hub. */
export const on = (agent: { name: string }) => ({ requires: [`agent:${agent.name}`] });

export function linesOf(file: string) {
  return existsSync(file) ? readFileSync(file, 'utf8').split('\n').slice(0, -1) : [];
}

/** A task that records each of its executions, prints its generation, and runs until it is let go. */
export function heldWork(fields: TaskInput = {}) {
  const cwd = tempDir();
  const command = `echo $MUSTER_GENERATION $$ >> runs; echo run $MUSTER_GENERATION
    until [ -e go ] || [ -e go-$MUSTER_GENERATION ] || [ ! -e runs ]; do sleep 0.1; done`;
  const runs = () => linesOf(join(cwd, 'runs')).map((line) => line.split(' ').map(Number));
  const started = async (generation = 1) => (await until(() => runs().find(([each]) => each === generation)))[1];
  const release = (generation?: number) => writeFileSync(join(cwd, generation ? `go-${generation}` : 'go'), '');
  return {
    task: { command, cwd, retry_backoff: '1ms', ...fields },
    /** The generation of each execution so far. */
    executions: () => runs().map(([generation]) => generation),
    /** Resolves with the process id. */
    started,
    release,
    async finish(generation = 1) {
      release(generation);
      await untilGone(await started(generation));
    },
  };
}

/** Submits held work, and waits until both the process and the hub say that it runs. */
export async function startWork(hub: TestHub, fields: TaskInput = {}) {
  const work = heldWork(fields);
  const { id } = await hub.client.submit(work.task);
  const pid = await work.started();
  await hub.untilStatus(id, 'running');
  return { ...work, id, pid };
}

export async function eventsOf(hub: TestHub, id: string, type: string) {
  return (await hub.client.taskEvents(id).all()).filter((event) => event.type === type);
}

export function untilEvent(hub: TestHub, id: string, type: string) {
  return until(async () => (await eventsOf(hub, id, type))[0]);
}

export function untilAgent(hub: TestHub, agent: { name: string }, status: 'online' | 'offline') {
  return until(async () => (await hub.client.agent(agent.name)).status === status);
}

/** Waits until the sidecar has a task's result on its disk. */
export function untilJournaled(sidecar: TestSidecar, id: string) {
  const journal = join(sidecar.dataDir, 'journal.jsonl');
  return until(() => linesOf(journal).some((line) => line.includes(id) && line.includes('"outcome"')));
}

/** A task that completed at its first attempt. */
export const FIRST_RUN = {
  status: 'completed',
  assignment_generation: 1,
  retry_count: 0,
  result: { output: 'run 1\n' },
};
