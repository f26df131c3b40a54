/** @module-tag slow */
import { expect, it } from 'vitest';
import { describeStores } from '../support/index.js';
import { openRig } from './rig.js';

const SMALL = { runner: 'claude', prompt: 'Fix the typo', tier: 'auto', max_retries: 0 } as const;
const ranOut = (code: string) => ({
  outcome: 'partial_pass' as const,
  result: { session_id: 's', warnings: [{ code, message: '' }] },
});

describeStores('the tier auto', (kind) => {
  async function scene(task: object = {}) {
    const rig = await openRig(kind);
    const agent = await rig.connect('a', {
      runners: [{ name: 'claude', circuit: false }],
      capabilities: ['checkpoints'],
    });
    return { ...rig, agent, id: await rig.submit({ ...SMALL, ...task }) };
  }

  it('carries a simple task that times out on as agentic, once, for no retry and no waste', async () => {
    const { agent, id, task, store } = await scene();
    expect(await task(id)).toMatchObject({ spec: { tier: 'simple', timeout: '10m' }, assessment: { tier: 'simple' } });
    expect((await task(id)).spec).not.toHaveProperty('auto');
    await agent.fail('timeout', {}, { result: { session_id: 's' }, usage: { cost_usd: 1 } });
    expect(await task(id)).toMatchObject({
      spec: { tier: 'agentic', timeout: '30m' },
      assessment: { tier: 'simple' },
      retry_count: 0,
      failure: null,
    });
    expect((await store.fleet.overview()).meta.totals.wastedUsd).toBe(0);
    const second = await agent.fail('timeout');
    expect(second).toMatchObject({ timeout_ms: 1_800_000, task: { tier: 'agentic' }, has_context: true });
    expect((await task(id)).status).toBe('dead_letter');
    await store.tasks.retry(id, { max_iterations: 5 });
    expect((await agent.fail('timeout')).timeout_ms).toBe(1_800_000);
    await store.tasks.retry(id, { timeout: '2h' });
    expect(await agent.start()).toMatchObject({ timeout_ms: 7_200_000, task: { tier: 'agentic', timeout: '2h' } });
  });

  it('does the same after the last iteration, keeps a timeout that was given, and spares its dependents', async () => {
    const { agent, id, task, submit, store } = await scene({ timeout: '90s' });
    const dependent = await submit({ command: 'true', depends_on: [id] });
    await agent.finish(await agent.start(), ranOut('checks_failed'));
    const second = await agent.start();
    expect(second.timeout_ms).toBe(90_000);
    expect((await store.tasks.attempt(second))?.start?.from).toMatchObject({
      generation: 1,
      interruption: 'escalated',
    });
    await agent.finish(second);
    expect((await task(dependent)).status).toBe('assigned');
  });

  it.each([
    ['its cost limit', {}, 'cost_limit_reached'],
    ['a tier that was given', { tier: 'simple' }, 'checks_failed'],
    ['a prompt that was taken for agentic', { prompt: 'Implement coupons' }, 'checks_failed'],
  ])('does not go past %s', async (_, fields, code) => {
    const { agent, id, task } = await scene(fields);
    await agent.finish(await agent.start(), ranOut(code));
    expect((await task(id)).status).toBe('partial_pass');
  });

  it('assesses a follow-up by its own prompt', async () => {
    const { id, task, submit } = await scene();
    const large = await submit({ follow_up_of: id, prompt: 'Now refactor it' });
    expect(await task(large)).toMatchObject({
      spec: { tier: 'agentic', timeout: '30m' },
      assessment: { tier: 'agentic' },
    });
    const fixed = await task(await submit({ follow_up_of: large, tier: 'simple' }));
    expect(fixed.spec.timeout).toBe('10m');
    expect(fixed.assessment).toBeUndefined();
  });
});
