// The keys of one runner, which stay with the sidecar, and how those that expire are renewed.
import { tmpdir } from 'node:os';
import type { Command } from '../../../../../shared/src/task-spec.js';
import type { Host } from '../../../execution/host.js';
import { capture } from '../../../process/capture.js';
import { Rejection } from '../../../sandbox/network/answers.js';
import { realKeys } from '../../../sandbox/network/blanking.js';
import type { Authorization, Upstream } from '../../../sandbox/network/provider.js';
import type { ProbeContext, ProbeResult } from '../../runner.js';

type Authorize = Upstream['authorize'];

export interface Login extends Authorization {
  /** Milliseconds since the epoch. */
  expiresAt?: number;
}

/** Less than the five minutes within which each CLI renews its login, so that it does when it is started. */
const MARGIN_MS = 2 * 60_000;
const RENEW_WITHIN_MS = 90_000;
/** However often a task has its requests refused. */
const RENEW_AT_MOST_EVERY_MS = 60_000;

interface Renewal<Result> {
  done: Promise<Result>;
  /** Until then it stands for any later one. */
  holdsUntil: number;
}

/** By file, for all runners: a refresh token works once, and using it twice can sign the user out. */
const storedRenewals = new Map<string, Renewal<void>>();

export function bearer(token: string, expiresAt?: number): Login {
  return { headers: { authorization: `Bearer ${token}` }, keys: [token], expiresAt };
}

export const inHeader = (name: string, key: string): Login => ({ headers: { [name]: key }, keys: [key] });

export class Logins {
  private readonly fetches = new Map<string, Renewal<Login>>();

  /** `askModel` has the runner's CLI make one tiny request. */
  constructor(
    private readonly host: Pick<Host, 'processes' | 'secrets' | 'clock' | 'logger'>,
    private readonly askModel: (context: ProbeContext) => Promise<ProbeResult>,
  ) {}

  fixed(...parts: Login[]): Authorize {
    const headers = Object.assign({}, ...parts.map((part) => part.headers));
    const login = this.masked({ headers, keys: parts.flatMap(({ keys }) => keys) });
    return async () => login;
  }

  /**
   * A login that the CLI keeps in `file`. The CLI itself renews it, outside, with its own locks and in its own format.
   * It is read for each request, since the user's own runs renew it too.
   */
  stored(file: string, read: () => Login | undefined, env: Record<string, string>): Authorize {
    const current = (): Login | undefined => this.masked(read());
    current();
    return async (_request, refused) => {
      let login = current();
      if (!login || this.isSpent(login, refused)) {
        await this.shared(storedRenewals, file, () => this.renewWithCli(env));
        login = current();
      }
      if (!login) throw new Rejection(401, 'not logged in');
      return login;
    };
  }

  /** A short-lived login, which `fetch` makes. `source` tells it from the runner's others. */
  fetched(source: string, fetch: () => Promise<Login>): (request: unknown, refused?: Authorization) => Promise<Login> {
    return async (_request, refused) => {
      const known = await this.fetches.get(source)?.done.catch(() => undefined);
      if (known && !this.isSpent(known, refused)) return known;
      return this.shared(this.fetches, source, async () => this.masked(await fetch()));
    };
  }

  /** What a command of the user's prints, such as a token. `name` is what an error calls it. */
  async printedBy(name: string, command: Command, env: Record<string, string>): Promise<string> {
    const signal = AbortSignal.timeout(RENEW_WITHIN_MS);
    const { code, stdout, startError } = await capture(this.host.processes, { command, cwd: tmpdir(), env, signal });
    if (code === 0 && stdout.trim()) return stdout.trim();
    // Its own words would go into the sandbox.
    throw new Rejection(401, `not logged in: ${name} ${startError ? 'is not installed' : 'printed no key'}`);
  }

  /** For a key that does not say when it expires. */
  shortLived(login: Login): Login {
    return { ...login, expiresAt: this.now() + MARGIN_MS + 2 * RENEW_AT_MOST_EVERY_MS };
  }

  /** Keeps a key out of logs and results. */
  mask(key = ''): void {
    for (const real of realKeys([key])) this.host.secrets.addToken(real);
  }

  now(): number {
    return this.host.clock.now();
  }

  private isSpent({ keys, expiresAt = Number.POSITIVE_INFINITY }: Login, refused?: Authorization): boolean {
    return expiresAt - this.now() < MARGIN_MS || keys.every((key) => refused?.keys.includes(key));
  }

  private shared<Result>(
    all: Map<string, Renewal<Result>>,
    key: string,
    renew: () => Promise<Result>,
  ): Promise<Result> {
    const { clock } = this.host;
    const last = all.get(key);
    if (last && clock.monotonic() < last.holdsUntil) return last.done;
    const renewal = { done: renew(), holdsUntil: Number.POSITIVE_INFINITY };
    const holdFor = (ms: number) => (): void => {
      renewal.holdsUntil = clock.monotonic() + ms;
    };
    renewal.done.then(holdFor(RENEW_AT_MOST_EVERY_MS), holdFor(1_000));
    all.set(key, renewal);
    return renewal.done;
  }

  private async renewWithCli(env: Record<string, string>): Promise<void> {
    const { processes, logger } = this.host;
    const { ok, message } = await this.askModel({ processes, env, signal: AbortSignal.timeout(RENEW_WITHIN_MS) });
    if (ok) logger.info('had the agent CLI renew its login');
    else
      logger.warn({ reason: this.host.secrets.masker().mask(message) }, 'the agent CLI may not have renewed its login');
  }

  private masked<Found extends Login | undefined>(login: Found): Found {
    for (const key of login?.keys ?? []) this.mask(key);
    return login;
  }
}
