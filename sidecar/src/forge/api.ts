// One request to a forge, and what each refusal means.
import { type IncomingHttpHeaders, type IncomingMessage, request as plainRequest } from 'node:http';
import { request as secureRequest } from 'node:https';
import { z } from 'zod';
import type { Clock } from '../../../shared/src/clock.js';
import { formatDuration } from '../../../shared/src/duration.js';
import { formatBytes } from '../../../shared/src/limits.js';
import { pathToHub, proxyRefusal } from '../../../shared/src/node/proxy.js';
import { VERSION } from '../../../shared/src/node/version.js';
import { messageOf } from '../../../shared/src/problem.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import { hasUnknownIssuer } from '../link/credentials.js';
import { Masker } from '../output/masker.js';

const ANSWER_WITHIN_MS = 30_000;
/** A page of fifty pull requests, each with the longest description. */
const LARGEST_ANSWER_BYTES = 16 * 1024 * 1024;
const MOST_REDIRECTS = 3;
const REDIRECTS = [301, 302, 307, 308];
const QUOTED_LENGTH = 300;
/** GitHub asks for a minute where it names no time. */
const RATE_LIMIT_MS = { unnamed: 60_000, least: 1_000, most: 3_600_000 };

type Method = 'GET' | 'POST' | 'PATCH';

export interface Answer {
  status: number;
  headers: IncomingHttpHeaders;
  /** Nothing if it is not JSON. */
  body: unknown;
}

export interface ApiAccess {
  root: URL;
  token: string;
  /** Where the token came from, and on which sidecar. */
  tokenPlace: string;
  headers: Record<string, string>;
  clock: Clock;
  signal: AbortSignal;
}

const complaint = z.union([
  z.string(),
  z.object({ message: z.string().default('') }).transform(({ message }) => message),
]);
const problemSchema = z.object({ message: z.string().catch(''), errors: z.array(complaint).catch([]) });

/** What the forge says is wrong, in its own words. */
export function complaintIn({ body }: Answer): string {
  const { message = '', errors = [] } = problemSchema.safeParse(body).data ?? {};
  return [message, ...errors].filter(Boolean).join(': ');
}

async function readAnswer(response: IncomingMessage): Promise<Answer> {
  const pieces: Buffer[] = [];
  let size = 0;
  for await (const piece of response) {
    size += piece.length;
    if (size > LARGEST_ANSWER_BYTES) throw new Error(`its answer is past ${formatBytes(LARGEST_ANSWER_BYTES)}`);
    pieces.push(piece);
  }
  const answer = { status: response.statusCode ?? 0, headers: response.headers };
  try {
    return { ...answer, body: JSON.parse(Buffer.concat(pieces).toString()) };
  } catch {
    return { ...answer, body: undefined };
  }
}

/** Its failures are `forge_refused` where only a person can help, and else `forge_unavailable`. */
export class ForgeApi {
  readonly root: URL;

  constructor(private readonly access: ApiAccess) {
    this.root = access.root;
  }

  /** `path` is relative to the root. Any answer is returned, whatever its status. */
  async send(method: Method, path: string, body?: object): Promise<Answer> {
    let url = new URL(path, this.root);
    for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
      const answer = await this.exchange(method, url, body);
      const { location = '' } = answer.headers;
      if (!REDIRECTS.includes(answer.status) || !URL.canParse(location, url.href)) return answer;
      url = new URL(location, url);
      if (url.origin !== this.root.origin) {
        throw this.refused(
          `redirects to ${url.origin}, and the token goes to no other server. Correct the forge's "url".`,
        );
      }
    }
    throw this.refused(`redirects more than ${MOST_REDIRECTS} times. Correct the forge's "url".`);
  }

  /** The body of a success. `purpose` completes "to …". */
  read<T>(answer: Answer, schema: z.ZodType<T>, purpose: string): T {
    if (answer.status >= 300) throw this.failure(answer, purpose);
    const parsed = schema.safeParse(answer.body);
    if (parsed.success) return parsed.data;
    throw this.refused(
      `gave an answer that Muster cannot read, when asked to ${purpose}. Check the forge's "type" and "url".`,
    );
  }

  failure(answer: Answer, purpose: string): AttemptFailure {
    const { token, tokenPlace } = this.access;
    const { status } = answer;
    const words = new Masker([token]).mask(complaintIn(answer)).replace(/[\s\p{C}]+/gu, ' ');
    const said = `(${[`HTTP ${status}`, words.slice(0, QUOTED_LENGTH).toWellFormed()].filter(Boolean).join(': ')})`;
    const waitMs = this.rateLimitMs(answer);
    if (waitMs !== undefined) {
      return this.unavailable(`has a rate limit, which ends in ${formatDuration(waitMs)} ${said}.`, waitMs);
    }
    if (status >= 500 || status === 408) return this.unavailable(`failed to ${purpose} ${said}.`);
    if (status === 401) return this.refused(`refused the token ${said}. Put a valid one in ${tokenPlace}.`);
    if (status !== 403 && status !== 404) return this.refused(`refused to ${purpose} ${said}.`);
    const advice = `Check that the repository is there, and that the token in ${tokenPlace} may write its pull requests.`;
    const orElse = status === 404 ? ` The forge's "type" or "url" may also be wrong.` : '';
    return this.refused(`does not let the token ${purpose} ${said}. ${advice}${orElse}`);
  }

  unavailable(what: string, retry_after_ms?: number): AttemptFailure {
    return new AttemptFailure('forge_unavailable', `The forge at ${this.root.host} ${what}`, { retry_after_ms });
  }

  private refused(what: string): AttemptFailure {
    return new AttemptFailure('forge_refused', `The forge at ${this.root.host} ${what}`);
  }

  /** GitHub also reports one with 403, and over GraphQL with 200. */
  private rateLimitMs(answer: Answer): number | undefined {
    const { 'retry-after': after, 'x-ratelimit-remaining': left, 'x-ratelimit-reset': reset, date } = answer.headers;
    const isSpent = left === '0';
    const saysSo = after !== undefined || isSpent || /rate limit/i.test(complaintIn(answer));
    if (answer.status !== 429 && !(saysSo && [200, 403].includes(answer.status))) return undefined;
    // Its clock may differ from this machine's.
    const now = Date.parse(date ?? '') || this.access.clock.now();
    const named = [Number(after) * 1_000, Date.parse(after ?? '') - now, isSpent ? Number(reset) * 1_000 - now : NaN];
    const waitMs = named.find(Number.isFinite) ?? RATE_LIMIT_MS.unnamed;
    return Math.min(Math.max(waitMs, RATE_LIMIT_MS.least), RATE_LIMIT_MS.most);
  }

  private async exchange(method: Method, url: URL, body: object | undefined): Promise<Answer> {
    const { token, headers, signal, clock } = this.access;
    const { agent, via } = pathToHub(url, { name: 'the forge' });
    const request = (url.protocol === 'https:' ? secureRequest : plainRequest)(url, {
      method,
      headers: {
        ...headers,
        authorization: `Bearer ${token}`,
        'user-agent': `muster/${VERSION}`,
        ...(body && { 'content-type': 'application/json' }),
      },
      agent: agent ?? false,
      signal,
    });
    const timer = clock.after(ANSWER_WITHIN_MS, () => request.destroy(new Error('it did not answer in time')));
    try {
      const answer = await new Promise<Answer>((resolve, reject) => {
        request.on('response', (response) => readAnswer(response).then(resolve, reject)).on('error', reject);
        request.end(body && JSON.stringify(body));
      });
      if (answer.status === 407) throw proxyRefusal(answer.status);
      return answer;
    } catch (error) {
      signal.throwIfAborted();
      const advice = hasUnknownIssuer(error)
        ? ' If a private CA signed its certificate, name that in NODE_EXTRA_CA_CERTS.'
        : '';
      throw this.unavailable(`cannot be reached: ${messageOf(error)}${via}.${advice}`);
    } finally {
      timer.cancel();
    }
  }
}
