// What the routes that retry accept. Fastify would refuse a retry with no body, so they have no schema for it.
import { invalidRequest } from '../../../shared/src/problem.js';
import { type TaskFilter, taskFilterSchema } from '../../../shared/src/queries.js';
import { chosenIdsSchema, dependentsOption } from '../../../shared/src/retry.js';
import { type RetryOptions, retryOptionsSchema } from '../../../shared/src/task-spec.js';
import { checkOrRefuse, strictObject } from '../../../shared/src/validation.js';
import { type OperationDetails, optionalBodyOf } from './openapi-details.js';

const ofOneSchema = strictObject({ ...retryOptionsSchema.shape, dependents: dependentsOption });
const ofSeveralSchema = strictObject({ ...taskFilterSchema.shape, ...ofOneSchema.shape, task_ids: chosenIdsSchema });

export const RETRY_DETAILS: OperationDetails = optionalBodyOf(ofOneSchema);
export const RETRY_SEVERAL_DETAILS: OperationDetails = optionalBodyOf(ofSeveralSchema);

export function retryOptionsIn(body: unknown): RetryOptions & { dependents?: boolean } {
  return checkOrRefuse(ofOneSchema, body ?? {});
}

export interface RetryRequest {
  filter: TaskFilter;
  /** In place of a filter. */
  taskIds?: string[];
  options: RetryOptions;
  withDependents: boolean;
}

/** To pass over a filter would retry more than was meant, and that costs money. */
function filterOf(query: TaskFilter, inBody: TaskFilter): TaskFilter {
  const twice = Object.keys(inBody).find((name) => name in query);
  if (twice) throw invalidRequest([{ path: twice, message: 'is given in both the query and the body' }]);
  const filter = { ...inBody, ...query };
  if (filter.q === '') throw invalidRequest([{ path: 'q', message: 'is empty; leave it out to match every task' }]);
  return filter;
}

/** A filter may be in the query or in the body, beside the options. */
export function retryRequestIn(query: TaskFilter, body: unknown): RetryRequest {
  const { task_ids: taskIds, dependents = false, ...rest } = checkOrRefuse(ofSeveralSchema, body ?? {});
  const entries = Object.entries(rest);
  const isOption = ([name]: [string, unknown]): boolean => name in retryOptionsSchema.shape;
  const filter = filterOf(query, Object.fromEntries(entries.filter((entry) => !isOption(entry))));
  if (taskIds && Object.keys(filter).length > 0) {
    throw invalidRequest([{ path: 'task_ids', message: 'cannot be given together with a filter' }]);
  }
  return { filter, taskIds, options: Object.fromEntries(entries.filter(isOption)), withDependents: dependents };
}

/** For the routes that choose their tasks themselves, and take only a filter to narrow them. */
export function filteredRetryIn(query: TaskFilter, body: unknown): RetryRequest {
  const request = retryRequestIn(query, body);
  if (request.taskIds) throw invalidRequest([{ path: 'task_ids', message: 'is for POST /api/tasks/retry' }]);
  return request;
}
