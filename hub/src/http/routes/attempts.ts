import type { FastifyRequest } from 'fastify';
import { z } from 'zod';
import { CHECKPOINT_PARTS } from '../../../../shared/src/checkpoint.js';
import { AGENT_HEADER, type AttemptRef, attemptContextSchema } from '../../../../shared/src/messages.js';
import { invalidRequest, Refusal } from '../../../../shared/src/problem.js';
import { type Artifact, artifactSchema } from '../../../../shared/src/task.js';
import { fitsBytes } from '../../../../shared/src/validation.js';
import type { AttemptId } from '../../core/model.js';
import type { HeldAttempt } from '../../core/revival.js';
import type { ArtifactKey } from '../../store/outputs/artifacts.js';
import { stagingKey } from '../../store/outputs/checkpoints.js';
import { type Api, media, type Services } from '../api.js';
import { BYTES } from '../openapi-details.js';
import { leaveBodiesUnread, receiveFile } from '../receive-file.js';
import { DOWNLOAD_HEADERS, sendArtifact } from './artifacts.js';

const NAME_BYTES = 1_024;

export const attemptParams = z.object({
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

/** Resolves to the attempt, if it is the caller's own. */
export async function ownAttempt(
  { store, tokens }: Services,
  { caller, headers }: FastifyRequest,
  attempt: AttemptRef,
): Promise<HeldAttempt> {
  const holder = await store.tasks.attempt(attempt);
  if (!holder) throw new Refusal('not_found', `task ${attempt.task_id} has no attempt ${attempt.generation}`);
  const name = headers[AGENT_HEADER] ?? caller.agent ?? (caller.role === 'admin' ? holder.agent : undefined);
  if (name === undefined) throw new Refusal('forbidden', 'name your sidecar in the Muster-Agent header');
  tokens.assertValid(caller);
  if (name !== holder.agent || !tokens.mayActAs(caller, name)) {
    throw new Refusal('forbidden', 'the attempt belongs to another sidecar');
  }
  return holder;
}

/** Stores the body. Like the agent's socket, the upload is cut off once its token no longer speaks for the agent. */
async function receive(
  services: Services,
  request: FastifyRequest,
  attempt: AttemptRef,
  keyOf: (attempt: AttemptId) => ArtifactKey,
): Promise<Artifact> {
  const { records, tokens } = services;
  const { caller } = request;
  const { taskSeq, agent } = await ownAttempt(services, request, attempt);
  const isAllowed = (): boolean => tokens.isValid(caller) && tokens.mayActAs(caller, agent);
  const key = keyOf({ taskSeq, generation: attempt.generation });
  return receiveFile(tokens, request, isAllowed, (bytes, content) => records.artifacts.save(key, bytes, content));
}

/** What a sidecar fetches and delivers for an attempt of its own. */
export function attemptRoutes(api: Api, services: Services): void {
  const { records } = services;
  const config = { role: 'agent' } as const;
  const common = { tags: ['sidecars'], params: attemptParams, details: { requestHeaders: ['Muster-Agent'] } } as const;

  leaveBodiesUnread(api);

  api.put(
    '/api/attempts/:task_id/:generation/artifacts/*',
    {
      config,
      schema: {
        ...common,
        operationId: 'uploadArtifact',
        details: { ...common.details, takesBytes: true },
        summary: 'Upload an artifact as the raw body, in place of any of that name',
        params: attemptParams.extend({ '*': z.string() }),
        response: { 201: artifactSchema },
      },
    },
    async (request, reply) => {
      const { '*': name, ...attempt } = request.params;
      checkName(name);
      const artifact = await receive(services, request, attempt, (id) => ({ ...id, name }));
      reply.code(201);
      return artifact;
    },
  );

  api.put(
    '/api/attempts/:task_id/:generation/checkpoint/:part',
    {
      config,
      schema: {
        ...common,
        operationId: 'uploadCheckpointPart',
        details: { ...common.details, takesBytes: true },
        summary: 'Upload a part of the next checkpoint as the raw body',
        params: attemptParams.extend({ part: z.enum(CHECKPOINT_PARTS) }),
        response: { 201: artifactSchema.pick({ size_bytes: true, sha256: true }) },
      },
    },
    async (request, reply) => {
      const { part, ...attempt } = request.params;
      const { size_bytes, sha256 } = await receive(services, request, attempt, (id) => stagingKey(id, part));
      reply.code(201);
      return { size_bytes, sha256 };
    },
  );

  api.get(
    '/api/attempts/:task_id/:generation/context',
    {
      config,
      schema: {
        ...common,
        operationId: 'getAttemptContext',
        summary: 'Get what an attempt builds on',
        response: { 200: attemptContextSchema },
      },
    },
    async (request) => {
      return records.contexts.get(await ownAttempt(services, request, request.params), request.memory.room);
    },
  );

  api.get(
    '/api/attempts/:task_id/:generation/context/patch',
    {
      config,
      schema: {
        ...common,
        operationId: 'downloadAttemptPatch',
        details: { ...common.details, responseHeaders: DOWNLOAD_HEADERS },
        summary: 'Download the patch to carry on from',
        response: { 200: media(BYTES) },
      },
    },
    async (request, reply) => {
      const patch = await records.contexts.part(
        await ownAttempt(services, request, request.params),
        0,
        'patch',
        request.memory.room,
      );
      if (!patch) throw new Refusal('not_found', 'no earlier attempt left a patch');
      await sendArtifact(services, reply, patch);
    },
  );

  api.get(
    '/api/attempts/:task_id/:generation/context/sources/:index/:part',
    {
      config,
      schema: {
        ...common,
        operationId: 'downloadSourcePart',
        details: { ...common.details, responseHeaders: DOWNLOAD_HEADERS },
        summary: "Download a part of one of the context's sources, which are counted from 0",
        params: attemptParams.extend({
          index: z
            .string()
            .regex(/^\d{1,3}$/, 'must be a whole number')
            .transform(Number),
          part: z.enum(CHECKPOINT_PARTS),
        }),
        response: { 200: media(BYTES) },
      },
    },
    async (request, reply) => {
      const { index, part, ...attempt } = request.params;
      const found = await records.contexts.part(
        await ownAttempt(services, request, attempt),
        index,
        part,
        request.memory.room,
      );
      if (!found) throw new Refusal('not_found', `the attempt has no such ${part} to start from`);
      await sendArtifact(services, reply, { ...found, name: part });
    },
  );
}
