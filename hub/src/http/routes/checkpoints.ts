import { pipeline } from 'node:stream/promises';
import { createGunzip } from 'node:zlib';
import type { FastifyRequest } from 'fastify';
import { checkpointSchema, manifestSchema } from '../../../../shared/src/checkpoint.js';
import { LIMITS } from '../../../../shared/src/limits.js';
import { Refusal } from '../../../../shared/src/problem.js';
import { generationQuerySchema } from '../../../../shared/src/queries.js';
import { CHUNK_BYTES } from '../../store/outputs/artifacts.js';
import { checkpointView, type StoredCheckpoint } from '../../store/outputs/checkpoints.js';
import { type Api, idParams, media, type Services } from '../api.js';
import { locateAttempt } from '../locate-attempt.js';
import { BYTES } from '../openapi-details.js';
import { roomForCheckpoint } from '../room-for.js';
import { sendStream } from '../stream.js';
import { DOWNLOAD_HEADERS, sendArtifact } from './artifacts.js';
import { attemptParams, ownAttempt } from './attempts.js';

const JSON_LINES = 'application/x-ndjson';

const subjectOf = (generation: number | undefined): string =>
  generation === undefined ? 'the task' : `attempt ${generation}`;

export function checkpointRoutes(api: Api, services: Services): void {
  const { store, records } = services;
  const common = { tags: ['tasks'], params: idParams, querystring: generationQuerySchema };

  async function find(
    request: FastifyRequest,
    id: string,
    generation: number | undefined,
  ): Promise<[number, StoredCheckpoint]> {
    const { seq } = await locateAttempt(store, id, generation);
    await roomForCheckpoint(services, request, id);
    const checkpoint = await records.checkpoints.latest(seq, generation);
    if (checkpoint) return [seq, checkpoint];
    throw new Refusal('not_found', `${subjectOf(generation)} has no checkpoint`);
  }

  api.get(
    '/api/tasks/:id/checkpoint',
    {
      config: { role: 'read' },
      schema: {
        ...common,
        operationId: 'getCheckpoint',
        summary: "Get an attempt's latest checkpoint, by default of the latest attempt that has one",
        response: { 200: checkpointSchema },
      },
    },
    async (request) => checkpointView((await find(request, request.params.id, request.query.generation))[1]),
  );

  api.get(
    '/api/tasks/:id/checkpoint/bundle',
    {
      config: { role: 'read' },
      schema: {
        ...common,
        operationId: 'downloadCheckpointBundle',
        details: { responseHeaders: DOWNLOAD_HEADERS },
        summary: "Download that checkpoint's commits as a git bundle",
        response: { 200: media(BYTES) },
      },
    },
    async ({ params, query }, reply) => {
      const bundle = await records.checkpoints.part(
        'bundle',
        ...(await find(reply.request, params.id, query.generation)),
      );
      if (!bundle) throw new Refusal('not_found', 'the checkpoint has no commit but its base');
      await sendArtifact(services, reply, { ...bundle, name: 'work.bundle' });
    },
  );

  api.get(
    '/api/tasks/:id/checkpoint/own-patch',
    {
      config: { role: 'read' },
      schema: {
        ...common,
        operationId: 'downloadOwnPatch',
        details: { responseHeaders: DOWNLOAD_HEADERS },
        summary: "Download what that checkpoint's task changed itself, if it started from other tasks' work",
        response: { 200: media(BYTES) },
      },
    },
    async ({ params, query }, reply) => {
      const patch = await records.checkpoints.part(
        'own_patch',
        ...(await find(reply.request, params.id, query.generation)),
      );
      if (!patch) throw new Refusal('not_found', "the checkpoint has no patch apart from the task's changes.patch");
      await sendArtifact(services, reply, { ...patch, name: 'own.patch' });
    },
  );

  api.get(
    '/api/tasks/:id/transcript',
    {
      config: { role: 'read' },
      schema: {
        ...common,
        operationId: 'getTranscript',
        summary: 'Get all that an agent said and did, as lines of JSON, by default of the latest attempt that has any',
        response: { 200: media(JSON_LINES) },
      },
    },
    async ({ params, query: { generation } }, reply) => {
      const { seq } = await locateAttempt(store, params.id, generation);
      await roomForCheckpoint(services, reply.request, params.id);
      const part = await records.checkpoints.transcript(seq, generation);
      if (!part) throw new Refusal('not_found', `${subjectOf(generation)} has no transcript`);
      await sendStream(
        services,
        reply,
        { 'content-type': JSON_LINES },
        ({ write }) =>
          pipeline(records.artifacts.read(part), createGunzip(), async (lines) => {
            let size = 0;
            for await (const chunk of lines) {
              size += chunk.length;
              if (size > LIMITS.transcriptBytes) throw new Refusal('too_large', 'the transcript is past its limit');
              await write(chunk);
            }
          }),
        Math.min(part.size_bytes, 2 * CHUNK_BYTES),
      );
    },
  );

  api.put(
    '/api/attempts/:task_id/:generation/checkpoint',
    {
      config: { role: 'agent' },
      schema: {
        tags: ['sidecars'],
        operationId: 'saveCheckpoint',
        details: { requestHeaders: ['Muster-Agent'], example: { sequence: 1, work: null, session: null } },
        summary: "Replace an attempt's checkpoint. Upload the parts that have changed first",
        params: attemptParams,
        body: manifestSchema,
        response: { 200: checkpointSchema },
      },
    },
    async (request) => {
      await ownAttempt(services, request, request.params);
      await roomForCheckpoint(services, request, request.params.task_id);
      return store.tasks.saveCheckpoint(request.params, request.body);
    },
  );
}
