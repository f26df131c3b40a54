import type { FastifyRequest } from 'fastify';
import { z } from 'zod';
import { AGENT_HEADER, attemptContextSchema } from '../../../../shared/src/messages.js';
import { invalidRequest, Refusal } from '../../../../shared/src/problem.js';
import { PATCH_ARTIFACT } from '../../../../shared/src/statuses.js';
import { artifactSchema } from '../../../../shared/src/task.js';
import { fitsBytes } from '../../../../shared/src/validation.js';
import { type Api, media, type Services } from '../api.js';
import { BYTES, sendArtifact } from './artifacts.js';

const NAME_BYTES = 1_024;

const attemptParams = z.object({
  task_id: z.string(),
  generation: z
    .string()
    .regex(/^[1-9]\d{0,8}$/, 'must be a whole number from 1')
    .transform(Number),
});

/** People save artifacts under their names, so a name is a path that stays inside its folder. */
function checkName(name: string): void {
  const strays = name.split('/').some((part) => part === '' || part === '.' || part === '..');
  if (strays || /\p{Cc}/u.test(name) || !fitsBytes(name, NAME_BYTES)) {
    const message = `must be a relative path of ${NAME_BYTES} bytes at most, with no "..", "." or control character`;
    throw invalidRequest([{ path: 'name', message }]);
  }
}

/** What a sidecar fetches and delivers for an attempt of its own. */
export function attemptRoutes(api: Api, services: Services): void {
  const { store, records, tokens } = services;
  const config = { role: 'agent' } as const;
  const common = { tags: ['sidecars'], params: attemptParams };

  /** Resolves to the task's seq, if the attempt is the caller's. */
  async function ownAttempt(
    { caller, headers }: FastifyRequest,
    attempt: z.infer<typeof attemptParams>,
  ): Promise<number> {
    const holder = await store.tasks.holderOf(attempt);
    if (!holder) throw new Refusal('not_found', `task ${attempt.task_id} has no attempt ${attempt.generation}`);
    const name = headers[AGENT_HEADER] ?? caller.agent ?? (caller.role === 'admin' ? holder.agent : undefined);
    if (name === undefined) throw new Refusal('forbidden', 'name your agent in the Muster-Agent header');
    if (name !== holder.agent || !tokens.mayActAs(caller, name)) {
      throw new Refusal('forbidden', 'the attempt belongs to another agent');
    }
    return holder.taskSeq;
  }

  api.removeAllContentTypeParsers();
  api.addContentTypeParser('*', (_request, _payload, done) => done(null));

  api.put(
    '/api/attempts/:task_id/:generation/artifacts/*',
    {
      config,
      schema: {
        ...common,
        summary: 'Upload an artifact as the raw body, in place of any of that name',
        params: attemptParams.extend({ '*': z.string() }),
        response: { 201: artifactSchema },
      },
    },
    async (request, reply) => {
      const { '*': name, ...attempt } = request.params;
      checkName(name);
      const key = { taskSeq: await ownAttempt(request, attempt), generation: attempt.generation, name };
      const declaredBytes = Number(request.headers['content-length'] ?? 0);
      // After a refusal the rest is read and dropped, so that the sender gets to see the answer.
      const content = request.raw.iterator({ destroyOnReturn: false });
      const artifact = await records.artifacts.save(key, declaredBytes, content).finally(() => request.raw.resume());
      reply.code(201);
      return artifact;
    },
  );

  api.get(
    '/api/attempts/:task_id/:generation/context',
    {
      config,
      schema: { ...common, summary: 'Get what an attempt builds on', response: { 200: attemptContextSchema } },
    },
    async (request) => records.contexts.get(await ownAttempt(request, request.params), request.params.generation),
  );

  api.get(
    '/api/attempts/:task_id/:generation/context/patch',
    { config, schema: { ...common, summary: 'Download the patch to carry on from', response: { 200: media(BYTES) } } },
    async (request, reply) => {
      const { params } = request;
      const previous = await records.contexts.previous(await ownAttempt(request, params), params.generation);
      const patch = previous && (await records.artifacts.find(previous.taskSeq, previous.generation, PATCH_ARTIFACT));
      if (!patch) throw new Refusal('not_found', 'no earlier attempt left a patch');
      await sendArtifact(services, reply, patch);
    },
  );
}
