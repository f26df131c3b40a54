// This hub, with tasks that use what the release knows nothing of.
import { join } from 'node:path';
import { landingFleet } from '../e2e/fixtures/landing.js';
import { asAgent, script } from '../e2e/fixtures/work.js';
import { startSidecar, type TestHub, tempDir, until } from '../support/index.js';

export const QUESTION = 'Which port?';
const ASK_ONCE = `grep -q '"answer"' "$MUSTER_TASK_FILE" || echo '{"question":"${QUESTION}"}' > "$MUSTER_RESULT_FILE"; echo ok`;
const SPENDER = [process.execPath, join(import.meta.dirname, '../e2e/fixtures/spender.js')];

/** A task that waits for an answer, and completes once it has one. */
export async function startAsking(hub: TestHub) {
  const { id } = await hub.client.submit({ ...asAgent(ASK_ONCE), wait_for_answer: '3d' });
  await until(async () => (await hub.client.task(id)).question);
  return id;
}

/** A batch whose first task has spent its cap, so that the second waits. */
export async function startCapped(hub: TestHub) {
  const defaults = { runner: 'spender', prompt: 'Spend.' };
  const tasks = [{ name: 'first' }, { name: 'second', depends_on: ['first'] }];
  const { id, task_ids } = await hub.client.submitBatch({ defaults, max_cost_usd: 1, tasks });
  await until(async () => (await hub.client.task(task_ids[1])).waiting?.reason === 'budget');
  return { id, heldTask: task_ids[1] };
}

/** The name of an agent that has gone offline. */
export async function departedAgent(hub: TestHub) {
  const sidecar = await startSidecar(hub, { allow_commands: false, runners: { unused: script } });
  await sidecar.stop();
  await until(async () => (await hub.client.agent(sidecar.name)).status === 'offline');
  return sidecar.name;
}

export async function hubWithNewerTasks() {
  const runners = { script, spender: { command: SPENDER, cwd: tempDir() } };
  const { hub, sidecar, remote, work, land } = await landingFleet({ title: 'old\n' }, { sidecar: { runners } });
  const [landed, rival] = await Promise.all([work('echo one > title; echo edited'), work('echo two > title')]);
  const landing = await land(landed);
  const conflict = await land(rival);
  await hub.client.schedules.create({ name: 'nightly', cron: '0 0 29 2 *', task: { command: 'echo on time' } });
  const scheduled = await hub.client.wait((await hub.client.schedules.run('nightly')).task_id);
  const capped = await startCapped(hub);
  const ids = {
    landed: landed.id,
    landing: landing.id,
    conflict: conflict.id,
    scheduled: scheduled.id,
    held: capped.heldTask,
    asking: await startAsking(hub),
  };
  return { hub, agent: sidecar.name, remote, ids, cappedBatch: capped.id };
}

export type NewerTasks = Awaited<ReturnType<typeof hubWithNewerTasks>>;
