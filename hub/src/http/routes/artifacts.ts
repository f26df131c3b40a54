import contentDisposition from 'content-disposition';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { Refusal } from '../../../../shared/src/problem.js';
import { generationQuerySchema, pageQuerySchema } from '../../../../shared/src/queries.js';
import { artifactSchema } from '../../../../shared/src/task.js';
import { strictObject } from '../../../../shared/src/validation.js';
import { type ArtifactRow, CHUNK_BYTES } from '../../store/outputs/artifacts.js';
import { type Api, idParams, media, pageSchema, type Services } from '../api.js';
import { locateAttempt } from '../locate-attempt.js';
import { BYTES } from '../openapi-details.js';
import { sendStream } from '../stream.js';

export const DOWNLOAD_HEADERS = ['Content-Disposition', 'Content-Length'] as const;

/** The plain name is for clients such as curl. The library's own would keep quotes, backslashes and Latin-1. */
function attachment(name: string): string {
  return contentDisposition(name, { fallback: name.replace(/[^\w./-]/g, '_') });
}

/** Always a download: whatever a task wrote, no browser shows it as a page of the hub's. */
export function sendArtifact(services: Services, reply: FastifyReply, artifact: ArtifactRow): Promise<void> {
  const headers = {
    'content-type': BYTES,
    'content-length': artifact.size_bytes,
    'content-disposition': attachment(artifact.name),
    'content-security-policy': "default-src 'none'; sandbox",
  };
  return sendStream(
    services,
    reply,
    headers,
    async ({ write }) => {
      for await (const chunk of services.records.artifacts.read(artifact)) await write(chunk);
    },
    Math.min(artifact.size_bytes, CHUNK_BYTES),
  );
}

export function artifactRoutes(api: Api, services: Services): void {
  const { store, records } = services;

  api.get(
    '/api/tasks/:id/artifacts',
    {
      config: { role: 'read', buildsInTurn: true },
      schema: {
        tags: ['tasks'],
        operationId: 'listArtifacts',
        summary: 'List the artifacts of an attempt, by default the latest that has any',
        params: idParams,
        querystring: strictObject({ ...pageQuerySchema.shape, ...generationQuerySchema.shape }),
        response: { 200: pageSchema(artifactSchema) },
      },
    },
    async ({ params, query }) => {
      const { seq } = await locateAttempt(store, params.id, query.generation);
      return records.artifacts.list(seq, query.generation, query);
    },
  );

  api.get(
    '/api/tasks/:id/artifacts/*',
    {
      config: { role: 'read' },
      schema: {
        tags: ['tasks'],
        operationId: 'downloadArtifact',
        details: { responseHeaders: DOWNLOAD_HEADERS },
        summary: 'Download an artifact, by default from the latest attempt that has it',
        params: idParams.extend({ '*': z.string() }),
        querystring: generationQuerySchema,
        response: { 200: media(BYTES) },
      },
    },
    async ({ params: { id, '*': name }, query }, reply) => {
      const { seq } = await locateAttempt(store, id, query.generation);
      const artifact = await records.artifacts.find(seq, query.generation, name);
      if (!artifact) throw new Refusal('not_found', `the task has no artifact named ${JSON.stringify(name)}`);
      await sendArtifact(services, reply, artifact);
    },
  );
}
