// Routes call these before they read what may be large. Each resolves once the request has room for it.
import type { FastifyRequest } from 'fastify';
import { LIMITS } from '../../../shared/src/limits.js';
import type { Task } from '../../../shared/src/task.js';
import { LOADED_WEIGHT } from '../memory/room.js';
import { fitting } from '../store/outputs/sizes.js';
import type { Services } from './api.js';

const MIB = 1024 * 1024;
const TASK_PAGE_BYTES = 8 * MIB;
const ATTEMPT_PAGE_BYTES = 2 * MIB;
const ATTEMPTS_PER_PAGE = 50;

/** What is stored must stay within reach, so it waits for the most that a request may have and is not refused for its size. */
export function roomFor({ memory }: FastifyRequest, bytes: number): Promise<void> {
  return memory.room.resize(Math.min(bytes, LIMITS.requestMemoryBytes));
}

export async function roomForTask(
  { sizes }: Services,
  request: FastifyRequest,
  id: string,
  heldBytes = 0,
): Promise<void> {
  await roomFor(request, heldBytes + (await sizes.ofTask(id)) * LOADED_WEIGHT);
}

export async function roomForCheckpoint({ sizes }: Services, request: FastifyRequest, id: string): Promise<void> {
  await roomFor(request, request.memory.room.bytes + (await sizes.ofCheckpoint(id)) * LOADED_WEIGHT);
}

export async function roomForMessages({ sizes }: Services, request: FastifyRequest, id: string): Promise<void> {
  await roomFor(request, request.memory.room.bytes + (await sizes.ofMessages(id)) * LOADED_WEIGHT);
}

/** Resolves to how many of the attempts after `after` make a page. */
export async function roomForAttempts(
  { sizes }: Services,
  request: FastifyRequest,
  { id, after, limit }: { id: string; after: number; limit: number },
  heldBytes = 0,
): Promise<number> {
  const { keys, bytes } = fitting(
    await sizes.ofAttempts(id, after, Math.min(limit, ATTEMPTS_PER_PAGE)),
    ATTEMPT_PAGE_BYTES,
  );
  await roomFor(request, heldBytes + bytes * LOADED_WEIGHT);
  return keys.length;
}

/** The first of `seqs` that make a page, and the last seq that it covers. */
export async function loadTaskPage(
  { sizes, store }: Services,
  request: FastifyRequest,
  seqs: readonly number[],
  brief: boolean,
): Promise<{ tasks: Task[]; last: number | undefined }> {
  const { keys, bytes } = fitting(await sizes.ofTasks(seqs), TASK_PAGE_BYTES);
  const hadRoom = request.memory.room.tryResize(bytes * LOADED_WEIGHT);
  if (!hadRoom) await roomFor(request, bytes * LOADED_WEIGHT);
  // Results may have come in during a wait, and the store then measures again.
  const maxBytes = hadRoom ? Number.POSITIVE_INFINITY : TASK_PAGE_BYTES;
  const found = await store.tasks.getMany(keys, { brief, maxBytes });
  return { tasks: found.map(({ task }) => task), last: found.at(-1)?.seq ?? keys.at(-1) };
}
