import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { crc32 } from 'node:zlib';
import { onCleanup, tempDir, tempFile } from '../support/index.js';

const NAMES = [
  ...['*.anthropic.com', '*.claude.com', 'chatgpt.com', '*.chatgpt.com', '*.openai.com', '*.googleapis.com'],
  ...['*.us-east-1.amazonaws.com', '*.services.ai.azure.com'],
];
/** By the end of a provider's path, the stand-in's. */
const MODEL_PATHS: [RegExp, string][] = [
  [/\/v1\/messages$|:streamRawPredict$|\/invoke-with-response-stream$/, '/v1/messages'],
  [/\/responses$/, '/v1/responses'],
  [/:streamGenerateContent$/, '/models/any:streamGenerateContent'],
];

export const jwt = (claims: object) =>
  [{ alg: 'none' }, claims, 'signed'].map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.');

const uint32 = (value: number) => Buffer.from(value.toString(16).padStart(8, '0'), 'hex');
const withChecksum = (...parts: Buffer[]) => Buffer.concat([...parts, uint32(crc32(Buffer.concat(parts)))]);

/** Bedrock sends each event in a binary frame. */
function bedrockFrames(events: string) {
  const fields = { ':event-type': 'chunk', ':content-type': 'application/json', ':message-type': 'event' };
  const head = Buffer.from(
    Object.entries(fields).flatMap(([name, value]) => [
      name.length,
      ...Buffer.from(name),
      7,
      0,
      value.length,
      ...Buffer.from(value),
    ]),
  );
  const frames = [...events.matchAll(/^data: (.*)$/gm)].map(([, event]) => {
    const payload = Buffer.from(JSON.stringify({ bytes: Buffer.from(event).toString('base64') }));
    return withChecksum(withChecksum(uint32(16 + head.length + payload.length), uint32(head.length)), head, payload);
  });
  return Buffer.concat(frames);
}

function makeCertificates() {
  const folder = tempDir();
  const openssl = (words: string) => execFileSync('openssl', words.split(' '), { cwd: folder, stdio: 'pipe' });
  const newKey = '-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes';
  tempFile('names', `subjectAltName=${NAMES.map((name) => `DNS:${name}`).join()}`, folder);
  openssl(`req -x509 ${newKey} -keyout ca.key -out ca.pem -subj /CN=authority`);
  openssl(`req ${newKey} -keyout key.pem -out request.pem -subj /CN=stand-in`);
  openssl('x509 -req -in request.pem -CA ca.pem -CAkey ca.key -CAcreateserial -extfile names -out cert.pem');
  const [key, cert] = ['key.pem', 'cert.pem'].map((name) => readFileSync(join(folder, name)));
  return { authority: join(folder, 'ca.pem'), key, cert };
}

/**
 * Stands in for the providers' own hosts, sign-in included, as a proxy on loopback with an authority of its own.
 * Model requests go on to the stand-in at `modelUrl`. `env` makes a sidecar and the CLIs use it.
 */
export async function startProviderHosts(modelUrl: string) {
  const { authority, ...certificate } = makeCertificates();
  const renewed = jwt({ exp: Math.round(Date.now() / 1_000) + 3_600, made: 'up' });
  const renewals: string[] = [];
  const asked: { address: string; headers: IncomingMessage['headers'] }[] = [];

  async function serve(request: IncomingMessage, response: ServerResponse) {
    const url = new URL(request.url as string, `https://${request.headers.host}`);
    const body = await text(request);
    const answer = (json: object) =>
      response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(json));
    if (url.pathname.endsWith('/token')) {
      renewals.push(body);
      return answer({
        access_token: renewed,
        refresh_token: 'dummy-next-refresh',
        expires_in: 3_600,
        scope: 'user:inference',
      });
    }
    if (url.pathname.endsWith('/accounts/check')) {
      const routing = { workspace_backend_origin: 'https://us.chatgpt.com', account_routing_override: 'us' };
      return answer({ accounts: [{ id: 'account', ...routing }] });
    }
    if (url.pathname === '/tokeninfo') return answer({ scope: 'email', expires_in: 3_600 });
    if (url.pathname.endsWith(':loadCodeAssist')) {
      return answer({ currentTier: { id: 'standard-tier' }, cloudaicompanionProject: 'made-up' });
    }
    const path = MODEL_PATHS.find(([end]) => end.test(url.pathname))?.[1];
    if (!path || request.method !== 'POST') return response.writeHead(request.headers.upgrade ? 426 : 404).end();
    asked.push({ address: url.host + url.pathname, headers: request.headers });
    // Google's Code Assist wraps both the request and each event.
    const isWrapped = url.pathname.startsWith('/v1internal');
    const sent = isWrapped ? JSON.stringify(JSON.parse(body).request) : body;
    const reply = await fetch(modelUrl + path, { method: 'POST', body: sent });
    const events = await reply.text();
    if (url.pathname.startsWith('/model/')) {
      return response
        .writeHead(200, { 'content-type': 'application/vnd.amazon.eventstream' })
        .end(bedrockFrames(events));
    }
    response.writeHead(reply.status, { 'content-type': reply.headers.get('content-type') as string });
    response.end(isWrapped ? events.replace(/^data: (.*)$/gm, 'data: {"response":$1}') : events);
  }

  const secure = createSecureServer(certificate, (request, response) =>
    serve(request, response).catch(() => response.destroy()),
  );
  const proxy = createServer((_request, response) => response.writeHead(404).end());
  proxy.on('connect', (_request, socket) => {
    socket.on('error', () => {}).write('HTTP/1.1 200 OK\r\n\r\n');
    secure.emit('connection', socket);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onCleanup(() => proxy.close());
  const env = {
    HTTPS_PROXY: `http://127.0.0.1:${proxy.address().port}`,
    NODE_EXTRA_CA_CERTS: authority,
    SSL_CERT_FILE: authority,
  };
  return { env, renewed, renewals, asked };
}
