// How a run must end once its faults have stopped.
import type { Database } from '../../../hub/src/store/db/sql.js';
import { attemptName, type Evidence, hasEnded } from './facts.js';

/** The attempts that a journal still holds, by a reader of the oracle's own. */
function heldIn(journal: Uint8Array): string[] {
  const held = new Set<string>();
  for (const [, kind, attempt] of Buffer.from(journal)
    .toString()
    .matchAll(/^\["(hold|drop)",("[^"]+",\d+)/gm)) {
    if (kind === 'hold') held.add(attempt as string);
    else held.delete(attempt as string);
  }
  return [...held];
}

/** Names something that has yet to end, if anything has. */
export function unfinished({ orders, rows, executions }: Evidence, journals: Uint8Array[]): string | undefined {
  for (const { name, id } of orders.values()) {
    const status = (id && rows.tasks.get(name)?.status) ?? undefined;
    if (!status || !hasEnded(status)) return `${name} is still ${status ?? 'unacknowledged'}`;
  }
  for (const { name, open } of rows.agents.values()) if (open.length > 0) return `a slot of ${name} is still taken`;
  for (const [name, { state }] of executions) if (state === 'running') return `${name} is still running`;
  const [held] = journals.flatMap(heldIn);
  return held && `a journal still holds ${held}`;
}

/** Each stored log is what its attempt wrote, with no gap or repeat. Only the end of a sidecar may cut it short. */
export async function wrongLog(read: Database['read'], { rows, executions }: Evidence): Promise<string | undefined> {
  const chunks = await read.all<{ task_seq: number; generation: number; bytes: Buffer }>(
    'SELECT task_seq, generation, bytes FROM log_chunks ORDER BY end_offset',
  );
  for (const { task, generation, log, outlivedItsSidecar } of executions.values()) {
    const own = chunks.filter(
      (chunk) => chunk.task_seq === rows.tasks.get(task)?.seq && chunk.generation === generation,
    );
    const stored = own.map(({ bytes }) => bytes).join('');
    if (outlivedItsSidecar ? log.startsWith(stored) : log === stored) continue;
    return `${attemptName(task, generation)} logged ${JSON.stringify(log)}, and ${JSON.stringify(stored)} is stored`;
  }
  return undefined;
}
