import type { AttemptRef } from '../../../shared/src/messages.js';

export const attemptKey = ({ task_id, generation }: AttemptRef): string => `${task_id}:${generation}`;
