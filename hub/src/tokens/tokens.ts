import { v7 as uuidv7 } from 'uuid';
import { type Clock, every, type Timer } from '../../../shared/src/clock.js';
import { formatRoughly, parseDuration } from '../../../shared/src/duration.js';
import { Refusal } from '../../../shared/src/problem.js';
import type { CreatedToken, TokenInput } from '../../../shared/src/token.js';
import { isoTime } from '../core/views.js';
import type { StoredToken, TokenRecords } from '../store/token-records.js';
import { ExpiryWatch } from './expiry-watch.js';
import { hashSecret, newSecret } from './secret.js';

export interface Caller extends StoredToken {
  hash: string;
  /** It has no row in the store. */
  isFromSettings?: true;
}

/** How soon a hub learns of a token that another hub revoked. */
const POLL_MS = 500;

function expired(at: number): Refusal {
  return new Refusal('unauthorized', `the token expired at ${isoTime(at)}`);
}

/** No token outlives the one that made it. */
function expiryOf(expiresIn: string | undefined, makerExpiresAt: number | null, now: number): number | null {
  if (makerExpiresAt !== null && makerExpiresAt <= now) throw expired(makerExpiresAt);
  if (expiresIn === undefined) return makerExpiresAt;
  const wanted = now + parseDuration(expiresIn);
  if (makerExpiresAt === null || wanted <= makerExpiresAt) return wanted;
  throw new Refusal(
    'forbidden',
    `your token expires in ${formatRoughly(makerExpiresAt - now)}, and cannot make one that outlives it; ` +
      'give a shorter "expires_in", or none for a token that expires with yours',
  );
}

/** Every token's hash, in memory, so that a request costs no query. */
export class Tokens {
  private readonly configured = new Map<string, Caller>();
  private stored = new Map<string, Caller>();
  private boundNames = new Set<string | null>();
  private fingerprint = '';
  private readonly listeners = new Set<() => void>();
  private loading: Promise<void> = Promise.resolve();
  private queued?: Promise<void>;
  private poll?: Timer;
  private readonly expiry: ExpiryWatch;

  constructor(
    private readonly records: TokenRecords,
    configured: { admin: string; agent?: string },
    private readonly clock: Clock,
  ) {
    this.expiry = new ExpiryWatch(clock, {
      passed: () => this.tellListeners(),
      record: () => records.markExpired().then(() => this.reload()),
    });
    for (const role of ['admin', 'agent'] as const) {
      const secret = configured[role];
      if (secret === undefined) continue;
      const hash = hashSecret(secret);
      const identity = { name: role, role, agent: null, expiresAt: null, hasExpired: false };
      this.configured.set(hash, { ...identity, hash, isFromSettings: true });
    }
  }

  async start(): Promise<void> {
    await this.reload();
    // The scheduler reports a store that is away, and the next poll tries again.
    if (this.records.shared) this.poll = every(this.clock, POLL_MS, () => void this.reload().catch(() => {}));
  }

  stop(): void {
    this.poll?.cancel();
    this.expiry.stop();
  }

  /** It may have expired. */
  identify(secret: string): Caller | undefined {
    const hash = hashSecret(secret);
    return this.configured.get(hash) ?? this.stored.get(hash);
  }

  /** Takes in what other hubs have changed up to this moment. */
  async catchUp(): Promise<void> {
    if (this.records.shared) await this.reload();
  }

  /** Why a token that was identified is no longer good, if it is not. */
  refusalOf({ hash }: Caller): Refusal | undefined {
    const token = this.configured.get(hash) ?? this.stored.get(hash);
    if (!token) return new Refusal('unauthorized', 'the token has been revoked');
    const { expiresAt, hasExpired } = token;
    return expiresAt !== null && (hasExpired || expiresAt <= this.expiry.now()) ? expired(expiresAt) : undefined;
  }

  isValid(caller: Caller): boolean {
    return this.refusalOf(caller) === undefined;
  }

  assertValid(caller: Caller): void {
    const refusal = this.refusalOf(caller);
    if (refusal) throw refusal;
  }

  /** A name that has bound tokens, even expired ones, is closed to unbound `agent` tokens. */
  mayActAs(caller: Caller, agent: string): boolean {
    if (caller.role === 'admin') return true;
    return caller.role === 'agent' && (caller.agent === null ? !this.boundNames.has(agent) : caller.agent === agent);
  }

  /** Calls `listener` whenever a token is made, is revoked or expires, until the function that it returns is called. */
  onChange(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  }

  async create(
    { name, role, agent, expires_in }: TokenInput,
    makerExpiresAt: number | null = null,
  ): Promise<CreatedToken> {
    const secret = newSecret();
    const token = await this.records.add(uuidv7(), hashSecret(secret), { name, role, agent: agent ?? null }, (now) =>
      expiryOf(expires_in, makerExpiresAt, now),
    );
    await this.reload();
    return { ...token, token: secret };
  }

  async revoke(id: string): Promise<void> {
    const existed = await this.records.remove(id);
    await this.reload();
    if (!existed) throw new Refusal('not_found', `there is no token with the id ${JSON.stringify(id)}`);
  }

  /** One load runs at a time, and all who ask meanwhile share the next, which begins after they asked. */
  private reload(): Promise<void> {
    this.queued ??= this.loading.then(() => {
      this.queued = undefined;
      const load = this.load();
      this.loading = load.catch(() => {});
      return load;
    });
    return this.queued;
  }

  private async load(): Promise<void> {
    if ((await this.records.fingerprint()) === this.fingerprint) {
      if (this.expiry.isWatching) await this.readStoreTime();
      return;
    }
    const { byHash, fingerprint } = await this.records.all();
    const expiries = [...byHash.values()].flatMap(({ expiresAt, hasExpired }) => (hasExpired ? [] : (expiresAt ?? [])));
    if (expiries.length > 0) await this.readStoreTime();
    this.stored = new Map([...byHash].map(([hash, identity]) => [hash, { ...identity, hash }]));
    this.fingerprint = fingerprint;
    this.boundNames = new Set([...this.stored.values()].map(({ agent }) => agent));
    this.expiry.watch(expiries);
    this.tellListeners();
  }

  /** A store that is not shared has this hub's clock. A reading that fails must not hold up a revocation. */
  private async readStoreTime(): Promise<void> {
    if (!this.records.shared) return;
    const now = await this.records.now().catch(() => undefined);
    if (now !== undefined) this.expiry.setStoreTime(now);
  }

  private tellListeners(): void {
    for (const listener of [...this.listeners]) listener();
  }
}
