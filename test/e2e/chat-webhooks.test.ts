/** @module-tag slow */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, it } from 'vitest';
import { onCleanup, startHub, startPeer, until } from '../support/index.js';

const HOSTILE = '<!channel> @here <@U1> <https://a.example|b> [c](https://d.example) & \u001b[31m\u202e\0\nCritical: x';
const INERT = '＜!channel> ＠here <＠U1> ＜https://a.example|b> [c]（https://d.example) & Critical: x';

async function scene() {
  const calls: Record<string, { type?: string; signature?: unknown; body: string }[]> = {};
  const server = createServer(async (request, response) => {
    const { 'content-type': type, 'webhook-signature': signature } = request.headers;
    const body = await text(request);
    calls[request.url] = [...(calls[request.url] ?? []), { type, signature, body }];
    response.end();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onCleanup(() => server.close().closeAllConnections());
  const url = (path: string) => `http://127.0.0.1:${server.address().port}/${path}`;
  const secret = 'a-secret-of-enough-length';
  const webhooks = [
    { url: url('slack'), format: 'slack', events: ['batch.ended', 'issue.opened'] },
    { url: url('text'), format: 'text', events: ['task.attention'] },
    { url: url('named'), secret, events: ['task.attention'] },
    { url: url('default'), secret },
  ];
  const hub = await startHub({ webhooks, public_url: 'https://muster.example/dashboard/', sweep_interval: '200ms' });
  const peer = await startPeer(hub, { slots: 1, runners: [{ name: 'claude' }], capabilities: ['messages'] });
  const received = (path: string, count = 1) => until(() => calls[`/${path}`]?.length >= count && calls[`/${path}`]);
  return { hub, peer, received };
}

it('tells a chat of a cap, and then of the batch with its names, cost and what needs a person', async () => {
  const { hub, peer, received } = await scene();
  const tasks = [{ prompt: 'Mend the dates' }, { name: 'docs', prompt: 'Go' }];
  const { id, task_ids } = await hub.client.submitBatch({
    name: HOSTILE,
    max_cost_usd: 1,
    defaults: { runner: 'claude' },
    tasks,
  });
  const warnings = [{ code: 'tests_weakened', message: 'It removed 2 tests, @everyone.' }];
  await peer.finish(await peer.accept(), { result: { warnings }, usage: { cost_usd: 1.5 } });
  await received('slack');
  await hub.client.updateBatch(id, { max_cost_usd: 9 });
  await peer.finish(await peer.accept(), { usage: { cost_usd: 1 } });

  const [cap, end] = (await received('slack', 2)).map(({ body }) => JSON.parse(body));
  const link = `https://muster.example/dashboard#/tasks?batch_id=${id}`;
  expect(cap.text.split('\n')).toEqual([
    expect.stringMatching(/^Critical: .* has cost \$1.50 of its \$1.00, so 1 task waits$/),
    expect.stringContaining('muster budget --batch'),
    link,
  ]);
  expect(end).toMatchObject({ mrkdwn: false, unfurl_links: false });
  expect(end.text + cap.text).not.toMatch(/[<>@]/);
  expect(end.text.split('\n')).toEqual([
    expect.stringMatching(/^Batch "＜!channel&gt; .* &amp; Critical: x" ended after .*, for \$2.50: 2 completed\.$/),
    '1 task needs attention.',
    '- "Mend the dates": tests_weakened: It removed 2 tests, ＠everyone.',
    link,
  ]);
  expect((await received('named')).map(({ body }) => JSON.parse(body))).toMatchObject([
    { type: 'task.attention', data: { id: task_ids[0], attention: ['tests_weakened'], question: null } },
  ]);
  const types = async () => (await received('default')).map(({ body }) => JSON.parse(body).type);
  await until(async () => (await types()).includes('batch.ended'));
  expect(await types()).not.toContain('task.attention');
});

it('sends a question as plain text that mentions nobody', async () => {
  const { hub, peer, received } = await scene();
  const { id } = await hub.client.submit({ runner: 'claude', prompt: 'Pick a port', wait_for_answer: '1h' });
  await peer.finish(await peer.accept(), { outcome: 'released', question: HOSTILE });
  expect(await received('text')).toEqual([
    {
      type: 'text/plain; charset=utf-8',
      signature: undefined,
      body: `Task ${id.slice(-8)} "Pick a port" has a question:\n${INERT}\nhttps://muster.example/dashboard#/tasks/${id}`,
    },
  ]);
});
