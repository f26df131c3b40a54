import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { DIALECTS } from './model-dialects.js';

/**
 * A stand-in for the providers, on loopback. `script` gets each request as `{model, texts, afterTool, schema}`,
 * with the whole `body`, the `headers`, `toolResults` for all but Gemini, and `tools` for chat completions. It returns a refusal,
 * `{status, message | body, headers}`, or an answer: `{text}` (a list is sent in pieces), `{json}`, `{command}` for a shell
 * tool call, `{write: {path, content}}` for an edit tool's, or `{tool: {name, input}}`. An answer may also have
 * `thinking`, `thinkingTokens`, `cacheWrites`, `stopReason`, `promptTokens` (Gemini), `silentMs` before it begins, and `dropAfter` so many events,
 * `dropMs` later.
 */
export async function startModelServer() {
  const model = { script: () => ({ text: 'All done.' }), requests: [], unserved: [] };
  const server = createServer(async (incoming, response) => {
    const path = new URL(incoming.url, 'http://localhost').pathname;
    const dialect = DIALECTS.find(({ serves }) => serves(path));
    if (!dialect || incoming.method !== 'POST') {
      model.unserved.push({ path, headers: incoming.headers });
      return response.writeHead(404).end();
    }
    const body = await json(incoming);
    const request = { ...dialect.read(body, path), body, headers: incoming.headers, at: Date.now() };
    model.requests.push(request);
    const reply = model.script(request);
    if (reply.status) {
      response.writeHead(reply.status, { 'content-type': 'application/json', ...reply.headers });
      return response.end(JSON.stringify(reply.body ?? dialect.error(reply.status, reply.message)));
    }
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    response.flushHeaders();
    if (reply.silentMs) await setTimeout(reply.silentMs);
    const answer = { text: JSON.stringify(reply.json), tool: dialect.call(reply, request), ...reply };
    const events = dialect.stream(answer, request).slice(0, reply.dropAfter).join('');
    if (reply.dropAfter === undefined) response.end(events);
    else response.write(events, () => setTimeout(reply.dropMs).then(() => response.destroy()));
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
