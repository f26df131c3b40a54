/** @module-tag slow */
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { createClient } from '../../shared/client/index.js';
import { describeStores, startHub, startSidecar, type TestHub, tempDir, tempFile, until } from '../support/index.js';
import { applyPatch, createRepository } from './fixtures/repository.js';

const command = [process.execPath, join(import.meta.dirname, 'fixtures/spender.js')];
const TASK = { runner: 'spender', prompt: 'Add a line.', max_retries: 0 };
const hasLines = (count: number) => `test $(wc -l < notes.txt) -ge ${count}`;

async function fleet(settings = {}, runner = {}) {
  const hub = await startHub({ sweep_interval: '200ms', ...settings });
  await startSidecar(hub, { slots: 4, runners: { spender: { command, cwd: tempDir(), ...runner } } });
  return hub;
}

const untilStill = (hub: TestHub, id: string) =>
  until(async () => {
    const batch = await hub.client.batch(id);
    return batch.at_cap && batch.counts.assigned + batch.counts.running === 0 && batch;
  });

describeStores("a batch's cap", (store) => {
  it('keeps forty tasks at $1 on four slots within $14 of a cap of $10, and lets the rest finish once raised', async () => {
    const hub = await fleet(await store.settings());
    const tasks = Array.from({ length: 40 }, (_, n) => ({
      name: `t${n}`,
      ...(n >= 30 && { depends_on: [`t${n - 10}`] }),
    }));
    const file = tempFile('friday.json', JSON.stringify({ name: 'friday', defaults: TASK, tasks }));
    const id = (await hub.cli(['submit', '-f', file, '--batch-max-cost-usd', '10'])).stdout.trim();
    expect((await untilStill(hub, id)).usage.cost_usd).toBeLessThanOrEqual(13);
    await until(async () => (await hub.cli(['status'])).stdout.includes('1 batch at its cap'));
    const shown = await hub.cli(['show', '--batch', 'friday']);
    expect(shown.stdout).toMatch(/of its cap of \$10.00/);
    expect(shown.stderr).toContain('muster budget --batch');
    expect((await hub.cli(['budget', '--batch', 'friday', '$45'])).stdout).toContain('of its cap of $45.00');
    expect(await hub.client.waitBatch(id)).toMatchObject({
      counts: { completed: 40 },
      usage: { cost_usd: 40 },
      retries: 0,
    });
  });
});

it('pauses running tasks after their present iteration, and carries their work on with the failing check', async () => {
  const hub = await fleet();
  const repo = createRepository({ 'notes.txt': '' });
  const defaults = { ...TASK, workspace: { repo: repo.path }, verify: [hasLines(5)], max_iterations: 9 };
  const { id, task_ids } = await hub.client.submitBatch({ defaults, max_cost_usd: 6, tasks: [{}, {}, {}, {}] });
  const still = await untilStill(hub, id);
  expect(still.usage.cost_usd).toBeLessThanOrEqual(9);
  expect(still.counts.queued).toBeGreaterThanOrEqual(3);
  await hub.client.updateBatch(id, { max_cost_usd: null });
  expect(await hub.client.waitBatch(id)).toMatchObject({
    counts: { completed: 4 },
    usage: { cost_usd: 20 },
    retries: 0,
  });
  for (const task of task_ids)
    expect((await applyPatch(hub, task, repo)).read('notes.txt')).toBe('agentic none\n'.repeat(5));
  const attempts = (await Promise.all(task_ids.map((task) => hub.client.attempts(task).all()))).find(
    ({ length }) => length > 1,
  );
  expect(attempts).toMatchObject([
    { paused: true },
    { result: { verification: { rounds: expect.arrayContaining([expect.objectContaining({ iteration: 0 })]) } } },
  ]);
});

it('tells a paused task that has no workspace which check fails', async () => {
  const hub = await fleet();
  const { id, task_ids } = await hub.client.submitBatch({
    max_cost_usd: 1,
    tasks: [{ ...TASK, verify: [hasLines(2)] }],
  });
  await untilStill(hub, id);
  await hub.client.updateBatch(id, { max_cost_usd: 5 });
  expect(await hub.client.wait(task_ids[0])).toMatchObject({
    status: 'completed',
    usage: { cost_usd: 2 },
    result: { output: expect.stringContaining('These checks failed on your work') },
  });
});

/** A task of two iterations, whose first round of checks waits for `open`. */
async function heldInItsChecks(hub: TestHub, batch: object) {
  const gate = join(tempDir(), 'open');
  const verify = [`touch ${gate}.reached; until test -e ${gate}; do sleep 0.05; done; ${hasLines(2)}`];
  const workspace = { repo: createRepository({ 'notes.txt': '' }).path };
  const receipt = await hub.client.submitBatch({ ...batch, tasks: [{ ...TASK, workspace, verify, timeout: '15s' }] });
  await until(() => existsSync(`${gate}.reached`));
  return { ...receipt, open: () => writeFileSync(gate, '') };
}

it('obeys a cap that is set while a task runs', async () => {
  const hub = await fleet();
  const { id, open } = await heldInItsChecks(hub, {});
  await hub.client.updateBatch(id, { max_cost_usd: 1 });
  open();
  expect((await untilStill(hub, id)).usage.cost_usd).toBe(1);
});

it('pauses for a message that would take another run past the cap, and delivers it later', async () => {
  const asker = [process.execPath, join(import.meta.dirname, 'fixtures/asker.js')];
  const hub = await fleet({}, { command: asker, steer_wait: '1m' });
  const gate = join(tempDir(), 'open');
  const input = [{ waitFor: gate, usage: { cost_usd: 1 } }];
  const { id, task_ids } = await hub.client.submitBatch({ max_cost_usd: 1, tasks: [{ ...TASK, input }] });
  const untilLogged = (text: string) => until(async () => (await hub.client.logText(task_ids[0])).includes(text));
  await untilLogged('run 0 has begun');
  await hub.client.tell(task_ids[0], { text: 'Use tabs' });
  await untilLogged('A message has come');
  writeFileSync(gate, '');
  expect((await untilStill(hub, id)).usage.cost_usd).toBe(1);
  await hub.client.updateBatch(id, { max_cost_usd: 5 });
  expect(await hub.client.wait(task_ids[0])).toMatchObject({ attention: [], result: { data: [{ text: 'Use tabs' }] } });
});

it('begins no iteration under a cap while the hub is away, and loses nothing by that', async () => {
  const hub = await startHub();
  const sidecar = await startSidecar(hub, { runners: { spender: { command } } });
  const { id, task_ids, open } = await heldInItsChecks(hub, { max_cost_usd: 50 });
  await hub.kill();
  open();
  await until(() => readFileSync(join(sidecar.dataDir, 'journal.jsonl'), 'utf8').includes('"paused":true'));
  await hub.start();
  expect(await hub.client.waitBatch(id)).toMatchObject({
    counts: { completed: 1 },
    usage: { cost_usd: 2 },
    retries: 0,
  });
  expect(await hub.client.attempts(task_ids[0]).all()).toMatchObject([{ paused: true }, { outcome: 'completed' }]);
});

it('changes the monthly limit and a cost from the CLI, for an admin alone', async () => {
  const hub = await fleet({ monthly_budget_usd: 1 });
  const first = await hub.run(TASK);
  const second = await hub.client.submit(TASK);
  expect(second.waiting?.reason).toBe('budget');
  const raised = await hub.cli(['budget', '--monthly', '20']);
  expect(raised.stdout).toContain('of $20.00');
  expect(raised.stderr).toContain("overrides the hub's monthly_budget_usd, which is 1");
  await hub.untilStatus(second.id, 'completed');
  expect((await hub.cli(['budget', '--task', first.id, '0.25'])).stdout).toContain('now counts as $0.25');
  expect((await hub.cli(['show', first.id])).stdout).toContain('$0.25, corrected from $1.00');
  expect((await hub.cli(['budget', '--monthly', 'default'])).stdout).toMatch(/^\$1.25 in .*, of \$1.00/);
  expect((await hub.cli(['budget', '--monthly', '1,50'])).stderr).toContain('is not an amount');
  expect((await hub.cli(['budget', '5'])).stderr).toContain('say what the amount is for');

  const { token } = await hub.client.createToken({ name: 'lead', role: 'maintain' });
  const other = createClient({ hub: hub.url, token });
  for (const call of [
    () => other.setBudget(9),
    () => other.resetBudget(),
    () => other.correctCost(first.id, { cost_usd: 0 }),
  ]) {
    await expect(call()).rejects.toMatchObject({ code: 'forbidden' });
  }
});

it('gives a small job the cheap model, and its work to the strong one when the iterations run out', async () => {
  const hub = await fleet({}, { model: { simple: 'small', agentic: 'large' } });
  const repo = createRepository({ 'notes.txt': '' });
  const fields = { workspace: { repo: repo.path, push: true }, verify: [hasLines(3)], max_iterations: 2 };
  const done = await hub.run({ ...TASK, ...fields, prompt: 'Fix the typo', tier: 'auto' });
  expect(done).toMatchObject({ status: 'completed', retry_count: 0, attention: [], spec: { tier: 'agentic' } });
  expect(done.result?.output).toContain('These checks failed on your work');
  expect(repo.git('show', `${done.result?.branch}:notes.txt`)).toBe('simple small\nsimple small\nagentic large');
  expect((await hub.cli(['show', done.id])).stdout).toMatch(/Tier +agentic, after it ran out as simple \(auto, 80%/);
});
