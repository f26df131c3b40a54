import { createHash } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { press, sees } from './browser.js';
import { describePage, MARKUP } from './scenes.js';

const entry = (kind, text, fields = {}) => ({ at: '2030-01-01T10:00:00Z', iteration: 1, kind, text, ...fields });
const call = (call_id, command, output, fields = {}) => [
  entry('tool_call', JSON.stringify({ command }), { tool: 'Bash', call_id }),
  entry('tool_result', output, { call_id, ...fields }),
];

/** As a sidecar does with each checkpoint. */
async function save(hub, { task_id, generation }, sequence, entries) {
  const part = gzipSync(entries.map((each) => `${JSON.stringify(each)}\n`).join(''));
  const transcript = createHash('sha256').update(part).digest('hex');
  const put = async (path, body) => {
    const answer = await hub.fetch(`/api/attempts/${task_id}/${generation}/${path}`, { method: 'PUT', body });
    expect(answer.ok).toBe(true);
  };
  await put('checkpoint/transcript', part);
  await put('checkpoint', JSON.stringify({ sequence, work: null, session: null, transcript }));
}

describePage('the Transcript tab', (scene) => {
  test('is a conversation that folds, grows with each checkpoint, and shows text as text', async () => {
    const { hub, peer, open, submit, start } = await scene();
    const id = await submit('talkative');
    const attempt = await start(id);
    const page = await open(`/tasks/${id}?tab=transcript`, { expected: /404/ });
    await sees(page, 'No transcript yet');

    const entries = [
      entry('prompt', 'Mend the test'),
      entry('thinking', `${'Let me see. '.repeat(30)}The end of a thought`),
      ...call('a', 'npm test', `1 failing ${MARKUP}`, { failed: true, omitted_bytes: 2_048 }),
    ];
    await save(hub, attempt, 1, entries);
    await sees(page, 'This is as of the last checkpoint');
    const transcript = page.getByRole('region', { name: 'Transcript' });
    await sees(transcript, 'Mend the test');
    expect(await transcript.textContent()).not.toMatch(/The end of a thought|1 failing/);
    await transcript.getByText('Thinking').click();
    await sees(transcript, 'The end of a thought');
    await transcript.locator('summary', { hasText: /Bash.*npm test.*failed/ }).click();
    await sees(transcript, '2 KiB from the middle');

    await save(hub, attempt, 2, [...entries, entry('message', `Done ${MARKUP}`, { iteration: 2 })]);
    await peer.finish(attempt);
    await sees(transcript, `Done ${MARKUP}`);
    await sees(transcript, 'Iteration 2');
    await sees(transcript, `1 failing ${MARKUP}`);
    expect(await page.locator('main :is(script, img)').count()).toBe(0);
    expect(await page.getByText('as of the last checkpoint').count()).toBe(0);
  });

  test('says that an attempt has none, though an earlier one has', async () => {
    const { hub, client, peer, open, submit, start, finish } = await scene();
    const id = await submit('twice');
    const first = await start(id);
    await save(hub, first, 1, [entry('message', 'From the first attempt')]);
    await peer.finish(first, { outcome: 'partial_pass' });
    await client.retry(id);
    await finish(id);
    const page = await open(`/tasks/${id}?tab=transcript`, { expected: /404/ });
    await sees(page, 'This attempt has no transcript');
    await page.locator('.attempt').first().click();
    await sees(page, 'From the first attempt');
  });

  test('reaches every part of 30 MiB in 10,000 entries, with few of them in the page', async () => {
    const { hub, open, submit, start } = await scene();
    const id = await submit('endless');
    const calls = Array.from({ length: 5_000 }, (_, n) =>
      call(`c${n}`, `step ${n}.`, `${'output '.repeat(870)}end ${n}.`),
    );
    await save(hub, await start(id), 1, calls.flat());
    const page = await open(`/tasks/${id}?tab=transcript`);
    await sees(page, '1–200 of 5,000');
    await press(page, 'Last');
    await sees(page, 'step 4999.');
    expect(await page.locator('main *').count()).toBeLessThan(2_000);
    await page.getByRole('searchbox').fill('END 2345.');
    await page.getByText('step 2345.').click();
    await sees(page, 'output end 2345.');
  });
});
