import { z } from 'zod';
import { type RetryOptions, retryOptionsSchema } from '../../../shared/src/task-spec.js';
import { checkOrRefuse } from '../../../shared/src/validation.js';
import type { OperationDetails } from './openapi-details.js';

const { $schema: _dialect, ...optionalBody } = z.toJSONSchema(retryOptionsSchema, { io: 'input' });

/** Fastify would refuse a retry with no body, so the routes have no schema for it. */
export const RETRY_DETAILS: OperationDetails = { optionalBody };

export function retryOptionsIn(body: unknown): RetryOptions {
  return checkOrRefuse(retryOptionsSchema, body ?? {});
}
