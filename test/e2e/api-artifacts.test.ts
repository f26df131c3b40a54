import { createHash, randomBytes } from 'node:crypto';
import { Readable } from 'node:stream';
import contentDisposition from 'content-disposition';
import { beforeAll, expect, it } from 'vitest';
import { describeStores, startHub, startPeer, type TestHub } from '../support/index.js';
import { bearer, MIB, problemOf, queryStore, upload } from './api-requests.js';

const sha256 = (bytes: Uint8Array) => createHash('sha256').update(bytes).digest('hex');
const failing = (code: string, result = {}) => ({ outcome: 'failed', failure: { code, message: code }, result });

describeStores("an attempt's files", (store) => {
  let hub: TestHub;
  let runners = 0;
  beforeAll(async () => {
    hub = await startHub({ ...(await store.settings()), agent_token: 'fleet-token' });
  });

  async function begin(task = {}) {
    const runner = `runner-${++runners}`;
    const peer = await startPeer(hub, { runners: [{ name: runner, circuit: false }] });
    const { id } = await hub.client.submit({ runner, retry_backoff: '1ms', ...task });
    return { id, runner, peer, attempt: await peer.accept() };
  }
  const contextPath = ({ task_id, generation }) => `/api/attempts/${task_id}/${generation}/context`;
  const contextOf = async (attempt) => (await hub.fetch(contextPath(attempt))).json();
  const namesOf = async (id, choice?) => (await hub.client.artifacts(id, choice).all()).map(({ name }) => name);

  it('come back byte for byte, as a download', async () => {
    const { id, attempt } = await begin();
    const name = 'out/rapport "é" 100%.html';
    const bytes = randomBytes(2 * MIB + 5);
    await upload(hub, attempt, name, 'replaced');
    expect((await upload(hub, attempt, name, bytes)).status).toBe(201);
    await upload(hub, attempt, 'empty', '');
    expect(await hub.client.artifacts(id).all()).toMatchObject([
      { name: 'empty', size_bytes: 0 },
      { name, generation: 1, size_bytes: bytes.length, sha256: sha256(bytes) },
    ]);
    const download = await hub.fetch(`/api/tasks/${id}/artifacts/${encodeURIComponent(name)}`);
    expect(sha256(Buffer.from(await download.arrayBuffer()))).toBe(sha256(bytes));
    expect(Object.fromEntries(download.headers)).toMatchObject({
      'content-type': 'application/octet-stream',
      'content-disposition': expect.stringMatching(/^attachment; .*UTF-8''rapport%20%22%C3%A9/),
      'x-content-type-options': 'nosniff',
    });
    const { parameters } = contentDisposition.parse(download.headers.get('content-disposition'));
    expect(parameters.filename).toBe('rapport "é" 100%.html');
    expect((await hub.client.artifact(id, 'empty')).size).toBe(0);
  });

  it("are taken only from the attempt's own agent, under a safe name", async () => {
    const { id, peer, attempt } = await begin();
    const { token } = await hub.client.createToken({ name: 'other', role: 'agent', agent: 'other' });
    const from = (secret: string, agent: string) => ({ ...bearer(secret), 'muster-agent': agent });
    for (const headers of [from(token, peer.name), from(token, 'other'), from('fleet-token', 'third')]) {
      expect((await upload(hub, attempt, 'foreign', 'x', headers)).status).toBe(403);
      expect((await hub.fetch(contextPath(attempt), { headers })).status).toBe(403);
    }
    for (const name of ['../up', '/root', 'a//b', 'line\nbreak', 'x'.repeat(1_025)]) {
      expect(await problemOf(upload(hub, attempt, name, 'x'))).toMatchObject({ status: 400 });
    }
    expect((await upload(hub, { ...attempt, generation: 2 }, 'early', 'x')).status).toBe(404);
    expect((await upload(hub, attempt, 'own', 'x', from('fleet-token', peer.name))).status).toBe(201);
    expect(await namesOf(id)).toEqual(['own']);
    await expect(namesOf(id, { generation: 2 })).rejects.toThrow('no attempt 2; it has had 1');
  });

  it('stop at 64 MiB, and a refused upload takes no room', async () => {
    const { id, attempt } = await begin();
    // One real upload of this size is enough; on PostgreSQL only the sum matters.
    const isReal = store.name === 'sqlite';
    expect((await upload(hub, attempt, 'large', Buffer.alloc(isReal ? 62 * MIB : 1))).status).toBe(201);
    if (!isReal) await queryStore(hub, `UPDATE artifacts SET size_bytes = ${62 * MIB} WHERE name = 'large'`);
    const undeclared = Readable.from(Array(4).fill(Buffer.alloc(MIB)));
    for (const body of [Buffer.alloc(2 * MIB + 1), undeclared]) {
      const problem = await problemOf(upload(hub, attempt, 'over', body));
      expect(problem).toMatchObject({ status: 413, detail: expect.stringContaining('64 MiB') });
    }
    expect((await upload(hub, attempt, 'fits', Buffer.alloc(2 * MIB))).status).toBe(201);
    expect(await namesOf(id)).toEqual(['fits', 'large']);
  });

  it('carry interrupted work on from the newest attempt that saved a patch', async () => {
    const { id, peer, attempt } = await begin({ prompt: 'mend it' });
    expect(await contextOf(attempt)).toEqual({ dependencies: [], previous: null, followed: null, sources: [] });
    await upload(hub, attempt, 'changes.patch', 'first');
    await peer.finish(attempt, failing('timeout', { base_commit: 'abc' }));
    const second = await peer.accept();
    await upload(hub, second, 'changes.patch', 'broken');
    await peer.finish(second, failing('exit_code'));
    await peer.finish(await peer.accept(), failing('provider_error', { session_id: 'bare' }));
    const fourth = await peer.accept();
    expect((await contextOf(fourth)).previous).toMatchObject({
      kind: 'interrupted',
      generation: 1,
      reason: 'timeout',
      base_commit: 'abc',
      has_patch: true,
    });
    expect(await (await hub.fetch(`${contextPath(fourth)}/patch`)).text()).toBe('first');
    expect(await (await hub.client.artifact(id, 'changes.patch')).text()).toBe('broken');
    expect(await (await hub.client.artifact(id, 'changes.patch', { generation: 1 })).text()).toBe('first');
    expect(await namesOf(id, { generation: 3 })).toEqual([]);
  });

  it('give a follow-up the earlier work, and a dependent the results', async () => {
    const { id, peer, attempt } = await begin({ name: 'base', prompt: 'write it' });
    await upload(hub, attempt, 'changes.patch', 'written');
    await peer.finish(attempt, { result: { output: 'done', session_id: 'talk', data: { n: 1 } } });
    await hub.client.submit({ follow_up_of: id, prompt: 'test it', depends_on: [id] });
    const next = await peer.accept();
    expect(await contextOf(next)).toMatchObject({
      dependencies: [{ id, name: 'base', status: 'completed', result: { output: 'done', data: { n: 1 } } }],
      previous: { kind: 'follow_up', task_id: id, session_id: 'talk', reason: null, has_patch: true },
      followed: { prompt: 'write it', output: 'done' },
    });
    expect(await (await hub.fetch(`${contextPath(next)}/patch`)).text()).toBe('written');
  });

  // It moves many megabytes, and does not depend on the store.
  if (store.name === 'sqlite') {
    it("mark the dependencies' results that do not fit", async () => {
      const peer = await startPeer(hub, { runners: [{ name: 'wordy' }] });
      const names = Array.from({ length: 34 }, (_, n) => `part-${n}`);
      const tasks = [...names.map((name) => ({ name })), { depends_on: names }];
      await hub.client.submitBatch({ defaults: { runner: 'wordy' }, tasks });
      for (const _ of names) await peer.finish(await peer.accept(), { result: { output: 'x'.repeat(MIB - 1_000) } });
      const { dependencies } = await contextOf(await peer.accept());
      expect(dependencies.map(({ name }) => name)).toEqual(names);
      expect(dependencies.filter(({ result }) => result.truncated).map(({ result }) => result.output)).toEqual([
        '',
        '',
      ]);
    });
  }
});
