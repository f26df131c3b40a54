import type { HubMessage } from '../../../shared/src/messages.js';

/** A message on its way to a sidecar. */
export type Outgoing = HubMessage;

const WORTH_TWO_FRAMES = 16;

/** Many acks go last and apart, so that the sidecar starts its new work before it reads them. */
export function inSendingOrder(messages: readonly Outgoing[]): (readonly Outgoing[])[] {
  if (messages.length < WORTH_TWO_FRAMES) return [messages];
  return [messages.filter(({ type }) => type !== 'result_ack'), messages.filter(({ type }) => type === 'result_ack')];
}

export function encodeOutgoing(message: Outgoing): string {
  return JSON.stringify(message);
}
