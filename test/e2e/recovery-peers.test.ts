import { randomUUID } from 'node:crypto';
import { afterEach, beforeAll, describe, expect, it } from 'vitest';
import { LIMITS } from '../../shared/src/limits.js';
import { openPeer, startHub, startPeer, startSidecar, type TestHub, type TestSidecar } from '../support/index.js';
import { on, startWork, untilAgent } from './recovery-rig.js';

const MESSAGE_TOO_BIG = 1009;
const hello = (fields: object) => {
  return { type: 'hello', protocol: 1, name: 'bad', instance_id: randomUUID(), slots: 1, runners: [], ...fields };
};

describe('a bad WebSocket peer', () => {
  let hub: TestHub;
  let healthy: TestSidecar;
  let work: Awaited<ReturnType<typeof startWork>>;
  beforeAll(async () => {
    hub = await startHub();
    healthy = await startSidecar(hub);
    work = await startWork(hub, on(healthy));
  });

  afterEach(async () => {
    expect(await hub.client.task(work.id)).toMatchObject({ status: 'running', assignment_generation: 1, result: null });
    expect(await hub.run({ command: 'true', ...on(healthy) })).toMatchObject({ status: 'completed' });
    expect(healthy.logs.filter((line) => line.msg === 'connected to the hub')).toHaveLength(1);
    expect((await hub.client.agents().all()).map((agent) => agent.name)).not.toContain('bad');
  });

  it('gets no socket without a token, or with the wrong role', async () => {
    const { token } = await hub.client.createToken({ name: 'ci', role: 'submit' });
    await expect(openPeer({ url: hub.url, token: '' })).rejects.toThrow('401');
    await expect(openPeer({ url: hub.url, token })).rejects.toThrow('403');
  });

  it.each([
    ['malformed JSON', '{"type":', 'invalid_message', /not JSON/],
    ['a binary frame', new Uint8Array([1, 2]), 'invalid_message', /text/],
    ['null', 'null', 'invalid_message', /object/],
    ['deep nesting', '['.repeat(100_000) + ']'.repeat(100_000), 'invalid_message', /nested/],
    ['a report before hello', { type: 'state_report', attempts: [] }, 'invalid_message', /hello/],
    ['a missing field', hello({ slots: undefined }), 'invalid_message', /slots/],
    ['a bad name', hello({ name: 'a\0b' }), 'invalid_message', /name/],
    ['another protocol', hello({ protocol: 2 }), 'unsupported_protocol', /protocol 1, not 2/],
  ])('that opens with %s is told why, and closed', async (_, frame, code, message) => {
    const peer = await openPeer(hub);
    peer.send(frame);
    await peer.closed;
    expect(peer.received).toEqual([{ type: 'error', code, message: expect.stringMatching(message) }]);
  });

  it('cannot take the name of a live sidecar', async () => {
    const peer = await openPeer(hub);
    peer.send(hello({ name: healthy.name }));
    expect(await peer.next('error')).toMatchObject({ code: 'name_in_use' });
  });

  it('loses only its own socket to an oversized frame', async () => {
    const peer = await startPeer(hub);
    peer.send(' '.repeat(LIMITS.frameBytes + 1));
    expect((await peer.closed).code).toBe(MESSAGE_TOO_BIG);
    await untilAgent(hub, peer, 'offline');
  });

  it('stores nothing with a malformed result, and can deliver a good one later', async () => {
    const peer = await startPeer(hub);
    const { id } = await hub.client.submit({ command: 'true', ...on(peer) });
    const attempt = await peer.accept();
    peer.send({ type: 'task_result', task_id: id, generation: 1, outcome: 'triumphant' });
    expect((await peer.next('error')).message).toContain('outcome');
    await untilAgent(hub, peer, 'offline');
    expect(await hub.client.task(id)).toMatchObject({ status: 'running', result: null });

    const again = await openPeer(hub);
    await again.join(peer.hello, [{ task_id: id, generation: 1, state: 'running' }]);
    expect(await again.finish(attempt)).toMatchObject({ accepted: true });
  });

  it("cannot end, lose or write the log of another agent's attempt", async () => {
    const ref = { task_id: work.id, generation: 1 };
    const peer = await openPeer(hub);
    expect(await peer.join({}, [{ ...ref, state: 'lost' }])).toEqual([{ ...ref, action: 'abort' }]);
    peer.send({ type: 'task_log', ...ref, seq: 99, stream: 'stdout', text: 'not mine' });
    expect(await peer.finish(ref)).toMatchObject({ accepted: false });
    expect(await hub.client.logText(work.id)).not.toContain('not mine');
  });

  it('is not one for sending unknown types and fields, or everything twice', async () => {
    const peer = await startPeer(hub, { from_the_future: true });
    const { id } = await hub.client.submit({ command: 'true', ...on(peer) });
    await peer.next('task_assign');
    const said = [
      { type: 'telepathy' },
      { type: 'wake_result', status: 'success', mood: 'eager' },
      { type: 'task_log', seq: 1, stream: 'stdout', text: 'once' },
      { type: 'task_result', outcome: 'completed', usage: { output_tokens: 7 } },
    ].map((message) => ({ task_id: id, generation: 1, ...message }));
    peer.send([...said, ...said]);
    expect([await peer.next('result_ack'), await peer.next('result_ack')]).toMatchObject([
      { accepted: true },
      { accepted: true },
    ]);
    expect(await hub.client.task(id)).toMatchObject({ status: 'completed', usage: { output_tokens: 7 } });
    expect(await hub.client.logText(id)).toBe('once');
  });
});
