import {
  type AnyMessage,
  type ClientConnection,
  type ClientContext,
  client,
  type RequestPermissionRequest,
  type RequestPermissionResponse,
} from '@agentclientprotocol/sdk/unstable';
import { isObject } from '../../../../shared/src/json-object.js';
import type { OpenInput } from '../../process/types.js';

const MOST_WAITING_MESSAGES = 1_000;
/** Of all the answers to an agent's requests, which pile up if it does not read them. */
const MOST_ANSWERED_LENGTH = 32 * 1024 * 1024;

interface Listeners {
  notification(method: string, params: unknown): void;
  permission(request: RequestPermissionRequest): RequestPermissionResponse;
  flooded(): void;
}

/**
 * The SDK's connection, over the lines of a supervised process. The SDK takes one message for each turn of the event loop,
 * and the process cannot be made to wait. So notifications, which come in floods, are handed on at once and never queued.
 */
export class Connection {
  private readonly connection: ClientConnection;
  private readonly awaited = new Set<unknown>();
  private incoming!: ReadableStreamDefaultController<AnyMessage>;
  private answeredLength = 0;
  private hasEnded = false;

  constructor(
    private readonly input: OpenInput,
    private readonly listeners: Listeners,
  ) {
    const start = (controller: ReadableStreamDefaultController<AnyMessage>): void => {
      this.incoming = controller;
    };
    this.connection = client({ name: 'muster' })
      .onRequest('session/request_permission', ({ params }) => listeners.permission(params))
      .connect({
        readable: new ReadableStream({ start }, { highWaterMark: MOST_WAITING_MESSAGES }),
        writable: new WritableStream({ write: (message) => this.send(message) }),
      });
  }

  get agent(): ClientContext {
    return this.connection.agent;
  }

  get isClosed(): boolean {
    return this.connection.signal.aborted;
  }

  /** Throws for what is no message of the protocol. */
  receive(message: unknown): void {
    if (!isObject(message) || message.jsonrpc !== '2.0') throw new TypeError('it is not JSON-RPC');
    const { id, method, params } = message;
    if (typeof method !== 'string' && !this.awaited.delete(id)) throw new TypeError('it answers no request');
    if (typeof method === 'string' && id === undefined) this.listeners.notification(method, params);
    else if (this.hasEnded || this.isClosed) return;
    else if (this.incoming.desiredSize === 0) this.listeners.flooded();
    else this.incoming.enqueue(message as AnyMessage);
  }

  /** What has been received is still handled. Then each request that is open fails. */
  end(): void {
    if (!this.hasEnded && !this.isClosed) this.incoming.close();
    this.hasEnded = true;
  }

  private send(message: AnyMessage): void {
    const line = `${JSON.stringify(message)}\n`;
    if (!('method' in message)) this.answeredLength += line.length;
    else if ('id' in message) this.awaited.add(message.id);
    if (this.answeredLength > MOST_ANSWERED_LENGTH) this.listeners.flooded();
    else this.input.write?.(line);
  }
}
