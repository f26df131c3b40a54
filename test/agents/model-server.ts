import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { DIALECTS } from './model-dialects.js';

/**
 * A stand-in for the three providers, on loopback. `script` gets each request as `{model, texts, afterTool, schema}`,
 * with `toolResults` for Claude Code and Codex. It returns
 * `{text}`, `{json}`, `{command}` for a shell tool call, or `{status, message | body, headers}`.
 */
export async function startModelServer() {
  const model = { script: () => ({ text: 'All done.' }), requests: [] };
  const server = createServer(async (incoming, response) => {
    const path = new URL(incoming.url, 'http://localhost').pathname;
    const dialect = DIALECTS.find(({ serves }) => serves(path));
    if (!dialect) return response.writeHead(404).end();
    const request = { ...dialect.read(await json(incoming), path), at: Date.now() };
    model.requests.push(request);
    const reply = model.script(request);
    if (reply.status) {
      response.writeHead(reply.status, { 'content-type': 'application/json', ...reply.headers });
      return response.end(JSON.stringify(reply.body ?? dialect.error(reply.status, reply.message)));
    }
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    response.end(dialect.stream({ text: JSON.stringify(reply.json), ...reply }, request));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return Object.assign(model, {
    url: `http://127.0.0.1:${server.address().port}`,
    stop() {
      server.closeAllConnections();
      server.close();
    },
  });
}
