// The index of tasks by sidecar and by runner. An index on those columns would be written at every change of a task. This
// one notes only the blocks of seqs in which a name occurs, so a commit of many tasks adds a row or two. It may name a
// block in which no task matches any longer.
import type { Writes } from '../../core/change.js';
import type { Sql, SqlValue } from '../db/sql.js';

/** Stored rows depend on it. */
export const SEQS_PER_BLOCK = 64;
/** For the tasks that had never been assigned when format 1 was upgraded. */
export const ANY_RUNNER_MARK = 'runner';

export const agentMark = (name: string): string => `agent:${name}`;
export const runnerMark = (name: string): string => `runner:${name}`;

export function blockOf(seq: number): number {
  return Math.floor(seq / SEQS_PER_BLOCK);
}

/** For the tasks that are new, and those that have been assigned. */
export function encodeMarks({ newTasks, assigned }: Writes): SqlValue[][] {
  const blocksByMark = new Map<string, Set<number>>();
  const note = (mark: string, seq: number): void =>
    void blocksByMark.set(mark, (blocksByMark.get(mark) ?? new Set<number>()).add(blockOf(seq)));
  for (const { seq, terms } of newTasks) for (const runner of terms.stages[0] ?? []) note(runnerMark(runner), seq);
  for (const { taskSeq, agent, runner } of assigned) {
    note(agentMark(agent), taskSeq);
    note(runnerMark(runner), taskSeq);
  }
  return [...blocksByMark].flatMap(([mark, blocks]) => [...blocks].map((block) => [mark, block]));
}

/** Call it once those tasks are deleted. */
export async function unmarkEmptyBlocks(sql: Sql, deletedSeqs: readonly number[]): Promise<void> {
  const firstFrom = `(SELECT min(seq) FROM tasks WHERE seq >= block * ${SEQS_PER_BLOCK})`;
  const isEmpty = `COALESCE(${firstFrom} / ${SEQS_PER_BLOCK}, -1) <> block`;
  await sql.run(`DELETE FROM task_marks WHERE block = ANY(?) AND ${isEmpty}`, [...new Set(deletedSeqs.map(blockOf))]);
}
