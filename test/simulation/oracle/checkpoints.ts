// No acknowledged checkpoint is lost, each is whole, and one is late exactly when something has come after its attempt.
import { attemptName, type Evidence, type Execution, ensure } from './facts.js';
import type { AttemptRow, CheckpointRow, TaskRow } from './rows.js';
import type { Starts } from './starts.js';

const partsOf = ({ work, session }: CheckpointRow): string[] =>
  [work.patch, work.bundle, session?.sha256].filter((hash) => typeof hash === 'string');

function checkWhole(name: string, { checkpoint, lateCheckpoint, files = {} }: AttemptRow): void {
  const newest = lateCheckpoint ?? checkpoint;
  if (!newest) return;
  const stored = Object.values(files);
  const wanted = [checkpoint, lateCheckpoint].flatMap((each) => (each ? partsOf(each) : []));
  ensure(
    wanted.every((hash) => stored.includes(hash)),
    () => `a checkpoint of ${name} lacks a part`,
  );
  ensure(files['changes.patch'] === newest.work.patch, () => `changes.patch of ${name} is not its newest checkpoint's`);
}

export class Checkpoints {
  /** By attempt: the highest sequence acknowledged, and the highest that was not called late. */
  private readonly acknowledged = new Map<string, { any: number; inTime: number }>();

  constructor(private readonly starts: Starts) {}

  acknowledge({ rows }: Evidence, { task, generation }: Execution, sequence: number, isLate: boolean): void {
    const name = attemptName(task, generation);
    const { any = 0, inTime = 0 } = this.acknowledged.get(name) ?? {};
    this.acknowledged.set(name, { any: Math.max(any, sequence), inTime: Math.max(inTime, isLate ? 0 : sequence) });
    this.checkKept(name, rows.tasks.get(task)?.attempts[generation - 1] as AttemptRow);
  }

  check(evidence: Evidence): void {
    for (const task of evidence.rows.tasks.values()) {
      for (const attempt of task.attempts) {
        const name = attemptName(task.name, attempt.generation);
        this.checkKept(name, attempt);
        checkWhole(name, attempt);
        this.checkLateness(evidence, task, attempt);
        const execution = evidence.executions.get(name);
        if (attempt.outcome !== 'completed' || !execution?.patch || execution.isOld) continue;
        ensure(attempt.checkpoint?.work.patch === execution.patch, () => `${name} completed without its last work`);
      }
    }
  }

  private checkKept(name: string, { checkpoint, lateCheckpoint }: AttemptRow): void {
    const { any = 0, inTime = 0 } = this.acknowledged.get(name) ?? {};
    const isKept = (checkpoint?.sequence ?? 0) >= inTime && ((lateCheckpoint ?? checkpoint)?.sequence ?? 0) >= any;
    ensure(isKept, () => `an acknowledged checkpoint of ${name} is lost`);
  }

  private checkLateness({ before, reach }: Evidence, task: TaskRow, attempt: AttemptRow): void {
    const { generation, outcome, checkpoint, lateCheckpoint } = attempt;
    const name = attemptName(task.name, generation);
    const was = before.tasks.get(task.name);
    const earlier = was?.attempts[generation - 1];
    if (!was || !earlier) return;
    const isSucceeded = was.generation > generation || this.starts.isInherited(task.name, generation);
    if (lateCheckpoint?.sequence !== earlier.lateCheckpoint?.sequence) {
      ensure(outcome && isSucceeded, () => `a checkpoint of ${name} was called late, and nothing has come after it`);
      reach('a late checkpoint');
    }
    if (checkpoint?.sequence === earlier.checkpoint?.sequence || !earlier.outcome) return;
    ensure(!isSucceeded, () => `the checkpoint of ${name} changed after another attempt may have started from it`);
    reach('a checkpoint is used though its attempt has closed');
  }
}
