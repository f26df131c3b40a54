// The tasks of a bulk request or a batch are parsed and checked one at a time, with turns for other requests.
import type { FastifyRequest } from 'fastify';
import type { z } from 'zod';
import type { Clock } from '../../../shared/src/clock.js';
import { formatBytes, LIMITS } from '../../../shared/src/limits.js';
import { invalidRequest, Refusal } from '../../../shared/src/problem.js';
import { check, compiled, fitsBytes } from '../../../shared/src/validation.js';
import { textWeight } from '../memory/json-weight.js';
import { Pace } from '../memory/pace.js';
import { packTask } from '../memory/packed-json.js';
import { parsePiece, UnparsedTask } from './json-body.js';

/** Its path, its message, and both again in the answer. */
const ERROR_WEIGHT = 1_024;
/** To find a task's faults is far more work than to accept it. */
const REFUSAL_WORK = 256 * 1024;

/**
 * Calls `take` with each task, or with why it is refused, until that returns false. It empties `tasks`.
 * `work` is the weight of checking that task.
 */
export async function checkEachTask<Task extends object>(
  { memory: { room }, headers }: FastifyRequest,
  clock: Clock,
  taskSchema: z.ZodType<Task>,
  tasks: unknown[],
  take: (checked: Task | Refusal, index: number, work: number) => boolean,
): Promise<void> {
  const pace = new Pace(clock);
  const schema = compiled(taskSchema);
  const mayBeLarge = !(Number(headers['content-length']) <= LIMITS.taskRequestBytes);

  function checkParsed(given: unknown, isSuspect: boolean): Task | Refusal {
    if (isSuspect && !fitsBytes(JSON.stringify(given), LIMITS.taskRequestBytes)) {
      return new Refusal('too_large', `the task is past the limit of ${formatBytes(LIMITS.taskRequestBytes)}`);
    }
    const { value, errors } = check(schema, given);
    return errors ? invalidRequest(errors) : value;
  }

  // A body that was parsed whole has its room. One that was not has room for the worst, and keeps less.
  let kept = tasks[0] instanceof UnparsedTask ? tasks[0].outlineWeight : room.bytes;
  for (const [index, given] of tasks.entries()) {
    let checked: Task | Refusal;
    let work = 0;
    if (given instanceof UnparsedTask) {
      work = given.structure.weight + textWeight(given.bytes);
      checked =
        given.refusal ??
        checkParsed(parsePiece(given.bytes, `tasks[${index}]`), given.bytes.length > LIMITS.taskRequestBytes);
      if (!(checked instanceof Refusal)) kept += work - packTask(checked);
    } else checked = checkParsed(given, mayBeLarge);
    if (checked instanceof Refusal) {
      kept += (checked.errors?.length ?? 0) * ERROR_WEIGHT;
      work += REFUSAL_WORK;
    }
    if (!take(checked, index, work)) break;
    if (kept > room.bytes) await room.resize(kept);
    if (pace.isDueAfter(work)) await pace.rest();
  }
  tasks.length = 0;
  await room.resize(kept);
}
