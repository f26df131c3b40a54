import { beforeAll, expect, it } from 'vitest';
import { startHub, startPeer, type TestHub } from '../support/index.js';
import { ACCEPT, type Mcp, overHttp, overStdio, toolCall } from './mcp-rig.js';

let hub: TestHub;
let mcp: Mcp;
const withRole = async (role) => ({ url: hub.url, ...(await hub.client.createToken({ name: role, role })) });

beforeAll(async () => {
  hub = await startHub();
  mcp = await overHttp(await withRole('maintain'));
});

it('takes a task once for a key, and gives its question, its answer and its result', async () => {
  const peer = await startPeer(hub, { runners: [{ name: 'agent' }], capabilities: ['messages', 'checkpoints'] });
  const task = { runner: 'agent', prompt: 'Go.', wait_for_answer: '1h', idempotency_key: 'once' };
  const { id, submitted_by } = await mcp.call('submit_task', task);
  expect([submitted_by, (await mcp.call('submit_task', task)).id]).toEqual(['maintain', id]);
  await expect(mcp.call('submit_task', { ...task, prompt: 'Stop.' })).rejects.toThrow(`get_result {"id":"${id}"}`);

  const waiting = mcp.call('wait_for_task', { id: id.slice(-8) });
  await peer.finish(await peer.accept(), { outcome: 'released', question: 'Which "one"?' });
  const asked = await waiting;
  expect(asked).toMatchObject({ status: 'queued', body: 'Which "one"?', next: expect.stringContaining('tell_task') });
  expect((await mcp.call('list_tasks', { attention: true })).tasks).toMatchObject([{ id, question: 'Which "one"?' }]);

  expect((await mcp.call('search_tasks', { words: 'going' })).tasks).toMatchObject([{ id, snippet: 'Go.' }]);

  await mcp.call('tell_task', { id, question_id: asked.question_id, text: 'The first.' });
  expect((await hub.client.messages(id).all()).at(-1)).toMatchObject({ kind: 'answer', text: 'The first.' });
  await peer.finish(await peer.accept(), { result: { output: '{"status":"failed"}' }, heard: 2 });
  expect(await mcp.call('wait_for_task', { id })).toMatchObject({ status: 'completed', body: '{"status":"failed"}' });
});

it('lets a read token read and do no more, on both transports', async () => {
  const reader = await withRole('read');
  const { id } = await hub.client.submit({ runner: 'absent', prompt: 'Go.' });
  for (const { call } of await Promise.all([overHttp(reader, '2025'), overStdio(reader)])) {
    expect(await call('get_result', { id })).toMatchObject({ status: 'queued' });
    const writes = { submit_task: { command: 'true' }, follow_up: { id, prompt: 'x' }, tell_task: { id, text: 'x' } };
    for (const [name, input] of Object.entries({ ...writes, cancel_task: { id } })) {
      await expect(call(name, input)).rejects.toThrow('forbidden: this needs a token with the role "submit"');
    }
  }
  expect(await mcp.call('cancel_task', { id })).toMatchObject({ status: 'cancelled' });
});

it('gives a maintainer no way to land or to give a verdict', async () => {
  const { tools } = await mcp.client.listTools();
  expect(tools.map(({ name }) => name).join(' ')).toBe(
    'submit_task follow_up tell_task cancel_task list_tasks search_tasks wait_for_task get_result get_log get_diff',
  );
  const peer = await startPeer(hub, { runners: [{ name: 'patching' }] });
  const { id } = await mcp.call('submit_task', { runner: 'patching', prompt: 'Go.', repo: 'https://example.com/app' });
  const attempt = await peer.accept();
  await hub.fetch(`/api/attempts/${id}/1/artifacts/changes.patch`, { method: 'PUT', body: 'a patch' });
  await peer.finish(attempt);
  const landing = await hub.client.land(id);

  await expect(mcp.call('submit_task', { prompt: 'x', land: { task_id: id } })).rejects.toThrow('unknown field "land"');
  await expect(mcp.call('submit_task', { prompt: 'x', runner: 'muster.land' })).rejects.toThrow('for landings alone');
  await expect(mcp.call('follow_up', { id: landing.id, prompt: 'x' })).rejects.toThrow('is a landing');
  expect(await mcp.call('follow_up', { id, prompt: 'More.' })).toMatchObject({ follow_up_of: id });
});

it.each([
  ['no token', 401, { headers: { authorization: '' } }],
  ['a web page', 403, { headers: { origin: 'http://example.com' } }],
  ['a batch', 400, { body: `[${toolCall('list_tasks', {})}]` }],
  ['too large a body', 413, { body: toolCall('submit_task', { prompt: 'x'.repeat(5_000_000) }) }],
  ['a stream', 405, { method: 'GET', body: undefined }],
])('refuses %s', async (_what, status, init) => {
  const usual = { method: 'POST', body: toolCall('list_tasks', {}) };
  expect((await hub.fetch('/mcp', { ...usual, ...init, headers: { ...ACCEPT, ...init.headers } })).status).toBe(status);
});
