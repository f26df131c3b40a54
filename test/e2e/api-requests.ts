import { join } from 'node:path';
import { expect } from 'vitest';
import Sqlite from '../../hub/src/store/db/sqlite/driver.js';
import { onCleanup, sql, type TestHub } from '../support/index.js';

export const MIB = 1024 * 1024;

export const bearer = (token: string) => ({ authorization: `Bearer ${token}` });

export function post(hub: TestHub, path: string, body: unknown, headers: Record<string, string> = {}) {
  const isRaw = typeof body === 'string' || body instanceof Uint8Array;
  return hub.fetch(path, { method: 'POST', body: isRaw ? body : JSON.stringify(body), headers });
}

/** The body of a refusal, once its form has been checked. */
export async function problemOf(answer: Response | Promise<Response>) {
  const response = await answer;
  const problem = await response.json();
  expect(response.headers.get('content-type')).toBe('application/problem+json');
  expect(problem).toMatchObject({ status: response.status, title: expect.any(String), detail: expect.any(String) });
  return problem;
}

export function upload(hub: TestHub, { task_id, generation }, name: string, body, headers = {}) {
  const path = `/api/attempts/${task_id}/${generation}/artifacts/${encodeURIComponent(name)}`;
  return hub.fetch(path, { method: 'PUT', body, headers, duplex: 'half' });
}

/** An answer that is read as it arrives. `ended` says whether it came to a proper end. */
export async function openStream(hub: TestHub, path: string, headers: Record<string, string> = {}) {
  const controller = new AbortController();
  onCleanup(() => controller.abort());
  const response = await hub.fetch(path, { headers, signal: controller.signal });
  expect(response.status).toBe(200);
  let text = '';
  async function read() {
    for await (const piece of response.body.pipeThrough(new TextDecoderStream())) text += piece;
  }
  return {
    ended: read().then(
      () => 'whole',
      () => 'cut',
    ),
    text: () => text,
    /** The server-sent events so far. */
    events() {
      const blocks = text.split('\n\n').slice(0, -1);
      const fields = blocks.map((block) => [...block.matchAll(/^(\w+): (.*)$/gm)].map((line) => line.slice(1)));
      const events = fields.map((pairs) => Object.fromEntries(pairs)).filter(({ data }) => data);
      return events.map((event) => ({ ...event, data: JSON.parse(event.data) }));
    },
  };
}

/** Runs one statement that returns rows, on either kind of store, behind the hub's back. */
export async function queryStore(hub: TestHub, text: string) {
  if (hub.settings.database_url) return sql(hub.settings.database_url as string, text);
  const database = new Sqlite(join(hub.dataDir, 'muster.db'));
  try {
    return database.prepare(text).all();
  } finally {
    database.close();
  }
}
