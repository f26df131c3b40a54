import { pageQuerySchema } from '../../../../shared/src/queries.js';
import { createdTokenSchema, identitySchema, tokenInputSchema, tokenSchema } from '../../../../shared/src/token.js';
import { isoTimeOrNull } from '../../core/views.js';
import { type Api, idParams, noContent, pageSchema, type Services } from '../api.js';

const tags = ['tokens'];

export function tokenRoutes(api: Api, { tokens, records, logger }: Services): void {
  const config = { role: 'admin' } as const;

  api.get(
    '/api/whoami',
    {
      config: { role: 'any' },
      schema: {
        tags,
        operationId: 'whoami',
        summary: 'Say whose token this is, and when it expires',
        response: { 200: identitySchema },
      },
    },
    async ({ caller: { name, role, agent, expiresAt } }) => ({
      name,
      role,
      agent,
      expires_at: isoTimeOrNull(expiresAt),
    }),
  );

  api.post(
    '/api/tokens',
    {
      config,
      schema: {
        tags,
        operationId: 'createToken',
        details: { example: { name: 'viewer', role: 'read' } },
        summary: 'Make a token',
        body: tokenInputSchema,
        response: { 201: createdTokenSchema },
      },
    },
    async ({ body, caller }, reply) => {
      const created = await tokens.create(body, caller.expiresAt);
      logger.info(
        {
          token_id: created.id,
          token_name: body.name,
          role: body.role,
          expires_at: created.expires_at,
          by: caller.name,
        },
        'a token was made',
      );
      reply.code(201);
      return created;
    },
  );

  api.get(
    '/api/tokens',
    {
      config,
      schema: {
        tags,
        operationId: 'listTokens',
        summary: 'List the tokens made here, newest first',
        querystring: pageQuerySchema,
        response: { 200: pageSchema(tokenSchema) },
      },
    },
    ({ query }) => records.tokens.list(query),
  );

  api.delete(
    '/api/tokens/:id',
    {
      config,
      schema: {
        tags,
        operationId: 'revokeToken',
        summary: 'Revoke a token, and close its sockets and streams',
        params: idParams,
        response: { 204: noContent },
      },
    },
    async ({ params, caller }, reply) => {
      await tokens.revoke(params.id);
      logger.info({ token_id: params.id, by: caller.name }, 'a token was revoked');
      reply.code(204);
    },
  );
}
