import { beforeAll, expect, it } from 'vitest';
import { describeStores, startHub, startPeer, type TestHub } from '../support/index.js';
import { MIB, post } from './api-requests.js';

describeStores('lists', (store) => {
  let hub: TestHub;
  beforeAll(async () => {
    hub = await startHub(await store.settings());
  });

  /** Follows the cursors to the end. */
  async function listed(path: string) {
    const items = [];
    for (let cursor = ''; ; ) {
      const page = await (await hub.fetch(path + cursor)).json();
      items.push(...page.items);
      if (page.next_cursor === null) return items;
      cursor = `&cursor=${page.next_cursor}`;
    }
  }
  const namesOf = async (query: string) => (await listed(`/api/tasks?${query}`)).map(({ spec }) => spec.name);

  it('find the same tasks as a plain filter would, whatever the page size', async () => {
    const inputs = Array.from({ length: 300 }, (_, n) => ({
      name: `job-${n}`,
      runner: n % 25 === 0 ? 'worker' : 'absent',
      prompt: n % 60 === 1 ? 'Mend the ÉCLAIR parser' : 'other',
      labels: { third: String(n % 3), url: `http://host/${n % 7}` },
    }));
    const { id, task_ids } = await hub.client.submitBatch({ tasks: inputs.slice(0, 100) });
    await hub.client.submitBatch({ tasks: inputs.slice(100) });
    const peer = await startPeer(hub, { name: 'lister', runners: [{ name: 'worker' }] });
    for (let count = 0; count < 12; count++) await peer.finish(await peer.accept());
    for (const n of [3, 6, 7]) await hub.client.cancel(task_ids[n]);

    const cancelled = (n) => [3, 6, 7].includes(n);
    const cases: [string, (n: number) => boolean][] = [
      ['status=completed', (n) => n % 25 === 0],
      ['status=cancelled,completed', (n) => n % 25 === 0 || cancelled(n)],
      ['status=queued,cancelled&label=url:http://host/0', (n) => n % 25 !== 0 && n % 7 === 0],
      ['status=cancelled&label=third:0', (n) => n === 3 || n === 6],
      ['label=third:1&label=url:http://host/2', (n) => n % 3 === 1 && n % 7 === 2],
      [`batch_id=${id}&agent=lister`, (n) => n < 100 && n % 25 === 0],
      ['runner=worker&q=job-1', (n) => n >= 100 && n < 200 && n % 25 === 0],
      ['runner=absent&label=third:0', (n) => n % 25 !== 0 && n % 3 === 0],
      ['q=éclair', (n) => n % 60 === 1],
      [`id=${task_ids[9]}`, (n) => n === 9],
      [`id=${task_ids[9].slice(4).toUpperCase()}`, (n) => n === 9],
      ['batch_id=unknown', () => false],
      ['agent=%00', () => false],
    ];
    for (const [query, matches] of cases) {
      const names = inputs.filter((_, n) => matches(n)).map(({ name }) => name);
      for (const limit of [3, 1000])
        expect(await namesOf(`${query}&limit=${limit}`), query).toEqual(names.toReversed());
    }
  });

  it('treat wildcards and odd characters as text', async () => {
    await hub.client.submit({ name: 'odd', runner: 'absent', prompt: '100%_done! a\0b', labels: { key: 'x\0y' } });
    for (const query of ['q=%25', 'q=_', 'q=done!', 'q=a%00b', 'label=key:x%00y']) {
      expect(await namesOf(query), query).toEqual(['odd']);
    }
    expect(await namesOf(`q=${encodeURIComponent("' OR ''='")}`)).toEqual([]);
  });

  // It moves many megabytes, and does not depend on the store.
  if (store.name === 'sqlite') {
    it('keep a page of large tasks short, and lose none', async () => {
      const defaults = { runner: 'absent', prompt: 'x'.repeat(MIB), labels: { size: 'large' } };
      await hub.client.submitBatch({ defaults, tasks: Array(20).fill({}) });
      const first = await hub.client.tasks({ label: ['size:large'] }).page();
      expect(first.items.length).toBeLessThan(20);
      expect(new Set((await listed('/api/tasks?label=size:large')).map(({ id }) => id)).size).toBe(20);
      const brief = await hub.client.tasks({ label: ['size:large'], brief: true }).page({ limit: 1 });
      expect(brief.items[0].spec.prompt.length).toBeLessThan(1_000);
    });
  }

  it('group dead letters by cause, and retry those that match', async () => {
    const peer = await startPeer(hub, { runners: [{ name: 'doomed', circuit: false }] });
    for (const [team, code] of [
      ['a', 'timeout'],
      ['b', 'exit_code'],
      ['a', 'exit_code'],
    ]) {
      await hub.client.submit({ name: `${team} ${code}`, runner: 'doomed', max_retries: 0, labels: { team } });
      await peer.finish(await peer.accept(), { outcome: 'failed', failure: { code, message: `from ${team}` } });
    }
    await peer.close();
    expect(await listed('/api/dead-letters?limit=1')).toEqual([
      { failure_code: 'exit_code', count: 2, message: 'from a' },
      { failure_code: 'timeout', count: 1, message: 'from a' },
    ]);
    expect(await namesOf('failure_code=timeout')).toEqual(['a timeout']);
    expect((await post(hub, '/api/dead-letters/retry', { lable: 'team:a' })).status).toBe(400);
    expect((await post(hub, '/api/dead-letters/retry?label=team:a', { label: 'team:b' })).status).toBe(400);
    expect((await post(hub, '/api/dead-letters/retry?q=', {})).status).toBe(400);
    const retried = await post(hub, '/api/dead-letters/retry?failure_code=exit_code', { label: 'team:a' });
    expect(await retried.json()).toEqual({ retried: 1 });
    expect(await namesOf('status=dead_letter')).toEqual(['b exit_code', 'a timeout']);
  });

  it("page a task's events, the agents and the tokens", async () => {
    const { id } = await hub.client.submit({ runner: 'absent' });
    await hub.client.cancel(id);
    await hub.client.retry(id);
    const events = await listed(`/api/tasks/${id}/events?limit=2`);
    expect(events.map(({ type }) => type)).toEqual(['submitted', 'cancelled', 'requeued']);

    for (const name of ['z-2', 'z-1', 'z-3']) {
      await startPeer(hub, { name, slots: 0 });
      await hub.client.createToken({ name, role: 'read' });
    }
    expect((await listed('/api/agents?limit=2')).map(({ name }) => name).slice(-3)).toEqual(['z-1', 'z-2', 'z-3']);
    expect((await listed('/api/tokens?limit=2')).map(({ name }) => name)).toEqual(['z-3', 'z-1', 'z-2']);
  });
});
