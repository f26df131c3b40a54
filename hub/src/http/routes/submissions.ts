import type { FastifyRequest } from 'fastify';
import { z } from 'zod';
import { LIMITS } from '../../../../shared/src/limits.js';
import { invalidRequest, Refusal } from '../../../../shared/src/problem.js';
import { type Task, taskSchema, waitingSchema } from '../../../../shared/src/task.js';
import { type TaskInput, taskInputSchema } from '../../../../shared/src/task-spec.js';
import { strictObject } from '../../../../shared/src/validation.js';
import { Pace } from '../../memory/pace.js';
import { encodeJson } from '../../memory/packed-json.js';
import type { Submitted } from '../../store/store.js';
import type { Api, Services } from '../api.js';
import { pacedBody } from '../large-answers.js';
import { problemSchema } from '../openapi.js';
import { refusalOf } from '../problems.js';
import { roomForTask } from '../room-for.js';
import { atMostTasks, IDEMPOTENCY_HEADER, submitterOf, withHeaderKey } from '../submission.js';
import { checkEachTask } from '../task-list.js';

const bulkSchema = strictObject({
  tasks: z.array(z.unknown()).max(LIMITS.bulkTasks).describe('Each as for POST /api/tasks'),
});
const outcomeSchema = z.union([
  z.object({ status: z.literal([200, 201]), task: taskSchema }),
  z.object({ status: z.int(), problem: problemSchema }),
]);

/** The answer to a request that holds more is written a task at a time. It repeats each spec, so it may be huge. */
const WHOLE_ANSWER_ROOM = 8 * 1024 * 1024;

type Loaded = Exclude<Submitted, { id: string }>;

const isLoaded = (submitted: Submitted): submitted is Loaded => !('id' in submitted);

async function loadRepeat(services: Services, request: FastifyRequest, id: string, heldBytes: number): Promise<Task> {
  await roomForTask(services, request, id, heldBytes);
  return services.store.tasks.get(id);
}

function outcomeOf(submitted: Loaded): z.infer<typeof outcomeSchema> {
  if (!(submitted instanceof Refusal)) return { status: submitted.created ? 201 : 200, task: submitted.task };
  const problem = submitted.toProblem();
  return { status: problem.status, problem };
}

async function* encodeInTurn(
  services: Services,
  request: FastifyRequest,
  answers: readonly Submitted[],
): AsyncGenerator<Buffer> {
  const { room } = request.memory;
  const heldBytes = room.bytes;
  const pace = new Pace(services.clock);
  const load = (id: string): Promise<Loaded> =>
    loadRepeat(services, request, id, heldBytes).then(
      (task) => ({ created: false, task }),
      (error: unknown) => refusalOf(error, request) ?? Promise.reject(error),
    );
  room.neverRefuse();
  for (const [index, answer] of answers.entries()) {
    const outcome = outcomeOf(isLoaded(answer) ? answer : await load(answer.id));
    const piece = Buffer.from(`${index === 0 ? '{"items":[' : ','}${encodeJson(outcome)}`);
    yield piece;
    if (pace.isDueAfter(piece.length)) await pace.rest();
  }
  yield Buffer.from(answers.length === 0 ? '{"items":[]}' : ']}');
}

export function submissionRoutes(api: Api, services: Services): void {
  const { store, clock } = services;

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
      const [submitted] = (await store.tasks.submit([input], submitterOf(request))) as [Submitted];
      if (submitted instanceof Refusal) throw submitted;
      reply.code(submitted.created ? 201 : 200);
      return 'task' in submitted ? submitted.task : loadRepeat(services, request, submitted.id, 0);
    },
  );

  api.post(
    '/api/tasks/preview',
    {
      config: { role: 'submit' },
      schema: {
        tags: ['tasks'],
        operationId: 'previewTask',
        details: { example: { command: 'echo hello' } },
        summary: 'Check a task without submitting it, and learn why no sidecar would take it now',
        body: taskInputSchema,
        response: { 200: z.object({ waiting: waitingSchema.nullable() }) },
      },
    },
    async (request) => ({ waiting: await store.tasks.preview(request.body, submitterOf(request)) }),
  );

  api.post(
    '/api/tasks/bulk',
    {
      config: { role: 'submit', mostTasks: LIMITS.bulkTasks },
      bodyLimit: LIMITS.batchRequestBytes,
      preValidation: atMostTasks,
      schema: {
        tags: ['tasks'],
        operationId: 'submitTasks',
        details: { example: { tasks: [{ command: 'echo one' }, { command: 'echo two' }] } },
        summary: 'Submit many tasks, each accepted or refused on its own',
        body: bulkSchema,
        response: { 200: z.object({ items: z.array(outcomeSchema) }) },
      },
    },
    async (request, reply) => {
      if (request.headers[IDEMPOTENCY_HEADER] !== undefined) {
        throw invalidRequest([{ path: 'Idempotency-Key', message: 'give each task its own idempotency_key instead' }]);
      }
      const checked: (TaskInput | Refusal)[] = [];
      await checkEachTask(request, clock, taskInputSchema, request.body.tasks, (each) => checked.push(each) > 0);
      const inputs = checked.filter((each): each is TaskInput => !(each instanceof Refusal));
      const stored = inputs.length > 0 ? await store.tasks.submit(inputs, submitterOf(request)) : [];
      let next = 0;
      const answers = checked.map((each) => (each instanceof Refusal ? each : (stored[next++] as Submitted)));
      if (request.memory.room.bytes <= WHOLE_ANSWER_ROOM && answers.every(isLoaded))
        return { items: answers.map(outcomeOf) };
      reply.type('application/json; charset=utf-8');
      return pacedBody(reply, encodeInTurn(services, request, answers)) as never;
    },
  );
}
