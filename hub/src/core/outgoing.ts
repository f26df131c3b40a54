import type { HubMessage } from '../../../shared/src/messages.js';

/** It carries its spec as the store holds it, so that a hub need not parse one only to write it out again. */
export type Assignment = Omit<HubMessage<'task_assign'>, 'task'> & { specText: string };

/** A message on its way to a sidecar. */
export type Outgoing = Exclude<HubMessage, { type: 'task_assign' }> | Assignment;

const json = JSON.stringify;
const WORTH_TWO_FRAMES = 16;

/** Many acks go last and apart, so that the sidecar starts its new work before it reads them. */
export function inSendingOrder(messages: readonly Outgoing[]): (readonly Outgoing[])[] {
  if (messages.length < WORTH_TWO_FRAMES) return [messages];
  return [messages.filter(({ type }) => type !== 'result_ack'), messages.filter(({ type }) => type === 'result_ack')];
}

/** Every task has an assignment and an ack, and a template writes those in a fraction of the time. */
export function encodeOutgoing(message: Outgoing): string {
  if (message.type !== 'task_assign' && message.type !== 'result_ack') return json(message);
  // The protocol allows no character in an id that needs escaping.
  const head = `{"type":"${message.type}","task_id":"${message.task_id}","generation":${message.generation}`;
  if (message.type === 'result_ack') return `${head},"accepted":${message.accepted}}`;
  const { runner, timeout_ms, specText, spent_usd, has_context } = message;
  const extras = (spent_usd ? `,"spent_usd":${spent_usd}` : '') + (has_context ? ',"has_context":true' : '');
  return `${head},"runner":${json(runner)},"timeout_ms":${timeout_ms},"task":${specText}${extras}}`;
}
