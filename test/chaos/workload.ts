// The tasks write down each of their own executions, so the audit has a witness that is not Muster.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import type { TaskInput } from '../../shared/client/index.js';
import { linesOf } from '../e2e/recovery-rig.js';
import { tempDir, tempFile } from '../support/index.js';
import { DOOMED_RETRIES, type PlannedTask } from './plan.js';

const SCRIPT = `run="$MUSTER_TASK_ID $MUSTER_GENERATION"
echo "$run start" >> record
code=0
case $1 in
  untidy) tail -f "$0" > /dev/null & ;;
  doomed) code=1 ;;
  flaky) [ -e "$MUSTER_TASK_ID" ] || { : > "$MUSTER_TASK_ID"; code=1; } ;;
esac
sleep "$2"
printf %s "$run"
echo "$run $code" >> record
exit $code
`;

export interface Execution {
  taskId: string;
  generation: number;
  /** Absent if it was stopped before its end. */
  exitCode?: number;
}

/** Found by their arguments, since a long run outlives its process ids. */
export function processesOf(script: string) {
  const table = execFileSync('ps', ['-A', '-ww', '-o', 'pid=,args='], { encoding: 'utf8' });
  return table.split('\n').filter((row) => row.includes(script));
}

export class Workload {
  private readonly folder = tempDir();
  private readonly script = tempFile('task.sh', SCRIPT, this.folder);

  input({ kind, ms }: PlannedTask, index: number): TaskInput {
    return {
      command: ['sh', this.script, kind, String(ms / 1_000)],
      cwd: this.folder,
      max_retries: kind === 'doomed' ? DOOMED_RETRIES : 20,
      retry_backoff: '20ms',
      idempotency_key: `task-${index}`,
    };
  }

  executions() {
    const executions: Execution[] = [];
    const latest = new Map<string, Execution>();
    for (const line of linesOf(join(this.folder, 'record'))) {
      const [taskId, generation, word] = line.split(' ');
      const key = `${taskId} ${generation}`;
      if (word === 'start') {
        executions.push({ taskId, generation: Number(generation) });
        latest.set(key, executions[executions.length - 1]);
      } else (latest.get(key) as Execution).exitCode = Number(word);
    }
    return executions;
  }

  startedCount() {
    return new Set(this.executions().map(({ taskId }) => taskId)).size;
  }

  processes() {
    return processesOf(this.script);
  }
}
