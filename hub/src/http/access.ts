import type { FastifyReply, FastifyRequest, onRequestHookHandler, preValidationHookHandler } from 'fastify';
import { LIMITS } from '../../../shared/src/limits.js';
import { Refusal } from '../../../shared/src/problem.js';
import { grants } from '../../../shared/src/roles.js';
import { FailedLogins } from '../tokens/failed-logins.js';
import type { Caller, Tokens } from '../tokens/tokens.js';
import type { Access, Services } from './api.js';

const BEARER = /^bearer +(\S+)$/i;

export const mayLand = ({ role }: Caller): boolean => grants(role, 'maintain');

export const tokenOf = ({ headers }: FastifyRequest): string | undefined =>
  BEARER.exec(headers.authorization ?? '')?.[1];

function admit(request: FastifyRequest, caller: Caller, needed: Exclude<Access, 'none'>): Refusal | undefined {
  request.caller = caller;
  if (needed === 'any' || grants(caller.role, needed)) return undefined;
  return new Refusal('forbidden', `this needs a token with the role "${needed}"; yours has the role "${caller.role}"`);
}

/** Checks the token and the role before any of a body is read. */
export function accessHook({ tokens, clock, logger }: Services): onRequestHookHandler {
  const failures = new FailedLogins(clock);

  function refuse(request: FastifyRequest, reply: FastifyReply): Refusal {
    const waitMs = failures.record(request.ip);
    if (waitMs === 0) {
      logger.warn({ address: request.ip }, 'refused a token that is not valid');
      return new Refusal('unauthorized', 'the token is not valid: it is mistyped, revoked, or from another hub');
    }
    reply.header('retry-after', Math.ceil(waitMs / 1000));
    return new Refusal(
      'too_many_requests',
      `this address is past the limit of ${LIMITS.failedLoginsPerMinute} failed logins a minute; a valid token still works`,
    );
  }

  return (request, reply, done) => {
    const needed = request.routeOptions.config.role ?? 'admin';
    if (needed === 'none') return done();
    const secret = tokenOf(request);
    if (!secret) return done(new Refusal('unauthorized', 'send a token in the header "Authorization: Bearer TOKEN"'));
    const known = tokens.identify(secret);
    if (known) return done(tokens.refusalOf(known) ?? admit(request, known, needed));
    // Another hub may have made it a moment ago.
    tokens
      .catchUp()
      .then(() => {
        const caller = tokens.identify(secret);
        return caller ? (tokens.refusalOf(caller) ?? admit(request, caller, needed)) : refuse(request, reply);
      })
      .then(done, done);
  };
}

/** Checks the token again once the body is in, since that can take minutes. */
export function revocationHook(tokens: Tokens): preValidationHookHandler {
  return ({ caller }, _reply, done) => done(caller ? tokens.refusalOf(caller) : undefined);
}
