import { fileURLToPath } from 'node:url';
import helmet from '@fastify/helmet';
import files from '@fastify/static';
import swaggerUi from '@fastify/swagger-ui';
import type { Api } from '../api.js';

const DASHBOARD = fileURLToPath(new URL('../../../dashboard', import.meta.url));
const POLICY = {
  'default-src': ["'none'"],
  'script-src': ["'self'"],
  'style-src': ["'self'"],
  'img-src': ["'self'", 'data:'],
  'connect-src': ["'self'"],
  'base-uri': ["'none'"],
  'form-action': ["'none'"],
  'frame-ancestors': ["'none'"],
};

async function guard(api: Api, directives: typeof POLICY): Promise<void> {
  await api.register(helmet, {
    contentSecurityPolicy: { useDefaults: false, directives },
    frameguard: { action: 'deny' },
    // These speak for the whole host, which the hub may share, and browsers complain of two over plain HTTP.
    strictTransportSecurity: false,
    crossOriginOpenerPolicy: false,
    originAgentCluster: false,
  });
}

async function dashboard(api: Api): Promise<void> {
  await guard(api, POLICY);
  await api.register(files, { root: DASHBOARD, prefix: '/dashboard/', serve: false });
  api.get('/', (_request, reply) => reply.redirect('dashboard'));
  api.get('/dashboard/', (_request, reply) => reply.redirect('../dashboard'));
  api.get('/dashboard', { exposeHeadRoute: true }, (_request, reply) => reply.sendFile('index.html'));
  api.get<{ Params: { file: string } }>('/dashboard/assets/:file(^[\\w-][\\w.-]*$)', ({ params }, reply) =>
    reply.sendFile(`assets/${params.file}`),
  );
}

async function reference(api: Api): Promise<void> {
  await guard(api, { ...POLICY, 'style-src': ["'self'", "'unsafe-inline'"] });
  await api.register(swaggerUi, {
    routePrefix: '/docs',
    indexPrefix: '.',
    theme: { title: 'Muster API' },
    uiConfig: { layout: 'BaseLayout' },
    // The page's copy of the document is one folder down.
    transformSpecification: (document) => ({ ...document, servers: [{ url: '..' }] }),
  });
}

/** The pages hold no data, so they need no token. Every address in them is relative, for a proxy under a path. */
export function pageRoutes(api: Api): void {
  api.addHook('onRoute', (route) => {
    route.config = { ...route.config, role: 'none' };
  });
  api.register(dashboard);
  api.register(reference);
}
