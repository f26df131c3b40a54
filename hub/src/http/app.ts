import { IncomingMessage } from 'node:http';
import type { SecureContextOptions } from 'node:tls';
import Fastify, { type FastifyHttpOptions, type FastifyRequest, type RawServerDefault } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import type { z } from 'zod';
import { LIMITS } from '../../../shared/src/limits.js';
import { invalidRequest, messageOf, Refusal, UserError } from '../../../shared/src/problem.js';
import { check, compiled } from '../../../shared/src/validation.js';
import { encodeJson } from '../memory/packed-json.js';
import { accessHook, revocationHook } from './access.js';
import type { Api, Services } from './api.js';
import { inTurn } from './in-turn.js';
import { notAnObject, readJsonBody } from './json-body.js';
import { holdUntilRead } from './large-answers.js';
import { describeApi } from './openapi.js';
import { Pipelining } from './pipelining.js';
import { refuseUnreadable, sendProblem } from './problems.js';
import { keepingMemory, RequestMemory } from './request-memory.js';
import { agentRoutes } from './routes/agents.js';
import { artifactRoutes } from './routes/artifacts.js';
import { attemptRoutes } from './routes/attempts.js';
import { batchRoutes } from './routes/batches.js';
import { budgetRoutes } from './routes/budgets.js';
import { checkpointRoutes } from './routes/checkpoints.js';
import { deadLetterRoutes } from './routes/dead-letters.js';
import { eventRoutes } from './routes/events.js';
import { landingRoutes } from './routes/landings.js';
import { localChangeRoutes } from './routes/local-changes.js';
import { logRoutes } from './routes/logs.js';
import { mcpRoutes } from './routes/mcp.js';
import { messageRoutes } from './routes/messages.js';
import { operationRoutes } from './routes/operations.js';
import { pageRoutes } from './routes/pages.js';
import { retryRoutes } from './routes/retries.js';
import { reviewRoutes } from './routes/review.js';
import { scheduleRoutes } from './routes/schedules.js';
import { searchRoutes } from './routes/search.js';
import { sidecarRoutes } from './routes/sidecars.js';
import { submissionRoutes } from './routes/submissions.js';
import { taskRoutes } from './routes/tasks.js';
import { telemetryRoutes } from './routes/telemetry.js';
import { tokenRoutes } from './routes/tokens.js';
import { inviteBodiesOnDemand } from './unread-body.js';

interface AppOptions {
  tls?: SecureContextOptions;
  trustProxy: string[];
}

const ROUTES = [
  submissionRoutes,
  taskRoutes,
  searchRoutes,
  messageRoutes,
  reviewRoutes,
  landingRoutes,
  retryRoutes,
  logRoutes,
  artifactRoutes,
  checkpointRoutes,
  deadLetterRoutes,
  batchRoutes,
  budgetRoutes,
  scheduleRoutes,
  agentRoutes,
  tokenRoutes,
  eventRoutes,
  telemetryRoutes,
  operationRoutes,
  mcpRoutes,
];
/** For a request to arrive whole: 64 MiB over a slow link. It does not limit an answer. */
const REQUEST_TIMEOUT_MS = 15 * 60_000;

/** Some clients, Java's among them, offer HTTP/2 with every request. Taken as an upgrade, it would lose its body. */
class PlainRequest extends IncomingMessage {
  declare offersUpgrade: boolean;

  get upgrade(): boolean {
    return this.offersUpgrade && /^\/ws(\?|$)/.test(this.url ?? '');
  }

  set upgrade(offered: boolean) {
    this.offersUpgrade = offered;
  }
}

function createServer({ logger }: Services, { tls, trustProxy }: AppOptions): Api {
  const server = { IncomingMessage: PlainRequest, ...tls };
  const options: FastifyHttpOptions<RawServerDefault> = {
    ...(tls ? { https: server } : { http: server }),
    trustProxy: trustProxy.length > 0 && trustProxy,
    bodyLimit: LIMITS.taskRequestBytes,
    requestTimeout: REQUEST_TIMEOUT_MS,
    exposeHeadRoutes: false,
    return503OnClosing: false,
    routerOptions: { maxParamLength: 1_024 },
    clientErrorHandler: refuseUnreadable,
    frameworkErrors: (error, request, reply) => sendProblem(logger, error, request, reply),
  };
  try {
    return Fastify(options).withTypeProvider<ZodTypeProvider>();
  } catch (error) {
    throw trustProxy.length > 0 ? new UserError(`trust_proxy: ${messageOf(error)}`) : error;
  }
}

function readJson(api: Api): void {
  api.removeAllContentTypeParsers();
  api.addContentTypeParser('*', readJsonBody);
  api.setValidatorCompiler<z.ZodType>(({ schema }) => (data) => {
    const { value, errors } = check(compiled(schema), data);
    if (!errors) return { value };
    return {
      error: data === null ? notAnObject() : invalidRequest(errors),
    };
  });
  // An answer's schema documents it and types its handler. To run it as well would only cost time.
  api.setSerializerCompiler(() => encodeJson);
}

function noSuchRoute({ method, url }: FastifyRequest): Refusal {
  return new Refusal('not_found', `there is no route ${method} ${url.split('?')[0]}; /docs lists them`);
}

export async function createApp(services: Services, options: AppOptions): Promise<Api> {
  const api = createServer(services, options);
  api.decorateRequest('caller');
  api.decorateRequest('memory');
  api.addHook('onRoute', (route) => {
    route.handler = keepingMemory(route.config?.buildsInTurn ? inTurn(route.handler) : route.handler);
  });
  api.addHook('onSend', holdUntilRead);
  inviteBodiesOnDemand(api.server);
  readJson(api);
  api.setErrorHandler((error, request, reply) => sendProblem(services.logger, error, request, reply));
  api.setNotFoundHandler((request) => {
    throw noSuchRoute(request);
  });
  const pipelining = new Pipelining();
  api.addHook('onRequest', (request, reply, done) => pipelining.inOrder(request.raw.socket, reply.raw, done));
  api.addHook('onRequest', (request, reply, done) => {
    request.memory = new RequestMemory(services.budget, reply.raw);
    reply.header('x-content-type-options', 'nosniff').header('cache-control', 'no-store');
    // A route knows what its body is, whatever the client calls it: `curl -d` says a form.
    if (request.headers['content-type']) request.headers['content-type'] = undefined;
    if (services.held.stopping) return done(new Refusal('store_unavailable', 'this hub is stopping; try again'));
    // The handler for unknown routes would run only once the whole body was in memory.
    done(request.is404 ? noSuchRoute(request) : undefined);
  });
  api.addHook('onRequest', accessHook(services));
  api.addHook('preValidation', revocationHook(services.tokens));
  await describeApi(api);
  for (const routes of ROUTES) routes(api, services);
  // Each of these has parsers or hooks that the others should not pay for.
  for (const routes of [attemptRoutes, localChangeRoutes, sidecarRoutes, pageRoutes]) {
    api.register(async (scope: Api) => routes(scope, services));
  }
  return api;
}
