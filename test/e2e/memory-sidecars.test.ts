/** @module-tag slow */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, it, vi } from 'vitest';
import {
  describeRelease,
  describeStores,
  openPeer,
  startPeer,
  startReleasedSidecar,
  startSidecar,
  type TestHub,
  tempDir,
  tempFile,
  until,
} from '../support/index.js';
import { MIB, post } from './api-requests.js';
import { listOf, mapOf, startCappedHub, survives } from './memory-rig.js';

vi.setConfig({ testTimeout: 240_000 });
const LONG_MS = 120_000;

describeStores('sidecars under a heap of 512 MB', (store) => {
  let hub: TestHub;
  beforeEach(async () => {
    hub = await startCappedHub({ ...(await store.settings()), wake_timeout: '10m', heartbeat_interval: '1m' });
  });

  it('results that are all brackets are stored, and read back by many at once', async () => {
    const data = listOf('{}', 4 * MIB);
    const peers = await Promise.all(Array.from({ length: 3 }, () => startPeer(hub)));
    const task = { command: 'true', idempotency_key: 'first' };
    const [{ id }] = await Promise.all(
      [task, ...Array(2).fill({ command: 'true' })].map((each) => hub.client.submit(each)),
    );
    await survives(hub, async () => {
      for (const peer of peers) {
        const { task_id } = await peer.accept();
        peer.send(
          `{"type":"task_result","task_id":"${task_id}","generation":1,"outcome":"completed","result":{"data":${data}}}`,
        );
      }
      for (const peer of peers) await peer.next('result_ack', ({ accepted }) => accepted, LONG_MS);
      const paths = [...Array(8).fill(''), '/attempts', '/report'];
      const reads = paths.map((path) => hub.fetch(`/api/tasks/${id}${path}`));
      const repeats = [post(hub, '/api/tasks', task), post(hub, '/api/tasks/bulk', { tasks: [task, task] })];
      const check = async (answer: Promise<Response>) =>
        (await (await answer).text()).includes(data) || (await answer).status === 503;
      expect(await Promise.all([...reads, ...repeats].map(check))).not.toContain(false);
    });
  });

  it('a frame with too many values, or with a fault in each, closes only its own socket', async () => {
    const entries = listOf('{"task_id":"?","generation":0,"state":"lost"}', 8 * MIB - 100);
    await survives(hub, async () => {
      for (const frame of [listOf('{"34":0}', 8 * MIB), `{"type":"state_report","attempts":${entries}}`]) {
        const peer = await startPeer(hub);
        peer.send(frame);
        expect(await peer.next('error', undefined, LONG_MS)).toMatchObject({ code: 'invalid_message' });
      }
    });
  });

  it('a report with more results than the hub can hold loses none', async () => {
    const first = await startPeer(hub, { slots: 40 });
    const { id } = await hub.client.submitBatch({ tasks: Array(40).fill({ command: 'true' }) });
    await until(() => first.all('task_assign').length === 40);
    const refs = first.all('task_assign').map(({ task_id, generation }) => ({ task_id, generation }));
    await first.close();
    const report = { outcome: 'completed', result: { output: 'x'.repeat(MIB) } };
    const peer = await openPeer(hub);
    await survives(hub, async () => {
      peer.send(first.hello);
      for (const ref of refs)
        peer.send({ type: 'state_report', attempts: [{ ...ref, state: 'finished', result: report }], more: true });
      peer.send({ type: 'state_report', attempts: [] });
      const { decisions } = await peer.next('state_report_ack', undefined, LONG_MS);
      expect(new Set(decisions.map(({ action }) => action))).toEqual(new Set(['accepted', 'continue']));
      for (const { action, ...ref } of decisions) if (action === 'continue') await peer.finish(ref, report);
    });
    expect(await hub.client.batch(id)).toMatchObject({ counts: { completed: 40 }, retries: 0 });
  });

  it("huge descriptions and failures are cut, and the fleet's size has a limit", async () => {
    const runners = Object.keys(mapOf(256, 0)).map((name) => ({ name, reason: 'x'.repeat(4_096) }));
    const peer = await startPeer(hub, { runners });
    expect(JSON.stringify(await hub.client.agent(peer.name)).length).toBeLessThan(MIB / 4);
    const { id } = await hub.client.submit({ command: 'true', max_retries: 0 });
    await peer.finish(await peer.accept(), {
      outcome: 'failed',
      failure: { code: 'exit_code', message: 'x'.repeat(7 * MIB) },
    });
    expect((await hub.client.task(id)).failure.message).toHaveLength(8_192);
    const tags = Object.keys(mapOf(256, 0, '\u0001'.repeat(190)));
    await survives(hub, async () => {
      for (let count = 0; count < 100; count++) {
        const other = await openPeer(hub);
        other.send({ ...peer.hello, name: `large-${count}`, runners: [], tags });
        const answer = await until(() => other.received[0]);
        if (answer.type === 'error') return expect(answer.code).toBe('fleet_too_large');
      }
      expect.unreachable('every one was let in');
    });
    await startPeer(hub);
  });

  it('a fleet with more runners than the hub can list stops growing, and keeps those that it has', async () => {
    const runners = Object.keys(mapOf(230, 0, '')).map((name) => ({ name }));
    const first = await startPeer(hub);
    const greet = async (name: string) => {
      const peer = await openPeer(hub);
      peer.send({ ...first.hello, name: name.padEnd(128, 'x'), runners });
      return until(() => peer.received[0], LONG_MS);
    };
    await survives(hub, async () => {
      const answers = await Promise.all(Object.keys(mapOf(200, 0)).map(greet));
      expect(new Set(answers.map(({ type, code }) => code ?? type))).toEqual(new Set(['welcome', 'fleet_too_large']));
      for (const path of ['/metrics', '/api/dashboard']) {
        const reads = Array.from({ length: 8 }, async () => {
          const answer = await hub.fetch(path);
          await answer.arrayBuffer();
          return answer.status;
        });
        expect(await Promise.all(reads)).toContain(200);
      }
    });
    first.send({ type: 'agent_update', runners, slots: 7 });
    await until(async () => (await hub.client.agent(first.name)).slots === 7);
    expect((await hub.client.agent(first.name)).runners).toHaveLength(1);
    await first.close();
    await startPeer(hub, first.hello);
  });

  it('a result file with too much data loses only its data', async () => {
    await startSidecar(hub, {}, { env: { NODE_OPTIONS: '--max-old-space-size=512' } });
    await survives(hub, async () => {
      for (const bytes of [27 * MIB, 9e6]) {
        const file = tempFile('result.json', `{"data":${listOf('{}', bytes)},"output":"paid"}`);
        const { result } = await hub.run({ command: `cp ${file} "$MUSTER_RESULT_FILE"` });
        expect(result).toMatchObject({ output: 'paid', data: null, warnings: [{ code: 'data_too_large' }] });
      }
    });
  });

  it('5,000 sidecars that came and went leave the dashboard', async () => {
    const stays = await startPeer(hub);
    const comeAndGo = async () => (await startPeer(hub)).close();
    await survives(hub, async () => {
      for (let group = 0; group < 50; group++) await Promise.all(Array.from({ length: 100 }, comeAndGo));
    });
    expect((await hub.client.dashboard()).agents).toHaveLength(5_001);
    await hub.restart({ retention: '5s' });
    await startPeer(hub, stays.hello);
    await survives(hub, () => until(async () => (await hub.client.dashboard()).agents.length === 1, LONG_MS));
  });

  it('a report shows only so much of a huge result', async () => {
    const peer = await startPeer(hub);
    const { id } = await hub.client.submit({ command: 'true' });
    const rounds = Array(100_000).fill({ iteration: 1, checks: [] });
    const warnings = Array(50_000).fill({ code: 'a', message: '' });
    const result = { branch: '*'.repeat(3 * MIB), warnings, verification: { passed: true, checks: [], rounds } };
    await peer.finish(await peer.accept(), { outcome: 'completed', result });
    const report = await (await hub.fetch(`/api/tasks/${id}/report`)).text();
    expect(report).toMatch(/and 49900 more.*the last 50 of 100000 rounds/s);
    expect(report.length).toBeLessThan(20_000);
  });
});

describeRelease('a released sidecar', () => {
  it('delivers more results after an outage than one report can carry', async () => {
    const hub = await startCappedHub({});
    const sidecar = await startReleasedSidecar(hub, { slots: 24 });
    const go = join(tempDir(), 'go');
    const command = `until [ -e ${go} ]; do sleep 0.2; done; yes | head -c 700000`;
    const { id } = await hub.client.submitBatch({ tasks: Array(24).fill({ command }) });
    await until(async () => (await hub.client.batch(id)).counts.running === 24, LONG_MS);
    await hub.kill();
    writeFileSync(go, '');
    await sidecar.untilLog('attempt ended', 24, LONG_MS);
    await hub.start();
    expect(await hub.client.waitBatch(id)).toMatchObject({ counts: { completed: 24 }, retries: 0 });
    await sidecar.untilLog(({ state, action }) => state === 'finished' && action === 'continue');
  });
});
