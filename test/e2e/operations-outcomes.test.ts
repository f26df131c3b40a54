/** @module-tag slow */
import { expect, it } from 'vitest';
import { describeRelease, describeStores, startHub, startReleasedHub, startSidecar } from '../support/index.js';

/** Its prompt is a file to write, and what that costs. */
const AGENT = `read file usd; echo work >> "$file"; echo done
echo "{\\"usage\\":{\\"output_tokens\\":1,\\"cost_usd\\":$usd}}" > "$MUSTER_RESULT_FILE"`;
const RUNNERS = { writer: { command: AGENT, model: 'usual' }, mender: { command: AGENT } };

/** The lines of the table, with one space between their cells. */
function tableIn(page: string) {
  const [, table = ''] = page.split(/^(?=What the money bought)/m);
  return table.split('\n\n')[0].trim().replace(/ +/g, ' ').split('\n ');
}

describeStores('what the money bought', (store) => {
  it("is in the API, the status and a batch's summary, by the model that ran", async () => {
    const hub = await startHub(await store.settings());
    await startSidecar(hub, { runners: RUNNERS });
    const { client } = hub;
    const tasks = [
      { prompt: 'a 1' },
      { prompt: 'b 2' },
      { prompt: 'c 6' },
      { prompt: 'd null', model: 'odd\u001b[31m\nname' },
      { prompt: 'e 100' },
    ];
    const { id, task_ids } = await client.submitBatch({ name: 'friday', defaults: { runner: 'writer' }, tasks });
    expect((await client.waitBatch(id)).outcomes).toMatchObject({ by_model: [], total: { cost_usd: null } });
    expect((await hub.cli(['status'])).stdout).not.toContain('money');

    const outside = await hub.run({ runner: 'mender', prompt: 'f 0.5' });
    const [a, b, c, d] = task_ids;
    for (const each of [a, b, d, outside.id]) await client.review(each, { verdict: 'accepted' });
    await client.review(c, { verdict: 'rejected' });

    const usual = { runner: 'writer', model: 'usual', accepted: 2, landed: 0, rejected: 1 };
    expect((await client.batch(id)).outcomes).toEqual({
      by_model: [
        { ...usual, cost_usd: 9, cost_per_accepted_usd: 4.5 },
        { ...usual, model: tasks[3].model, accepted: 1, rejected: 0, cost_usd: null, cost_per_accepted_usd: null },
      ],
      omitted: 0,
      total: { accepted: 3, landed: 0, rejected: 1, cost_usd: 9, cost_per_accepted_usd: 3, cost_complete: false },
    });
    const head = 'RUNNER MODEL ACCEPTED LANDED REJECTED COST PER ACCEPTED';
    const odd = expect.stringMatching(/^writer odd[ -~]*name 1 0 0 unknown unknown$/);
    expect(tableIn((await hub.cli(['show', '--batch', 'friday'])).stdout)).toEqual([
      'What the money bought',
      head,
      'writer usual 2 0 1 $9.00 $4.50',
      odd,
      'All - 3 0 1 $9.00+ $3.00+',
    ]);
    expect(tableIn((await hub.cli(['status'])).stdout)).toEqual([
      'What the money bought (last 30 days)',
      head,
      'writer usual 2 0 1 $9.00 $4.50',
      'mender - 1 0 0 $0.50 $0.50',
      odd,
      'All - 4 0 1 $9.50+ $2.38+',
    ]);
  });
});

describeRelease('a hub of the first release', () => {
  it('has a status and a summary with no outcomes', async () => {
    const hub = await startReleasedHub();
    const { id } = await hub.client.submitBatch({ tasks: [{ command: 'true' }] });
    for (const args of [['status'], ['show', '--batch', id]]) {
      const { code, stdout } = await hub.cli(args);
      expect([code, stdout]).toEqual([0, expect.stringMatching(/Tasks +1 queued/)]);
      expect(stdout).not.toContain('money');
    }
  });
});
