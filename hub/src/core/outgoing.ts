import type { HubMessage } from '../../../shared/src/messages.js';

/** It carries its spec as the store holds it, so that a hub need not parse one only to write it out again. */
export type Assignment = Omit<HubMessage<'task_assign'>, 'task'> & { specText: string };

/** A message on its way to a sidecar. */
export type Outgoing = Exclude<HubMessage, { type: 'task_assign' }> | Assignment;

/** What a template has left over. A message that gains a field does not compile until its template writes it. */
type NoFields = Record<string, never>;

/** Follows another field. Like `JSON.stringify`, it leaves out what is undefined. */
function field(name: string, value: unknown): string {
  return value === undefined ? '' : `,"${name}":${JSON.stringify(value)}`;
}

function encodeAssignment(message: Assignment): string {
  const { type, task_id, generation, runner, timeout_ms, specText, ...optional } = message;
  const { spent_usd, has_context, checkpoints, batch_has_cap, last_message, ...unwritten } = optional;
  unwritten satisfies NoFields;
  const head = `"type":"${type}","task_id":"${task_id}","generation":${generation},"timeout_ms":${timeout_ms}`;
  const others = field('spent_usd', spent_usd) + field('has_context', has_context) + field('checkpoints', checkpoints);
  const rare = field('batch_has_cap', batch_has_cap) + field('last_message', last_message);
  return `{${head}${field('runner', runner)}${others}${rare},"task":${specText}}`;
}

function encodeAck({ type, task_id, generation, accepted, ...unwritten }: HubMessage<'result_ack'>): string {
  unwritten satisfies NoFields;
  return `{"type":"${type}","task_id":"${task_id}","generation":${generation},"accepted":${accepted}}`;
}

/** Every task has an assignment and an ack, and templates write those faster. An id needs no escaping. */
export function encodeOutgoing(message: Outgoing): string {
  if (message.type === 'task_assign') return encodeAssignment(message);
  return message.type === 'result_ack' ? encodeAck(message) : JSON.stringify(message);
}
