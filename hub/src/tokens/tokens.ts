import { v7 as uuidv7 } from 'uuid';
import { type Clock, every, type Timer } from '../../../shared/src/clock.js';
import { Refusal } from '../../../shared/src/problem.js';
import type { CreatedToken, Identity, TokenInput } from '../../../shared/src/token.js';
import type { TokenRecords } from '../store/token-records.js';
import { hashSecret, newSecret } from './secret.js';

export interface Caller extends Identity {
  hash: string;
}

/** How soon a hub learns of a token that another hub revoked. */
const POLL_MS = 500;

/** For a request that was let in before its token was revoked. */
export function revoked(): Refusal {
  return new Refusal('unauthorized', 'the token has been revoked');
}

/** Every valid token's hash, in memory, so that a request costs no query. */
export class Tokens {
  private readonly configured = new Map<string, Caller>();
  private stored = new Map<string, Caller>();
  private boundNames = new Set<string | null>();
  private fingerprint = '';
  private readonly listeners = new Set<() => void>();
  private loading: Promise<void> = Promise.resolve();
  private queued?: Promise<void>;
  private poll?: Timer;

  constructor(
    private readonly records: TokenRecords,
    configured: { admin: string; agent?: string },
    private readonly clock: Clock,
  ) {
    for (const role of ['admin', 'agent'] as const) {
      const secret = configured[role];
      if (secret === undefined) continue;
      const hash = hashSecret(secret);
      this.configured.set(hash, { name: role, role, agent: null, hash });
    }
  }

  async start(): Promise<void> {
    await this.reload();
    // The scheduler reports a store that is away, and the next poll tries again.
    if (this.records.shared) this.poll = every(this.clock, POLL_MS, () => void this.reload().catch(() => {}));
  }

  stop(): void {
    this.poll?.cancel();
  }

  identify(secret: string): Caller | undefined {
    const hash = hashSecret(secret);
    return this.configured.get(hash) ?? this.stored.get(hash);
  }

  /** Takes in what other hubs have changed up to this moment. */
  async catchUp(): Promise<void> {
    if (this.records.shared) await this.reload();
  }

  isValid({ hash }: Caller): boolean {
    return this.configured.has(hash) || this.stored.has(hash);
  }

  /** A name that has bound tokens is closed to unbound `agent` tokens. */
  mayActAs(caller: Caller, agent: string): boolean {
    if (caller.role === 'admin') return true;
    return caller.role === 'agent' && (caller.agent === null ? !this.boundNames.has(agent) : caller.agent === agent);
  }

  /** Calls `listener` after each change to the set of tokens, until the function that it returns is called. */
  onChange(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  }

  async create({ name, role, agent }: TokenInput): Promise<CreatedToken> {
    const secret = newSecret();
    const token = await this.records.add(uuidv7(), hashSecret(secret), { name, role, agent: agent ?? null });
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
    if ((await this.records.fingerprint()) === this.fingerprint) return;
    const { byHash, fingerprint } = await this.records.all();
    this.stored = new Map([...byHash].map(([hash, identity]) => [hash, { ...identity, hash }]));
    this.fingerprint = fingerprint;
    this.boundNames = new Set([...this.stored.values()].map(({ agent }) => agent));
    for (const listener of [...this.listeners]) listener();
  }
}
