import { once } from 'node:events';
import { request } from 'node:http';
import { beforeAll, describe, expect, it } from 'vitest';
import { startHub, type TestHub } from '../support/index.js';
import { MIB, post, problemOf } from './api-requests.js';

let hub: TestHub;
beforeAll(async () => {
  hub = await startHub();
});

const stored = async () => (await hub.client.dashboard()).counts.queued;
const nested = (levels: number) => '['.repeat(levels) + ']'.repeat(levels);
const tasks = (count: number, task: object = { command: 'true' }) => ({ tasks: Array(count).fill(task) });

describe('bad input', () => {
  const cases: [string, string, () => unknown, number, string, RegExp][] = [
    ['malformed JSON', 'tasks', () => '{"command": ', 400, 'invalid_json', /not valid JSON/],
    ['invalid UTF-8', 'tasks', () => Buffer.from('{"prompt":"\xff"}', 'latin1'), 400, 'invalid_json', /UTF-8/],
    ['no body', 'tasks', () => '', 400, 'invalid_request', /must be a JSON object/],
    ['an unknown field', 'tasks', () => ({ command: 'true', timout: '1s' }), 400, 'invalid_request', /"timeout"/],
    ['nothing to do', 'tasks', () => ({ name: 'idle' }), 400, 'invalid_request', /at least one of/],
    ['a bare number', 'tasks', () => ({ command: 'true', timeout: 5 }), 400, 'invalid_request', /no unit/],
    ['a long duration', 'tasks', () => ({ command: 'true', delay: '366d' }), 400, 'invalid_request', /365 days/],
    ['a long prompt', 'tasks', () => ({ prompt: 'é'.repeat(MIB / 2 + 1) }), 400, 'invalid_request', /prompt.*1 MiB/],
    ['a large input', 'tasks', () => ({ prompt: '', input: 'x'.repeat(MIB) }), 400, 'invalid_request', /input.*1 MiB/],
    ['deep input', 'tasks', () => `{"prompt":"","input":${nested(65)}}`, 400, 'invalid_request', /nesting limit of 64/],
    ['very deep input', 'tasks', () => `{"input":${nested(1_000_000)}}`, 400, 'invalid_request', /^input.*limit of 64/],
    ['a deep body with no end', 'tasks', () => '['.repeat(1_000_000), 400, 'invalid_json', /not valid JSON/],
    ['an odd filter', 'dead-letters/retry', () => ({ status: { toString: 1 } }), 400, 'invalid_request', /^status/],
    ['a large request', 'tasks', () => ({ prompt: 'x'.repeat(4 * MIB) }), 413, 'too_large', /4 MiB/],
    ['a large batch', 'batches', () => tasks(33, { prompt: 'x'.repeat(MIB) }), 413, 'too_large', /32 MiB/],
    ['a long batch', 'batches', () => tasks(10_001), 400, 'invalid_request', /10000 tasks/],
    ['a long bulk request', 'tasks/bulk', () => tasks(1_001), 400, 'invalid_request', /1000 tasks/],
    ['one bad task in a batch', 'batches', () => ({ tasks: [{ prompt: '' }, {}] }), 400, 'invalid_request', /\[1]/],
  ];

  it.each(cases)('refuses %s, says why and stores nothing', async (_name, route, body, status, code, detail) => {
    const before = await stored();
    const problem = await problemOf(post(hub, `/api/${route}`, body()));
    expect(problem).toMatchObject({ status, code, detail: expect.stringMatching(detail) });
    expect(await stored()).toBe(before);
  });

  it('names the path of each fault', async () => {
    const { errors } = await problemOf(post(hub, '/api/tasks', { command: 'true', priority: 101, labels: { a: 1 } }));
    expect(errors.map(({ path }) => path).sort()).toEqual(['labels.a', 'priority']);
  });

  it.each([
    ['/api/tasks?limit=1001', 400, /limit.*1000/],
    ['/api/tasks?staus=queued', 400, /did you mean "status"/],
    ['/api/tasks?status=done', 400, /must be one of/],
    ['/api/tasks?cursor=abc', 400, /next_cursor/],
    ['/api/tasks/%zz', 400, /not a valid url/],
    ['/api/tasks/unknown?wait=30', 400, /no unit/],
    ['/api/tasks/unknown?wait=30s', 404, /unknown/],
    ['/api/tasks/a%00b', 404, /no task/],
    ['/api/dashboard?window=31d', 400, /30d/],
    ['/api/nothing', 404, /no route/],
    ['/ws', 400, /Upgrade/],
  ])('answers GET %s with %i', async (path, status, detail) => {
    expect(await problemOf(hub.fetch(path))).toMatchObject({ status, detail: expect.stringMatching(detail) });
  });
});

it('answers headers that are too large with a problem', async () => {
  const problem = await problemOf(hub.fetch('/api/tasks', { headers: { 'x-note': 'x'.repeat(20_000) } }));
  expect(problem).toMatchObject({ status: 413, code: 'too_large', detail: expect.stringMatching(/headers.*16 KiB/) });
});

it('reads an offset whose + the query string has turned into a space', async () => {
  expect((await hub.fetch('/api/runtime/events?since=2030-01-31T09:00:00+01:00')).status).toBe(200);
});

describe('a submission', () => {
  it('is taken right up to the limits', async () => {
    const body = `{"prompt":"${'['.repeat(MIB)}","delay":"365d","input":${nested(64)}}`;
    expect((await post(hub, '/api/tasks', body)).status).toBe(201);
  });

  it.each(['application/x-www-form-urlencoded', 'text/plain', 'json'])(
    'is read as JSON when sent as %s',
    async (type) => {
      const response = await post(hub, '/api/tasks', '\uFEFF{"command":"echo a=b&c"}', { 'content-type': type });
      expect(await response.json()).toMatchObject({ status: 'queued', spec: { command: 'echo a=b&c' } });
    },
  );

  it('keeps its body when the client offers HTTP/2', async () => {
    const headers = { authorization: `Bearer ${hub.token}`, connection: 'Upgrade', upgrade: 'h2c' };
    const sent = request(`${hub.url}/api/tasks`, { method: 'POST', headers }).end('{"command":"true"}');
    const [response] = await once(sent, 'response');
    expect(response.resume().statusCode).toBe(201);
  });

  it('takes its idempotency key from the header or the body', async () => {
    const header = { 'idempotency-key': 'once' };
    const first = await post(hub, '/api/tasks', { command: 'true' }, header);
    const again = await post(hub, '/api/tasks', { command: 'true', idempotency_key: 'once' });
    expect([first.status, again.status]).toEqual([201, 200]);
    expect((await again.json()).id).toBe((await first.json()).id);
    expect(await problemOf(post(hub, '/api/tasks', { command: 'false' }, header))).toMatchObject({ status: 422 });
    const both = post(hub, '/api/tasks', { command: 'true', idempotency_key: 'other' }, header);
    expect((await problemOf(both)).detail).toMatch(/differs from the Idempotency-Key header/);
  });

  it('stands alone in a bulk request', async () => {
    const before = await stored();
    const large = { command: Array(40).fill('x'.repeat(120_000)) };
    const body = { tasks: [{ command: 'a' }, { comand: 'b' }, {}, large, { command: 'c' }] };
    const { items } = await (await post(hub, '/api/tasks/bulk', body)).json();
    expect(items.map(({ status }) => status)).toEqual([201, 400, 400, 413, 201]);
    expect([items[0].task.spec.command, items[4].task.spec.command]).toEqual(['a', 'c']);
    expect(await stored()).toBe(before + 2);
  });

  it('fails alone however deep it is', async () => {
    const deep = JSON.parse(`${'{"a]":['.repeat(700)}"\\"}"${']}'.repeat(700)}`);
    const given = [{}, { input: deep }, { output_schema: deep }, { labels: deep }, { input: [[']']] }];
    const settled = await Promise.allSettled(given.map((task) => hub.client.submit({ prompt: '', ...task })));
    expect(settled).toMatchObject([
      { status: 'fulfilled' },
      { reason: { message: 'input: is past the nesting limit of 64' } },
      { reason: { message: 'output_schema: is past the nesting limit of 64' } },
      { reason: { code: 'invalid_request' } },
      { value: { spec: { input: [[']']] } } },
    ]);
  });

  it('has its time returned in UTC', async () => {
    const { spec } = await hub.client.submit({ command: 'true', run_at: '2999-01-31T09:00:00+01:00' });
    expect(spec.run_at).toBe('2999-01-31T08:00:00.000Z');
  });
});

describe('the reference', () => {
  it('matches the published OpenAPI document', async () => {
    const document = await (await fetch(`${hub.url}/openapi.json`)).json();
    expect(document.openapi).toBe('3.1.0');
    const text = JSON.stringify({ ...document, info: { ...document.info, version: 'any' } }, null, 1);
    for (const [, name] of text.matchAll(/"\$ref": "(?:#\/components\/schemas\/)?(.*)"/g)) {
      expect(document.components.schemas).toHaveProperty([name]);
    }
    await expect(text).toMatchFileSnapshot('__snapshots__/openapi.json');
  });

  it.each(['/docs', '/docs/', '/dashboard', '/dashboard/', '/'])(
    'serves %s and its files with no token',
    async (path) => {
      const page = await fetch(hub.url + path);
      expect(page.headers.get('content-type')).toMatch(/^text\/html/);
      expect(page.headers.get('content-security-policy')).toMatch(/^default-src 'none'; ?script-src 'self';/);
      const links = [...(await page.text()).matchAll(/(?:src|href)="(?!data:|#)([^"]+)"/g)].map(([, link]) => link);
      expect(links.length).toBeGreaterThan(0);
      for (const link of links) {
        expect(link).not.toMatch(/^(\/|\w+:)/);
        expect((await fetch(new URL(link, page.url))).status).toBe(200);
      }
    },
  );

  it('serves no file from outside the dashboard', async () => {
    for (const name of ['..%2F..%2Fsrc%2Findex.js', 'missing.js']) {
      expect(await problemOf(fetch(`${hub.url}/dashboard/assets/${name}`))).toMatchObject({ status: 404 });
    }
  });
});
