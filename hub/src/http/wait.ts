import type { FastifyReply } from 'fastify';
import { parseDuration } from '../../../shared/src/duration.js';
import { LIMITS } from '../../../shared/src/limits.js';
import { Refusal } from '../../../shared/src/problem.js';
import type { Services } from './api.js';

/** Serves `?wait`: resolves once `hasEnded` says so, the time is up, or the hub stops. */
export async function waitForEnd(
  { held, changes, clock }: Services,
  reply: FastifyReply,
  wait: string,
  topic: string,
  hasEnded: () => Promise<boolean>,
): Promise<void> {
  const controller = held.hold(reply);
  const timer = clock.after(Math.min(parseDuration(wait), LIMITS.waitMs), () => controller.abort());
  try {
    await changes.until(topic, controller.signal, hasEnded);
  } finally {
    timer.cancel();
  }
  if (controller.signal.reason instanceof Refusal) throw controller.signal.reason;
}
