// Who is asked to look at what. The warnings that a simulated result can have put its work in doubt.
import { type Evidence, ensure, hasEnded } from './facts.js';
import type { TaskRow } from './rows.js';

function reasonsOf({ status, failure, review, attempts, resultGeneration, question }: TaskRow): string[] {
  if (question) return ['question'];
  if (review || !hasEnded(status)) return [];
  const warnings = attempts[(resultGeneration ?? 0) - 1]?.result?.warnings ?? [];
  const doubts = [...new Set(warnings.map(({ code }) => code))];
  if (status === 'completed') return doubts;
  if (status !== 'cancelled') return [status, ...doubts];
  const cause = ['dependency_failed', 'batch_timeout'].find((code) => code === failure?.code);
  return cause ? [cause, ...doubts] : [];
}

/** A task needs a person until it has a verdict on its latest work, and the counts agree with the tasks. */
export function checkAttention({ rows, orders, reach }: Evidence): void {
  const needy: TaskRow[] = [];
  for (const task of rows.tasks.values()) {
    const { name, status, generation, attention, review } = task;
    ensure(
      (attention ?? []).join() === reasonsOf(task).join(),
      () => `${name} is ${status}, with the attention ${attention}`,
    );
    if (attention) needy.push(task);
    if (!review) continue;
    ensure(hasEnded(status) && review.generation === generation, () => `${name} kept a verdict on earlier work`);
    reach('a verdict');
  }
  const deadLetters = needy.filter(({ status }) => status === 'dead_letter').length;
  ensure(
    rows.attention.tasks === needy.length && rows.attention.deadLetters === deadLetters,
    () => `${needy.length} tasks need a person, and the hub counts ${JSON.stringify(rows.attention)}`,
  );
  for (const { name, attention } of rows.batches) {
    const { length } = needy.filter((task) => orders.get(task.name)?.batch?.name === name);
    ensure(attention === length, () => `${length} tasks of ${name} need a person, and it counts ${attention}`);
  }
}
