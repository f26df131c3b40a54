import type { FastifyRequest, preValidationHookHandler } from 'fastify';
import { invalidRequest } from '../../../shared/src/problem.js';
import { idempotencyKeySchema } from '../../../shared/src/task-spec.js';
import { check } from '../../../shared/src/validation.js';
import type { Submitter } from '../store/store.js';
import { mayLand } from './access.js';

export const IDEMPOTENCY_HEADER = 'idempotency-key';

/** Moves the `Idempotency-Key` header into the body, so that the two ways to give a key are one. */
export function withHeaderKey<Input extends { idempotency_key?: string }>(
  request: FastifyRequest,
  input: Input,
): Input {
  const header = request.headers[IDEMPOTENCY_HEADER];
  if (header === undefined) return input;
  const { value, errors } = check(idempotencyKeySchema, header);
  if (errors) throw invalidRequest(errors.map(({ message }) => ({ path: 'Idempotency-Key', message })));
  if (input.idempotency_key !== undefined && input.idempotency_key !== value) {
    throw invalidRequest([{ path: 'idempotency_key', message: 'differs from the Idempotency-Key header' }]);
  }
  return { ...input, idempotency_key: value };
}

/** Refuses too long a list of tasks before time is spent on each. */
export const atMostTasks: preValidationHookHandler = ({ body, routeOptions }, _reply, done) => {
  const tasks = (body as { tasks?: unknown } | null | undefined)?.tasks;
  const limit = routeOptions.config.mostTasks ?? 0;
  const tooMany = Array.isArray(tasks) && tasks.length > limit;
  done(tooMany ? invalidRequest([{ path: 'tasks', message: `is past the limit of ${limit} tasks` }]) : undefined);
};

export function submitterOf({ caller, memory }: FastifyRequest): Submitter {
  return { name: caller.name, room: memory.room, mayLand: mayLand(caller) };
}
