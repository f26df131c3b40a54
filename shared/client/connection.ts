import { sleep, systemClock } from '../src/clock.js';
import { formatDuration } from '../src/duration.js';
import { badAnswer, errorOfAnswer, errorOfNetwork, HubError } from './hub-error.js';
import { nodeTransport } from './node-transport.js';
import { type Body, type Exchange, fetchTransport, type Transport } from './transport.js';

export interface ClientOptions {
  /** The hub's address, with its path if it is behind a proxy: `https://example.com/muster`. */
  hub: string;
  /** Only `health` works without one. */
  token?: string;
  /** How long the hub may take to answer, or stay silent in a download. 30s by default. */
  timeoutMs?: number;
  /** Under Node: the certificates to trust in place of the usual ones, as PEM text. */
  ca?: string;
  /** Ends every call of this client, which then throws the signal's reason. */
  signal?: AbortSignal;
  /** Carries the requests in place of the network. The hub calls its own routes by this. */
  transport?: Transport;
}

export interface Call {
  method?: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  query?: object;
  headers?: Record<string, string>;
  body?: Body;
  /** Whether doing it twice is the same as doing it once. A GET always is. */
  repeatable?: boolean;
  /** How long the hub was asked to hold its answer back, or a large body may take to reach it. */
  heldMs?: number;
  signal?: AbortSignal;
}

const DEFAULT_TIMEOUT_MS = 30_000;
const RETRY_DELAYS_MS = [50, 250];
/** How long a call goes on trying a hub that has no memory to spare, and about how often. */
const BUSY_PATIENCE_MS = 5 * 60_000;
const BUSY_DELAY_MS = 1_000;

function normalizeAddress(hub: string): string {
  const text = String(hub).trim().replace(/^ws/i, 'http');
  const url = /^https?:\/\//i.test(text) && URL.canParse(text) ? new URL(text) : undefined;
  if (!url || url.username || url.password) {
    throw new TypeError('the hub must be an address such as http://127.0.0.1:4000, with no user or password');
  }
  return url.origin + url.pathname.replace(/\/+$/, '');
}

function authorization(token: string | undefined): Record<string, string> {
  const text = token?.trim();
  if (!text) return {};
  if (!/^[\x21-\x7e]+$/.test(text)) throw new TypeError('the token must be printable ASCII with no spaces');
  return { authorization: `Bearer ${text}` };
}

function queryString(query: object): string {
  const parameters = new URLSearchParams();
  for (const [key, values] of Object.entries(query)) {
    for (const value of [values].flat()) if (value !== undefined && value !== null) parameters.append(key, `${value}`);
  }
  const text = parameters.toString();
  return text && `?${text}`;
}

/** A tag for paths: each value becomes exactly one segment. */
export function route(parts: TemplateStringsArray, ...values: string[]): string {
  const segments = values.map((value) => {
    if (typeof value !== 'string' || /^\.{0,2}$/.test(value)) {
      throw new TypeError(`${JSON.stringify(value)} is not an id or a name`);
    }
    return encodeURIComponent(value);
  });
  return String.raw(parts, ...segments);
}

/** A busy hub has done nothing, so any call may be sent again. */
async function whileBusy<T>({ signal }: Call, attempt: () => Promise<T>): Promise<T> {
  const deadline = systemClock.monotonic() + BUSY_PATIENCE_MS;
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof HubError) || error.code !== 'hub_busy' || systemClock.monotonic() > deadline) throw error;
      await sleep(systemClock, BUSY_DELAY_MS * (1 + Math.random()), signal);
    }
  }
}

/** Makes calls to one hub, with a bound on each wait, and turns every fault into a `HubError`. */
export class Connection {
  readonly hub: string;
  private readonly transport: Transport;
  private readonly authorization: Record<string, string>;
  private readonly timeoutMs: number;
  private readonly signal: AbortSignal | undefined;

  constructor(options: ClientOptions) {
    this.hub = normalizeAddress(options.hub);
    this.authorization = authorization(options.token);
    this.timeoutMs = options.timeoutMs ?? DEFAULT_TIMEOUT_MS;
    this.signal = options.signal;
    this.transport = options.transport ?? nodeTransport(this.hub, options.ca) ?? fetchTransport(this.hub);
  }

  /** The hub's address in the message of a fault, with the proxy on the way to it. */
  get place(): string {
    return this.hub + (this.transport.via ?? '');
  }

  async json<T>(call: Call): Promise<T> {
    const text = await this.text(call);
    try {
      return JSON.parse(text);
    } catch {
      throw badAnswer(this.place, 200);
    }
  }

  /** Tries again only when the call is repeatable, or is known not to have been sent. */
  async text(given: Call): Promise<string> {
    const call = this.withOwnSignal(given);
    const repeatable = call.repeatable ?? call.method === undefined;
    for (let tries = 0; ; tries++) {
      try {
        return await whileBusy(call, () => this.textOnce(call));
      } catch (error) {
        const delay = RETRY_DELAYS_MS[tries];
        if (!(error instanceof HubError) || !error.transient || delay === undefined) throw error;
        if (error.code === 'timed_out' || (!repeatable && error.code !== 'unreachable')) throw error;
        await sleep(systemClock, delay, call.signal);
      }
    }
  }

  /** The body as it arrives. Only the hub's silence counts against `silenceMs`, not a slow reader. */
  async *stream(given: Call, silenceMs: number = this.timeoutMs): AsyncGenerator<Uint8Array, void> {
    const call = this.withOwnSignal(given);
    let exchange: Exchange | undefined;
    const bounded = <T>(step: Promise<T>): Promise<T> => this.bound(exchange as Exchange, step, silenceMs, call.signal);
    try {
      const answer = await whileBusy(call, async () => {
        exchange = this.send(call);
        const head = await bounded(exchange.answered);
        if (head.status !== 200) throw errorOfAnswer(this.place, head.status, await bounded(head.text()));
        return head;
      });
      for (let piece = await bounded(answer.read()); piece; piece = await bounded(answer.read())) {
        yield piece;
        call.signal?.throwIfAborted();
      }
    } finally {
      exchange?.abort();
    }
  }

  private withOwnSignal(call: Call): Call {
    if (!this.signal) return call;
    return { ...call, signal: call.signal ? AbortSignal.any([call.signal, this.signal]) : this.signal };
  }

  private async textOnce(call: Call): Promise<string> {
    const exchange = this.send(call);
    const whole = exchange.answered.then(async (answer) => ({ status: answer.status, text: await answer.text() }));
    const { status, text } = await this.bound(exchange, whole, this.timeoutMs + (call.heldMs ?? 0), call.signal);
    if (status >= 300) throw errorOfAnswer(this.place, status, text);
    return text;
  }

  private send({ method = 'GET', path, query, headers, body, signal }: Call): Exchange {
    signal?.throwIfAborted();
    const all = { ...this.authorization, ...headers };
    if (body !== undefined)
      all['content-type'] = typeof body === 'string' ? 'application/json' : 'application/octet-stream';
    return this.transport(method, query ? path + queryString(query) : path, all, body);
  }

  private async bound<T>(exchange: Exchange, step: Promise<T>, ms: number, signal?: AbortSignal): Promise<T> {
    let late = false;
    const timer = systemClock.after(ms, () => {
      late = true;
      exchange.abort();
    });
    signal?.addEventListener('abort', exchange.abort);
    try {
      return await step;
    } catch (error) {
      signal?.throwIfAborted();
      if (late) throw new HubError('timed_out', `the hub at ${this.place} was silent for ${formatDuration(ms)}`);
      throw errorOfNetwork(this.place, error);
    } finally {
      timer.cancel();
      signal?.removeEventListener('abort', exchange.abort);
    }
  }
}
