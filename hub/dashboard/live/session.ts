import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import { expiryNotice } from '../../../shared/client/hub-error.js';
import { type Client, createClient, HubError, type Identity } from '../../../shared/client/index.js';
import { UserError } from '../../../shared/src/problem.js';
import { grants, type Role } from '../../../shared/src/roles.js';
import { Feed } from './feed.js';

const ANSWER_TIMEOUT_MS = 15_000;

export type ActingRole = Exclude<Role, 'read' | 'agent'>;

export interface Session {
  client: Client;
  feed: Feed;
  identity: Identity;
  may(role: ActingRole): boolean;
  signOut(reason?: string): void;
}

export const SessionContext = createContext<Session | null>(null);

export function useSession(): Session {
  return useContext(SessionContext) as Session;
}

/** The folder that the page is in, so that a proxy's path is kept. */
function hubAddress(): string {
  return new URL('.', location.href).href.replace(/\/$/, '');
}

/** The hub's 429 follows many failed logins; a proxy's own 401 or 429 says nothing of the token. */
export function isRefusedToken(error: unknown): boolean {
  return error instanceof HubError && (error.code === 'unauthorized' || error.code === 'too_many_requests');
}

/** What to say of a refused token: that it has expired, or else `otherwise`. */
export function refusalText(error: unknown, otherwise: string): string {
  return expiryNotice(error) ? 'This token has expired. Sign in with a new one.' : otherwise;
}

export function isOutage(error: unknown): boolean {
  return error instanceof HubError && error.transient;
}

export async function openSession(token: string, signOut: Session['signOut']): Promise<Session> {
  const client = createClient({ hub: hubAddress(), token, timeoutMs: ANSWER_TIMEOUT_MS });
  const identity = await client.whoami();
  if (identity.role === 'agent') {
    throw new UserError("That is a sidecar's token. The dashboard needs the role read, submit, maintain or admin.");
  }
  const may: Session['may'] = (role) => grants(identity.role, role);
  return { client, feed: new Feed(client), identity, may, signOut };
}
