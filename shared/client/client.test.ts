import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { build } from 'esbuild';
import fc from 'fast-check';
import { describe, expect, it, vi } from 'vitest';
import { onCleanup } from '../../test/support/cleanup.js';
import { EventParser } from './event-stream.js';
import { createClient } from './index.js';

/** A server that misbehaves as a test tells it to, and keeps what it was asked. */
async function serve(handle, options = {}) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const seen = { url: request.url, headers: request.headers, body: await text(request) };
    requests.push(seen);
    handle(seen, response, requests.length);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onCleanup(() => server.close().closeAllConnections());
  const client = createClient({ hub: `http://127.0.0.1:${server.address().port}/muster/`, token: 'key\n', ...options });
  return { client, requests };
}

function accept({ url, body }, response) {
  const sent = JSON.parse(body);
  const answer = url.endsWith('/bulk') ? { items: sent.tasks.map((spec) => ({ task: { spec } })) } : { spec: sent };
  response.end(JSON.stringify(answer));
}

describe.each(['node:http', 'fetch'])('over %s', (transport) => {
  function start(handle, options) {
    if (transport === 'fetch') {
      vi.stubGlobal('process', Object.create(process, { getBuiltinModule: { value: undefined } }));
      onCleanup(() => vi.unstubAllGlobals());
    }
    return serve(handle, options);
  }

  it("keeps the hub's path, and makes one segment of a name", async () => {
    const { client, requests } = await start((_, response) => response.end('bytes'));
    expect(await (await client.artifact('id', 'a/b?c', { generation: 2 })).text()).toBe('bytes');
    expect(requests[0].url).toBe('/muster/api/tasks/id/artifacts/a%2Fb%3Fc?generation=2');
    expect(requests[0].headers.authorization).toBe('Bearer key');
    expect('sec-fetch-mode' in requests[0].headers).toBe(transport === 'fetch');
  });

  it('repeats only what is safe to repeat after a lost connection', async () => {
    const { client, requests } = await start((seen, response, count) =>
      count === 3 ? accept(seen, response) : response.destroy(),
    );
    await expect(client.submit({ command: 'a' })).rejects.toMatchObject({ code: 'connection_lost' });
    expect(requests).toHaveLength(1);
    await client.submit({ command: 'a', idempotency_key: 'k' });
    expect(requests).toHaveLength(3);
  });

  it('gives up on a silent hub, and on a download that is cut short', async () => {
    const { client } = await start(
      ({ url }, response) => url.includes('artifacts') && response.write('half', () => response.destroy()),
      { timeoutMs: 1_000 },
    );
    await expect(client.whoami()).rejects.toMatchObject({ code: 'timed_out' });
    await expect(client.artifact('id', 'x')).rejects.toMatchObject({ code: 'connection_lost' });
  });

  it('resumes a log from its last whole event, after a close and after a stall', async () => {
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'], shouldAdvanceTime: true });
    onCleanup(() => vi.useRealTimers());
    const log = (n) => `event: log\nid: 1:${n}\ndata: {"text":"${n}"}\n\n`;
    const { client, requests } = await start((_, response, count) => {
      if (count === 1) response.end(`${log(1)}event: log\nid: 1:2\ndata: {"te`);
      else if (count === 2) response.write(log(2));
      else response.end(`${log(3)}event: end\ndata: {}\n\n`);
    });
    const texts = [];
    for await (const chunk of client.logs('id', { follow: true })) {
      texts.push(chunk.text);
      if (chunk.text === '2') setImmediate(() => vi.advanceTimersByTime(15_000));
    }
    expect(texts).toEqual(['1', '2', '3']);
    expect(requests.map(({ headers }) => headers['last-event-id'])).toEqual([undefined, '1:1', '1:2']);
  });

  it('says so when what answers is not a hub', async () => {
    const { client } = await start((_, response) => response.end('<html>'));
    await expect(client.whoami()).rejects.toMatchObject({ code: 'bad_answer' });
    await expect(client.events().next()).rejects.toMatchObject({ code: 'bad_answer' });
  });
});

it('sends a lone submit by itself, and gathers the rest in order within its bounds', async () => {
  const { client, requests } = await serve(accept);
  await client.submit({ command: 'alone' });
  const tasks = Array.from({ length: 1_003 }, (_, n) => ({ prompt: n > 1_000 ? 'x'.repeat(900_000) : `${n}` }));
  const stored = await Promise.all(tasks.map((task) => client.submit(task)));
  expect(stored.map(({ spec }) => spec)).toEqual(tasks);
  expect(requests.map(({ body }) => JSON.parse(body).tasks?.length)).toEqual([undefined, 1_000, 2, undefined]);
});

it('stops waiting once the hub has been away for too long', async () => {
  const { client } = await serve((_, response) => response.writeHead(502).end());
  const onDisconnect = vi.fn();
  await expect(client.wait('id', { outageMs: 200, onDisconnect })).rejects.toMatchObject({ status: 502 });
  expect(onDisconnect).toHaveBeenCalledOnce();
});

it('parses the same events wherever the stream is cut', () => {
  const bytes = Buffer.from(': hi\r\n\r\nid: 7\n\nevent: log\r\ndata: €\u2028\r\ndata:b\r\n\r\n');
  const property = fc.property(fc.array(fc.nat(bytes.length)), (cuts) => {
    const parser = new EventParser();
    const edges = [0, ...cuts.sort((a, b) => a - b)];
    const events = edges.flatMap((start, index) => parser.push(bytes.subarray(start, edges[index + 1])));
    expect(events).toEqual([
      { name: 'message', id: '7' },
      { name: 'log', data: '€\u2028\nb' },
    ]);
  });
  fc.assert(property, { seed: 1 });
});

it('bundles for a browser with no package and no Node module', async () => {
  const options = { bundle: true, platform: 'browser', write: false, metafile: true } as const;
  const { metafile } = await build({ entryPoints: [`${import.meta.dirname}/index.ts`], ...options });
  expect(Object.keys(metafile.inputs).filter((path) => !path.startsWith('shared/'))).toEqual([]);
});

const refuse = (response, status, code) => response.writeHead(status).end(JSON.stringify({ code, detail: code }));

it('sends a submit with no key again when the hub was busy', async () => {
  const { client } = await serve((seen, response, count) =>
    count === 1 ? refuse(response, 503, 'hub_busy') : accept(seen, response),
  );
  expect(await client.submit({ command: 'true' })).toEqual({ spec: { command: 'true' } });
});

it('sends joined submits in smaller requests, in order, when they are too large together', async () => {
  const taken = [];
  const { client } = await serve((seen, response) => {
    const { tasks = [JSON.parse(seen.body)] } = JSON.parse(seen.body);
    if (tasks.length > 3) return refuse(response, 413, 'too_large');
    taken.push(...tasks);
    accept(seen, response);
  });
  const tasks = Array.from({ length: 30 }, (_, index) => ({ command: `echo ${index}` }));
  await Promise.all(tasks.map((task) => client.submit(task)));
  expect(taken).toEqual(tasks);
});
