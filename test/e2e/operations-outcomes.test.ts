/** @module-tag slow */
import { expect, it, vi } from 'vitest';
import type { LandInput, TaskInput } from '../../shared/client/index.js';
import { describeRelease, describeStores, startHub, startReleasedHub, startSidecar } from '../support/index.js';
import { createRepository } from './fixtures/repository.js';

vi.setConfig({ testTimeout: 120_000 });

/** Its prompt is a file to write, and what that costs. A follow-up's comes after the earlier one. */
const AGENT = `set -- $(sed 's/.*could not land.*/mended 0.25/' | grep -E '^[a-z]+ ([0-9.]+|null)$' | tail -n 1)
echo work >> "$1"; echo done
echo "{\\"usage\\":{\\"output_tokens\\":1,\\"cost_usd\\":$2}}" > "$MUSTER_RESULT_FILE"`;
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

  async function openShop() {
    const hub = await startHub(await store.settings());
    const repo = createRepository({ 'muster.yaml': 'verify: ["test ! -e broken || test -e mended"]\n' });
    // Git refuses a push to the branch that is checked out.
    repo.git('checkout', '--detach');
    await startSidecar(hub, { runners: RUNNERS, repositories: [{ match: repo.path, land: ['trunk'] }] });
    const { client } = hub;
    const defaults = { runner: 'writer', workspace: { repo: repo.path, ref: 'trunk' } };
    return {
      client,
      defaults,
      write: async (task: TaskInput) => (await hub.run(task.follow_up_of ? task : { ...defaults, ...task })).id,
      land: async (id: string, input?: LandInput) => client.wait((await client.land(id, input)).id),
      /** Runner, accepted, landed, rejected and cost. */
      async figures(batchId?: string) {
        const { outcomes } = await (batchId ? client.batch(batchId) : client.dashboard());
        return outcomes?.by_model.map((row) => [row.runner, row.accepted, row.landed, row.rejected, row.cost_usd]);
      },
    };
  }

  it('counts a thread or a chain that lands as one change, and what follows it as another', async () => {
    const { client, defaults, write, land, figures } = await openShop();
    const tasks = [{ prompt: 'a 1' }, { prompt: 'b 2' }];
    const { id: batchId, task_ids } = await client.submitBatch({ defaults, tasks });
    await client.waitBatch(batchId);
    const [a, b] = task_ids;
    const thread = await write({ follow_up_of: a, prompt: 'a 4' });
    expect(await land(thread)).toMatchObject({ status: 'completed' });
    expect(await figures()).toEqual([['writer', 1, 1, 0, 5]]);

    await client.review(b, { verdict: 'accepted' });
    const middle = await write({ starts_from: [b], prompt: 'c 8' });
    const chain = await write({ starts_from: [middle], runner: 'mender', prompt: 'd 16' });
    expect(await figures()).toEqual([['writer', 2, 1, 0, 7]]);
    expect(await land(chain)).toMatchObject({ status: 'completed' });
    expect(await figures()).toEqual([
      ['mender', 1, 1, 0, 26],
      ['writer', 1, 1, 0, 5],
    ]);
    expect(await figures(batchId)).toEqual([['writer', 2, 2, 0, 7]]);

    const further = await write({ follow_up_of: thread, prompt: 'e 32' });
    await client.review(further, { verdict: 'accepted' });
    expect((await figures())?.[0]).toEqual(['writer', 2, 1, 0, 37]);
    expect(await land(further)).toMatchObject({ status: 'completed' });
    expect((await figures())?.[0]).toEqual(['writer', 2, 2, 0, 37]);
  });

  it('never counts a landing, and counts work that was sent back once its fix has landed', async () => {
    const { client, write, land, figures } = await openShop();
    const work = await write({ prompt: 'broken 3' });
    const red = await land(work);
    expect(red.failure?.code).toBe('checks_failed');
    await client.review(red.id, { verdict: 'rejected' });
    expect(await figures()).toEqual([['writer', 1, 0, 0, 3]]);

    const { fix_id } = await land(work, { fix: true });
    const fix = await client.wait(fix_id as string);
    expect(await figures()).toEqual([]);
    expect(await land(fix.id)).toMatchObject({ status: 'completed' });
    expect(await figures()).toEqual([['writer', 1, 1, 0, 3.25]]);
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
