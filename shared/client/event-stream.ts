import type { Call, Connection } from './connection.js';
import { badAnswer, HubError } from './hub-error.js';
import { type FollowOptions, OutageWatch } from './outage.js';

export interface ServerEvent {
  name: string;
  id?: string;
  data?: string;
}

/** The hub writes a comment every 5s, so this is three missed. */
const STALL_MS = 15_000;
/** Above the largest log chunk, however it is escaped. */
const LONGEST_EVENT = 64 * 1024 * 1024;

/** Turns the bytes of a server-sent event stream, cut anywhere, into whole events. */
export class EventParser {
  private readonly decoder = new TextDecoder();
  private unfinished = '';
  private event: ServerEvent = { name: 'message' };

  get overflowed(): boolean {
    return this.unfinished.length + (this.event.data?.length ?? 0) > LONGEST_EVENT;
  }

  push(bytes: Uint8Array): ServerEvent[] {
    const lines = this.decoder.decode(bytes, { stream: true }).split('\n');
    lines[0] = this.unfinished + lines[0];
    this.unfinished = lines.pop() as string;
    const events: ServerEvent[] = [];
    for (const line of lines) {
      const [, field, value = ''] = /^([^:\r]*)(?:: ?([^\r]*))?/.exec(line) as RegExpExecArray;
      if (field === 'event') this.event.name = value;
      else if (field === 'id') this.event.id = value;
      else if (field === 'data')
        this.event.data = this.event.data === undefined ? value : `${this.event.data}\n${value}`;
      else if (line === '' || line === '\r') {
        if (this.event.id !== undefined || this.event.data !== undefined) events.push(this.event);
        this.event = { name: 'message' };
      }
    }
    return events;
  }
}

/** Yields events for as long as the caller reads, resuming from the last one whenever the stream closes or stalls. */
export async function* followEvents(
  connection: Connection,
  callFrom: (lastId: string | undefined) => Call,
  options: FollowOptions & { lastId?: string },
): AsyncGenerator<{ name: string; data: unknown }, never> {
  const outage = new OutageWatch(options);
  let { lastId } = options;
  for (;;) {
    const headers = { accept: 'text/event-stream', ...(lastId !== undefined && { 'last-event-id': lastId }) };
    const parser = new EventParser();
    let begun = false;
    try {
      for await (const bytes of connection.stream({ ...callFrom(lastId), headers, signal: options.signal }, STALL_MS)) {
        // A web page in the hub's place would otherwise be asked for ever.
        if (parser.overflowed || (!begun && /[<{]/.test(String.fromCharCode(bytes[0] ?? 0)))) {
          throw badAnswer(connection.place, 200);
        }
        begun = true;
        outage.answered();
        for (const { name, id, data } of parser.push(bytes)) {
          lastId = id ?? lastId;
          if (data) yield { name, data: JSON.parse(data) };
        }
      }
      throw new HubError('connection_lost', `the hub at ${connection.hub} closed the stream`);
    } catch (error) {
      await outage.endure(error);
    }
  }
}
