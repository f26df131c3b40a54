// The parts of the OpenAPI document that no schema of a route gives: headers, raw bodies and examples. The hub checks
// its headers by hand, for better messages, so Fastify must not be given a schema for them.
import { z } from 'zod';
import { idempotencyKeySchema } from '../../../shared/src/task-spec.js';

export const BYTES = 'application/octet-stream';

const text = { type: 'string' };
const { $schema: _dialect, ...keySchema } = z.toJSONSchema(idempotencyKeySchema, { io: 'input' });

const REQUEST_HEADERS = {
  'Idempotency-Key': {
    description: 'The same as `idempotency_key` in the body. A repeat gives 200, or 422 if the body differs',
    schema: keySchema,
  },
  'Last-Event-ID': { description: 'Resumes after the event with this id', schema: text },
  'Muster-Agent': { description: "The sidecar's name. Needed unless the token is bound, or an admin's", schema: text },
};

const RESPONSE_HEADERS = {
  'Content-Disposition': { description: "`attachment`, with the last part of the artifact's name", schema: text },
  'Content-Length': { description: 'The size in bytes', schema: { type: 'integer' } },
};

const REFUSAL_HEADERS = {
  'Retry-After': {
    description: 'With 503, and with 429 for failed logins: the seconds to wait',
    schema: { type: 'integer' },
  },
  'WWW-Authenticate': { description: 'With 401: `Bearer`', schema: text },
};

export interface OperationDetails {
  requestHeaders?: readonly (keyof typeof REQUEST_HEADERS)[];
  /** Those of an answer that is not a refusal. */
  responseHeaders?: readonly (keyof typeof RESPONSE_HEADERS)[];
  /** The body that /docs prefills. An empty hub must take it. */
  example?: object;
  /** The body is a file, not JSON. */
  takesBytes?: boolean;
  /** The JSON Schema of a body that may be left out. */
  optionalBody?: object;
}

type Content = Record<string, { schema?: object; example?: object }>;

export interface Operation {
  operationId: string;
  parameters?: object[];
  requestBody?: { required: boolean; content: Content };
  responses: Record<string, { headers?: object; content?: Content }>;
}

/** Without `format`, a generated client would treat a file as text. */
function bytesContent(): Content {
  return { [BYTES]: { schema: { type: 'string', format: 'binary' } } };
}

export function addDetails(operation: Operation, details: OperationDetails = {}): void {
  const { requestHeaders = [], responseHeaders = [], example, takesBytes, optionalBody } = details;
  for (const name of requestHeaders) {
    operation.parameters ??= [];
    operation.parameters.push({ ...REQUEST_HEADERS[name], in: 'header', name, required: false });
  }
  if (takesBytes) operation.requestBody = { required: true, content: bytesContent() };
  const json = operation.requestBody?.content['application/json'];
  if (json) json.example = example;
  if (optionalBody) {
    operation.requestBody = {
      required: false,
      content: { 'application/json': { schema: optionalBody, example: example ?? {} } },
    };
  }
  const headers = Object.fromEntries(responseHeaders.map((name) => [name, RESPONSE_HEADERS[name]]));
  for (const [status, response] of Object.entries(operation.responses)) {
    if (response.content?.[BYTES]) response.content = bytesContent();
    if (status === 'default') response.headers = REFUSAL_HEADERS;
    else if (responseHeaders.length > 0) response.headers = headers;
  }
}

/** Fastify would refuse a request with no body, so a route that needs none checks its body itself. */
export function optionalBodyOf(schema: z.ZodType): OperationDetails {
  const { $schema: _dialect, ...optionalBody } = z.toJSONSchema(schema, { io: 'input' });
  return { optionalBody };
}
