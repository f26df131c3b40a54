import { STATUS_CODES } from 'node:http';
import swagger, { type SwaggerTransform, type SwaggerTransformObject } from '@fastify/swagger';
import { jsonSchemaTransform, jsonSchemaTransformObject } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { agentSchema, healthSchema } from '../../../shared/src/agent.js';
import { batchSchema, countsSchema } from '../../../shared/src/batch.js';
import { batchTaskSchema } from '../../../shared/src/batch-task.js';
import { VERSION } from '../../../shared/src/node/version.js';
import { budgetSchema, frictionEventSchema, issueSchema } from '../../../shared/src/operations.js';
import { resultSchema, usageSchema } from '../../../shared/src/result.js';
import { artifactSchema, eventSchema, failureSchema, taskSchema } from '../../../shared/src/task.js';
import { taskInputSchema } from '../../../shared/src/task-spec.js';
import type { Access, Api } from './api.js';
import { addDetails, type Operation, type OperationDetails } from './openapi-details.js';
import { PROBLEM_TYPE } from './problems.js';

export const problemSchema = z.object({
  type: z.string(),
  title: z.string(),
  status: z.int(),
  code: z.string(),
  detail: z.string(),
  errors: z.array(z.object({ path: z.string(), message: z.string() })).optional(),
  task_id: z.string().optional().describe('With idempotency_mismatch: the task that has the key'),
  batch_id: z.string().optional().describe('With idempotency_mismatch: the batch that has the key'),
});

/** Named as `muster/client` names its types. As a request's body, each has `Input` after its name. */
const COMPONENTS = {
  Agent: agentSchema,
  AgentHealth: healthSchema,
  Artifact: artifactSchema,
  Batch: batchSchema,
  BatchTask: batchTaskSchema,
  Budget: budgetSchema,
  Counts: countsSchema,
  Failure: failureSchema,
  FrictionEvent: frictionEventSchema,
  HubEvent: eventSchema,
  Issue: issueSchema,
  Problem: problemSchema,
  Submission: taskInputSchema,
  Task: taskSchema,
  TaskResult: resultSchema,
  Usage: usageSchema,
};

interface Document {
  paths: Record<string, Record<string, Operation>>;
  components: { schemas: Record<string, { properties: Record<string, unknown> }> };
}

function describeResponses(responses: object): object {
  const described = Object.entries(responses).map(([status, body]) => {
    if (status === '204') return [status, body];
    const form = body instanceof z.ZodType ? { content: { 'application/json': { schema: body } } } : body;
    return [status, { description: STATUS_CODES[status], ...form }];
  });
  const refusal = { description: 'A refusal', content: { [PROBLEM_TYPE]: { schema: problemSchema } } };
  return { ...Object.fromEntries(described), default: refusal };
}

function describeAccess(role: Access = 'admin'): object {
  if (role === 'none') return { security: [] };
  return { description: role === 'any' ? 'Any valid token.' : `Role: \`${role}\`.` };
}

/** A client that was generated from the release has one type for a task, in a batch or not, and must keep it. */
function foldBatchTask(document: Document): void {
  const { SubmissionInput, BatchTaskInput } = document.components.schemas;
  Object.assign(SubmissionInput?.properties ?? {}, { matrix: BatchTaskInput?.properties.matrix });
  const renamed = JSON.stringify(document.paths).replaceAll(/schemas\/BatchTask(Input)?"/g, 'schemas/SubmissionInput"');
  document.paths = JSON.parse(renamed);
}

/** Collects the routes that are added after it. The document is built when first asked for. */
export async function describeApi(api: Api): Promise<void> {
  for (const [id, schema] of Object.entries(COMPONENTS)) z.globalRegistry.add(schema, { id });

  const details = new Map<string | undefined, OperationDetails | undefined>();

  const transform: SwaggerTransform = (route) => {
    const { schema, url } = route;
    if (!schema?.response) return { url, schema: { hide: true } };
    details.set(schema.operationId, schema.details);
    const described = {
      ...schema,
      ...describeAccess(route.route.config?.role),
      response: describeResponses(schema.response),
    };
    // An artifact's name may hold slashes, so the router knows it as a wildcard.
    const isWild = url.endsWith('*');
    return jsonSchemaTransform({
      ...route,
      url: url.replace(/\*$/, ':name'),
      schema: { ...described, ...(isWild && { params: undefined }) },
    });
  };

  const transformObject: SwaggerTransformObject = (parts) => {
    const document = jsonSchemaTransformObject(parts) as unknown as Document;
    for (const operation of Object.values(document.paths).flatMap((path) => Object.values(path))) {
      addDetails(operation, details.get(operation.operationId));
    }
    foldBatchTask(document);
    const text = JSON.stringify(document);
    // Each component comes with an `Input` twin, and the unused twins refer to one another.
    const paths = JSON.stringify(document.paths);
    const isUsed = ([name]: [string, unknown]): boolean =>
      (name.endsWith('Input') ? paths : text).includes(`"#/components/schemas/${name}"`);
    const schemas = Object.fromEntries(Object.entries(document.components.schemas).filter(isUsed));
    // Relative to the document, so that it holds behind a proxy.
    const servers = [{ url: '.' }];
    const trimmed = { ...document, servers, components: { ...document.components, schemas } };
    // The library keeps the name `TaskInput` for a `Task` that is sent, which none is.
    return JSON.parse(JSON.stringify(trimmed).replaceAll('SubmissionInput', 'TaskInput'));
  };

  await api.register(swagger, {
    openapi: {
      openapi: '3.1.0',
      info: { title: 'Muster', version: VERSION, description: 'Run coding agents and commands unattended.' },
      security: [{ token: [] }],
      components: { securitySchemes: { token: { type: 'http', scheme: 'bearer' } } },
    },
    transform,
    transformObject,
  });
  api.get('/openapi.json', { config: { role: 'none' } }, () => api.swagger());
}
