import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { WebSocket } from 'ws';
import { type AttemptRef, type HubMessage, PROTOCOL_VERSION, type ReportEntry } from '../../shared/src/messages.js';
import { onCleanup } from './cleanup.js';
import { until } from './until.js';

type Target = { url: string; token: string };
type MessageOf<Type> = Extract<HubMessage, { type: Type }>;

const refOf = ({ task_id, generation }: AttemptRef) => ({ task_id, generation });

/** A raw WebSocket that plays a sidecar, and says only what its test tells it to. */
class Peer {
  /** Everything that the hub has sent, in order. */
  readonly received: HubMessage[] = [];
  readonly closed: Promise<{ code: number; reason: string }>;
  /** The `hello` that `join` sent; pass it to another peer's `join` to be the same instance. */
  hello: Record<string, unknown> = {};
  private readonly taken = new Set<HubMessage>();

  constructor(readonly socket: WebSocket) {
    socket.on('message', (data) => this.received.push(...[JSON.parse(String(data))].flat()));
    socket.on('error', () => {});
    this.closed = new Promise((resolve) => socket.on('close', (code, why) => resolve({ code, reason: String(why) })));
  }

  get name() {
    return this.hello.name as string;
  }

  /** Text and bytes go as they are, anything else as JSON. */
  send(message: unknown) {
    this.socket.send(typeof message === 'string' || message instanceof Uint8Array ? message : JSON.stringify(message));
  }

  all<Type extends HubMessage['type']>(type: Type) {
    return this.received.filter((message): message is MessageOf<Type> => message.type === type);
  }

  /** The oldest message of a type that `next` has not returned before. */
  async next<Type extends HubMessage['type']>(
    type: Type,
    match: (message: MessageOf<Type>) => unknown = () => true,
    timeoutMs?: number,
  ) {
    const find = () => this.all(type).find((message) => !this.taken.has(message) && match(message));
    const message = await until(find, timeoutMs).catch(() => {
      throw new Error(`no ${type} came; the last messages were ${JSON.stringify(this.received.slice(-5))}`);
    });
    this.taken.add(message);
    return message;
  }

  /** Sends `hello` and a `state_report`, and returns the hub's decisions. */
  async join(hello: Record<string, unknown> = {}, attempts: ReportEntry[] = []) {
    this.hello = {
      type: 'hello',
      protocol: PROTOCOL_VERSION,
      name: `peer-${randomUUID().slice(0, 8)}`,
      instance_id: randomUUID(),
      slots: 1,
      runners: [{ name: 'shell' }],
      allow_commands: true,
      ...hello,
    };
    this.send(this.hello);
    await this.next('welcome');
    this.send({ type: 'state_report', attempts });
    return (await this.next('state_report_ack')).decisions;
  }

  /** Takes the next assignment, and says that it has started. */
  async accept() {
    const assignment = await this.next('task_assign');
    this.send({ type: 'wake_result', ...refOf(assignment), status: 'success' });
    return assignment;
  }

  /** Sends a `task_result`, `completed` unless `report` says otherwise, and returns its acknowledgement. */
  finish(attempt: AttemptRef, report: Record<string, unknown> = {}) {
    this.send({ type: 'task_result', ...refOf(attempt), outcome: 'completed', ...report });
    return this.next('result_ack', (ack) => ack.task_id === attempt.task_id && ack.generation === attempt.generation);
  }

  /** Drops the link with no closing handshake. */
  close() {
    this.socket.terminate();
    return this.closed;
  }
}

/** Opens `/ws` and says nothing. With `autoPong: false` it misses its heartbeats. */
export async function openPeer({ url, token }: Target, options: { autoPong?: boolean } = {}) {
  const headers = { authorization: `Bearer ${token}` };
  const peer = new Peer(new WebSocket(`${url.replace(/^http/, 'ws')}/ws`, { headers, ...options }));
  onCleanup(() => peer.socket.terminate());
  await once(peer.socket, 'open');
  return peer;
}

/** A peer that has joined with one slot and the shell runner, unless `hello` says otherwise. */
export async function startPeer(hub: Target, hello?: Record<string, unknown>) {
  const peer = await openPeer(hub);
  await peer.join(hello);
  return peer;
}
