/** @module-tag slow */
import type { Page } from 'playwright-core';
import { describe, expect, test } from 'vitest';
import { startHub, startPeer, until } from '../support/index.js';
import { CHROMIUM, openTab, press, sees, signInLink, startBrowser } from './browser.js';

async function enter(page: Page, button: string, amount: string) {
  await until(async () => {
    await press(page, button);
    return page.getByRole('dialog').isVisible();
  });
  await page.getByRole('spinbutton').fill(amount);
  await press(page, 'Save');
}

describe.skipIf(!CHROMIUM)('money, in Chromium', () => {
  test("changes a batch's cap, the monthly limit and an attempt's cost", async () => {
    const hub = await startHub({ monthly_budget_usd: 100, sweep_interval: '200ms' });
    const peer = await startPeer(hub, { slots: 1, runners: [{ name: 'claude' }] });
    const task = { runner: 'claude', prompt: 'Fix the typo', tier: 'auto' } as const;
    const { id, task_ids } = await hub.client.submitBatch({ name: 'friday', max_cost_usd: 5, tasks: [task, task] });
    await peer.finish(await peer.accept(), { usage: { output_tokens: 1, cost_usd: 42 } });
    const browser = await startBrowser();

    const overview = await openTab(browser, signInLink(hub), { viewport: { width: 360, height: 800 } });
    await sees(overview, 'has cost $42.00 of its $5.00, so 1 task waits');
    await enter(overview, 'Limit', '250');
    await sees(overview, 'of $250.00');
    await enter(overview, 'Limit', '');
    await sees(overview, 'of $100.00');
    expect(await overview.evaluate('document.documentElement.scrollWidth')).toBe(360);

    const batch = await openTab(browser, signInLink(hub, `/tasks?batch_id=${id}`), { expected: /400/ });
    await sees(batch, '1 task waits for a higher cap');
    await enter(batch, 'Change cap', '0');
    await sees(batch, 'Nothing was changed');
    await batch.getByRole('spinbutton').fill('60');
    await press(batch, 'Save');
    await hub.untilStatus(task_ids[1], 'assigned');

    const page = await openTab(browser, signInLink(hub, `/tasks/${task_ids[0]}`));
    await sees(page, 'simple (auto, 80%');
    await enter(page, 'Correct cost', '0.42');
    await page.getByTitle('corrected from $42.00').waitFor();
    expect((await hub.client.batch(id)).usage.cost_usd).toBe(0.42);
  });
});
