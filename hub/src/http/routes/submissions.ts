import { z } from 'zod';
import { formatBytes, LIMITS } from '../../../../shared/src/limits.js';
import { invalidRequest, Refusal } from '../../../../shared/src/problem.js';
import { taskSchema } from '../../../../shared/src/task.js';
import { type TaskInput, taskInputSchema } from '../../../../shared/src/task-spec.js';
import { check, compiled, fitsBytes, strictObject } from '../../../../shared/src/validation.js';
import type { Submitted } from '../../store/store.js';
import type { Api, Services } from '../api.js';
import { problemSchema } from '../openapi.js';
import { atMostTasks, IDEMPOTENCY_HEADER, withHeaderKey } from '../submission.js';

const bulkSchema = strictObject({
  tasks: z.array(z.unknown()).max(LIMITS.bulkTasks).describe('Each as for POST /api/tasks'),
});
const outcomeSchema = z.union([
  z.object({ status: z.literal([200, 201]), task: taskSchema }),
  z.object({ status: z.int(), problem: problemSchema }),
]);

function checkOne(given: unknown, mayBeLarge: boolean): TaskInput | Refusal {
  if (mayBeLarge && !fitsBytes(JSON.stringify(given), LIMITS.taskRequestBytes)) {
    return new Refusal('too_large', `the task is past the limit of ${formatBytes(LIMITS.taskRequestBytes)}`);
  }
  const { value, errors } = check(compiled(taskInputSchema), given);
  return errors ? invalidRequest(errors) : value;
}

function outcomeOf(submitted: Submitted): z.infer<typeof outcomeSchema> {
  if (!(submitted instanceof Refusal)) return { status: submitted.created ? 201 : 200, task: submitted.task };
  const problem = submitted.toProblem();
  return { status: problem.status, problem };
}

export function submissionRoutes(api: Api, { store }: Services): void {
  api.post(
    '/api/tasks',
    {
      config: { role: 'submit' },
      schema: {
        tags: ['tasks'],
        operationId: 'submitTask',
        details: { requestHeaders: ['Idempotency-Key'], example: { command: 'echo hello' } },
        summary: 'Submit a task; a repeated idempotency key gives 200 and the same task',
        body: taskInputSchema,
        response: { 200: taskSchema, 201: taskSchema },
      },
    },
    async (request, reply) => {
      const input = withHeaderKey(request, request.body);
      const [submitted] = (await store.tasks.submit([input], request.caller.name)) as [Submitted];
      if (submitted instanceof Refusal) throw submitted;
      reply.code(submitted.created ? 201 : 200);
      return submitted.task;
    },
  );

  api.post(
    '/api/tasks/bulk',
    {
      config: { role: 'submit' },
      bodyLimit: LIMITS.batchRequestBytes,
      preValidation: atMostTasks(LIMITS.bulkTasks),
      schema: {
        tags: ['tasks'],
        operationId: 'submitTasks',
        details: { example: { tasks: [{ command: 'echo one' }, { command: 'echo two' }] } },
        summary: 'Submit many tasks, each accepted or refused on its own',
        body: bulkSchema,
        response: { 200: z.object({ items: z.array(outcomeSchema) }) },
      },
    },
    async ({ body, headers, caller }) => {
      if (headers[IDEMPOTENCY_HEADER] !== undefined) {
        throw invalidRequest([{ path: 'Idempotency-Key', message: 'give each task its own idempotency_key instead' }]);
      }
      const mayBeLarge = !(Number(headers['content-length']) <= LIMITS.taskRequestBytes);
      const checked = body.tasks.map((given) => checkOne(given, mayBeLarge));
      const inputs = checked.filter((each): each is TaskInput => !(each instanceof Refusal));
      const stored = inputs.length > 0 ? await store.tasks.submit(inputs, caller.name) : [];
      let next = 0;
      return {
        items: checked.map((each) => outcomeOf(each instanceof Refusal ? each : (stored[next++] as Submitted))),
      };
    },
  );
}
