import { expect, it } from 'vitest';
import type { AttemptRef } from '../../shared/src/messages.js';
import { describeStores, startHub, startPeer } from '../support/index.js';
import { manifestOf } from './manifest.js';
import { failed, NEW, TASK } from './work-rig.js';

const PARTS = { patch: 'the patch', bundle: 'the bundle', session: 'the session' };
const under = ({ task_id, generation }: AttemptRef): string => `/api/attempts/${task_id}/${generation}`;

describeStores("a checkpoint's routes", (store) => {
  it('give the session only to the sidecar that continues it, and the rest to readers too', async () => {
    const hub = await startHub(await store.settings());
    async function callerWith(role: 'agent' | 'read', name: string) {
      const { token } = await hub.client.createToken({ name, role, ...(role === 'agent' && { agent: name }) });
      return async (path: string, init: RequestInit = {}, headers: Record<string, string> = {}) => {
        const response = await hub.fetch(path, { ...init, headers: { authorization: `Bearer ${token}`, ...headers } });
        const body = await response.text();
        return response.ok ? body : response.status;
      };
    }
    const [a, b, reader] = [
      await callerWith('agent', 'a'),
      await callerWith('agent', 'b'),
      await callerWith('read', 'r'),
    ];
    const peer = await startPeer(hub, { ...NEW, name: 'a' });
    const { id } = await hub.client.submit(TASK);
    const first = await peer.accept();
    const manifest = { method: 'PUT', body: JSON.stringify(manifestOf(1, PARTS)) };
    expect(await reader(`/api/tasks/${id}/checkpoint`)).toBe(404);
    expect(await a(`${under(first)}/checkpoint`, manifest)).toBe(409);
    for (const [part, body] of Object.entries(PARTS)) {
      expect(await b(`${under(first)}/checkpoint/${part}`, { method: 'PUT', body })).toBe(403);
      expect(await a(`${under(first)}/checkpoint/${part}`, { method: 'PUT', body })).toContain('"sha256"');
    }
    expect(await b(`${under(first)}/checkpoint`, manifest)).toBe(403);
    expect(await a(`${under(first)}/checkpoint`, { method: 'PUT', body: '{"sequence":0}' })).toBe(400);
    expect(await a(`${under(first)}/checkpoint`, manifest)).toContain('"late":false');

    const shown = JSON.parse((await reader(`/api/tasks/${id}/checkpoint`)) as string);
    expect([shown.has_session, shown.session]).toEqual([true, undefined]);
    expect(await reader(`/api/tasks/${id}/checkpoint/bundle`)).toBe(PARTS.bundle);
    expect(await reader(`/api/tasks/${id}/artifacts/changes.patch`)).toBe(PARTS.patch);
    const storedName = encodeURIComponent(`/kept/${manifestOf(1, PARTS).session.sha256}`);
    expect(await reader(`/api/tasks/${id}/artifacts/${storedName}`)).toBe(404);

    await peer.finish(first, failed('stalled'));
    const second = await peer.accept();
    const session = `${under(second)}/context/sources/0/session`;
    const strangers = [await reader(session), await b(session), await b(session, {}, { 'muster-agent': 'a' })];
    expect([await a(session), ...strangers]).toEqual([PARTS.session, 403, 403, 403]);
    expect(await a(`${under(second)}/context/sources/1/patch`)).toBe(404);
    await peer.finish(second);
    expect(await a(session)).toBe(404);
  });
});
