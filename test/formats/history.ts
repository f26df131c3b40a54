import { join } from 'node:path';
import type { Client, Task } from '../../shared/client/index.js';

export const FIXTURES = join(import.meta.dirname, 'fixtures');

/** All that the API says of what is stored, less what depends on the time or on who is online. */
export async function readHistory(client: Client, isReadInFull = (_task: Task) => true) {
  const tasks = [];
  for (const { waiting: _waiting, ...task } of await client.tasks().all()) {
    if (!isReadInFull(task)) {
      tasks.push({ task, artifacts: [] });
      continue;
    }
    tasks.push({
      task,
      attempts: await client.attempts(task.id).all(),
      events: await client.taskEvents(task.id).all(),
      artifacts: await client.artifacts(task.id).all(),
      log: await client.logText(task.id),
    });
  }
  return {
    tasks,
    batches: (await client.batches().all()).map(({ duration_ms: _duration, ...batch }) => batch),
    health: (await client.agents().all()).map(({ name, health }) => ({ name, health })),
    runtime: await client.runtimeEvents().all(),
    friction: await client.frictionEvents().all(),
  };
}
