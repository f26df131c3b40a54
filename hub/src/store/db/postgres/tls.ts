// What `sslmode` means. libpq and the driver disagree: the driver verifies the server under every mode but `disable`,
// and never falls back. Users may rely on that, so `require` goes on verifying, and a certificate that fails is
// refused with the remedy. The modes that allow plain text promise nothing, and fall back as they do in libpq.
import pg from 'pg';
import type { Logger } from '../../../../../shared/src/node/logger.js';
import { messageOf, UserError } from '../../../../../shared/src/problem.js';
import { connectForStart } from './connection.js';

/** The parameters that make the driver do each. Of two with one name, it takes the later. */
const WAYS = {
  verified: 'uselibpqcompat=false&sslmode=verify-full',
  anyName: 'uselibpqcompat=true&sslmode=verify-ca',
  unverified: 'uselibpqcompat=false&sslmode=no-verify',
  plain: 'sslmode=disable',
  asGiven: '',
};
type Way = keyof typeof WAYS;

const UNTRUSTED = /CERT|^UNABLE_TO_|^INVALID_(CA|PURPOSE)$/;
const NO_TLS = /does not support SSL/;
/** How PostgreSQL and PgBouncer turn down a connection for being encrypted, or for not being so. */
const WRONG_WAY_STATES = ['28000', '08P01'];

/** In the order to try them. */
function waysFor(parameters: URLSearchParams): Way[] {
  const hasOwnRoot = parameters.has('sslrootcert');
  const isLibpq = parameters.get('uselibpqcompat') === 'true';
  const implied = ['ssl', 'sslrootcert', 'sslcert', 'sslkey', 'sslnegotiation'].some((name) => parameters.has(name));
  const mode = parameters.getAll('sslmode').at(-1) ?? (implied ? undefined : process.env.PGSSLMODE || 'unset');
  switch (mode) {
    case 'unset':
      return ['plain', 'verified', 'unverified'];
    case 'allow':
    case 'prefer':
      return hasOwnRoot && !isLibpq ? ['verified'] : ['verified', 'unverified', 'plain'];
    case 'require':
      return [isLibpq ? 'asGiven' : 'verified'];
    case 'verify-ca':
      return [hasOwnRoot ? 'anyName' : 'verified'];
    default:
      return ['asGiven'];
  }
}

/** Nothing for a fault that has nothing to do with TLS. */
function remedyFor(error: unknown): string | undefined {
  const { code = '' } = error as NodeJS.ErrnoException;
  if (NO_TLS.test(messageOf(error))) return 'turn TLS on in the server, or set sslmode=disable';
  if (code === 'ERR_TLS_CERT_ALTNAME_INVALID') {
    return 'use a host name that is on the certificate, or set sslmode=verify-ca with sslrootcert=FILE to check only who signed it';
  }
  if (!UNTRUSTED.test(code)) return undefined;
  return "add sslrootcert=FILE with the certificate of the server's CA, or set sslmode=no-verify to encrypt without checking the server, as psql does for sslmode=require";
}

/** The driver would take libpq's word for the usual authorities for a file's name. */
function withoutSystemRoot(url: string): string {
  return url.replace(/(?<=[?&])sslrootcert=system(&.*)?$/, (_all, rest = '') => `${rest.slice(1)}&${WAYS.verified}`);
}

/** Connects, and gives the address that makes every later connection in the same way, so that none is weaker. */
export async function negotiateTls(given: string, logger: Logger): Promise<{ client: pg.Client; url: string }> {
  const base = withoutSystemRoot(given);
  const query = /\?(.*)/s.exec(base)?.[1];
  const faults: unknown[] = [];
  for (const way of waysFor(new URLSearchParams(query))) {
    const url = way === 'asGiven' ? base : `${base}${query === undefined ? '?' : '&'}${WAYS[way]}`;
    try {
      const client = await connectForStart(url);
      if (faults.length > 0 && way !== 'verified') {
        const state = way === 'plain' ? 'is not encrypted' : 'is encrypted, but the server is not verified';
        logger.warn(`the link to PostgreSQL ${state}; sslmode=verify-full in database_url would refuse that`);
      }
      return { client, url };
    } catch (error) {
      const isWrongWay = error instanceof pg.DatabaseError && WRONG_WAY_STATES.includes(error.code ?? '');
      if (!isWrongWay && remedyFor(error) === undefined) throw error;
      faults.push(error);
    }
  }
  // The server's own word says more than the failure of a way that it does not offer.
  const fault = faults.find((error) => error instanceof pg.DatabaseError) ?? faults[0];
  const remedy = remedyFor(fault);
  throw remedy ? new UserError(`cannot use database_url: ${messageOf(fault)}; ${remedy}`) : fault;
}
