import { Refusal } from '../../../../shared/src/problem.js';
import { artifactSchema } from '../../../../shared/src/task.js';
import { type Api, media, type Services } from '../api.js';
import { BYTES } from '../openapi-details.js';
import { leaveBodiesUnread, receiveFile } from '../receive-file.js';
import { roomForTask } from '../room-for.js';
import { DOWNLOAD_HEADERS, sendArtifact } from './artifacts.js';
import { attemptParams, ownAttempt } from './attempts.js';

/** The way of a user's unpushed work to the sidecar that takes the task. */
export function localChangeRoutes(api: Api, services: Services): void {
  const { records, tokens } = services;
  leaveBodiesUnread(api);

  api.post(
    '/api/local-changes',
    {
      config: { role: 'submit' },
      schema: {
        tags: ['tasks'],
        operationId: 'uploadLocalChanges',
        details: { takesBytes: true },
        summary: "Upload a git bundle as the raw body, for a task's local_changes",
        response: { 201: artifactSchema.pick({ size_bytes: true, sha256: true }) },
      },
    },
    async (request, reply) => {
      const { size_bytes, sha256 } = await receiveFile(
        tokens,
        request,
        () => tokens.isValid(request.caller),
        (declaredBytes, content) => records.localChanges.save(declaredBytes, content),
      );
      reply.code(201);
      return { size_bytes, sha256 };
    },
  );

  api.get(
    '/api/attempts/:task_id/:generation/context/local-changes',
    {
      config: { role: 'agent' },
      schema: {
        tags: ['sidecars'],
        operationId: 'downloadLocalChanges',
        details: { requestHeaders: ['Muster-Agent'], responseHeaders: DOWNLOAD_HEADERS },
        summary: "Download the bundle of the task's local_changes",
        params: attemptParams,
        response: { 200: media(BYTES) },
      },
    },
    async (request, reply) => {
      const attempt = await ownAttempt(services, request, request.params);
      await roomForTask(services, request, attempt.taskId);
      const bundle = await records.contexts.localChanges(attempt);
      if (!bundle) throw new Refusal('not_found', 'the hub has no local changes for this task');
      await sendArtifact(services, reply, { ...bundle, name: 'local.bundle' });
    },
  );
}
