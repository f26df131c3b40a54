import { describe, expect, it } from 'vitest';
import { createRepository } from '../e2e/fixtures/repository.js';
import { until } from '../support/index.js';
import { MODELS, startRealHub } from './real-fleet.js';

const CHEAP = { claude: 'claude-haiku-4-5', codex: 'gpt-5.4-mini' };

describe.each(['claude', 'codex'])('with the real %s', (preset) => {
  async function scene() {
    const { model, hub, runner, addSidecar } = await startRealHub(preset);
    const tiers = { simple: CHEAP[preset], agentic: MODELS[preset] };
    await addSidecar({ runners: { [preset]: { ...runner, model: tiers, prices: { input: 1, output: 10 } } } });
    model.script = ({ afterTool }) => (afterTool ? { text: 'Added a badger.' } : { command: 'echo a >> notes.txt' });
    const workspace = { repo: createRepository({ 'notes.txt': '' }).path };
    const task = { runner: preset, workspace, verify: ['test $(wc -l < notes.txt) -eq 2'], max_retries: 0 };
    return { model, hub, tiers, task, lastRequest: () => JSON.stringify(model.requests.at(-1).body) };
  }

  it('a task pauses at its cap, and goes on in its session once that is raised', async () => {
    const { hub, task, lastRequest } = await scene();
    const tasks = [{ ...task, prompt: 'Add two lines' }];
    const { id, task_ids } = await hub.client.submitBatch({ max_cost_usd: 0.000001, tasks });
    await until(async () => (await hub.client.batch(id)).at_cap, 120_000);
    await hub.client.updateBatch(id, { max_cost_usd: 5 });
    expect(await hub.client.wait(task_ids[0])).toMatchObject({ status: 'completed', assignment_generation: 2 });
    expect(lastRequest()).toMatch(/Add two lines.*Added a badger.*These checks failed/s);
  });

  it('a small job moves to the strong model with its session, and a later task recalls it', async () => {
    const { model, hub, tiers, task, lastRequest } = await scene();
    const done = await hub.run({ ...task, prompt: 'Fix the typo', tier: 'auto', max_iterations: 1 }, 200_000);
    expect(done).toMatchObject({ status: 'completed', retry_count: 0, spec: { tier: 'agentic' } });
    expect([model.requests[0].model, model.requests.at(-1).model]).toEqual([tiers.simple, tiers.agentic]);
    expect(lastRequest()).toMatch(/Fix the typo.*Added a badger.*These checks failed/s);

    await hub.client.review(done.id, { verdict: 'accepted' });
    await hub.run({ ...task, verify: [], prompt: 'Remove the badgers', recall: 3 }, 200_000);
    expect(lastRequest()).toMatch(/Remove the badgers.*Reference material.*> Answer: Added a badger/s);
  });
});
