/** @module-tag slow */
import type { Browser } from 'playwright-core';
import { beforeAll, describe, expect, test } from 'vitest';
import { startHub, startPeer } from '../support/index.js';
import { CHROMIUM, openTab, sees, signInLink, startBrowser } from './browser.js';

const warned = (code: string, message: string) => ({ result: { warnings: [{ code, message }] } });

describe.skipIf(!CHROMIUM)('the overview in Chromium', () => {
  let browser: Browser;
  beforeAll(async () => {
    browser = await startBrowser();
  });

  test('names exactly the tasks that need a person, until each has a verdict', async () => {
    const hub = await startHub();
    const peer = await startPeer(hub);
    const reports = {
      good: {},
      gutted: warned('tests_weakened', 'It deleted <b>a.test.ts</b>.'),
      informed: warned('cost_limit_not_enforced', 'No prices.'),
      dead: { outcome: 'failed', failure: { code: 'exit_code', message: 'It exited with 3.' } },
    };
    const tasks = Object.keys(reports).map((name) => ({ name, command: 'work', max_retries: 0 }));
    const { task_ids } = await hub.client.submitBatch({ name: 'friday', tasks });
    for (const report of Object.values(reports)) await peer.finish(await peer.accept(), report);

    const page = await openTab(browser, signInLink(hub));
    await sees(page, '2 things need you');
    const inbox = page.getByRole('list', { name: 'Tasks that need attention' });
    await sees(inbox, 'It deleted <b>a.test.ts</b>.');
    expect(await inbox.getByRole('link').allTextContents()).toEqual(['dead', 'gutted']);
    expect(await page.getByRole('link', { name: 'See the list' }).getAttribute('href')).toBe('#/tasks?attention=true');
    await sees(page, '2 need attention');

    await hub.client.review(task_ids[1], { verdict: 'accepted' });
    await hub.client.review(task_ids[3], { verdict: 'rejected' });
    await sees(page, 'Nothing needs you');
    expect(await inbox.count()).toBe(0);
  });

  test('says what is true of the fleet, the queue and the spend', async () => {
    const hub = await startHub();
    const missing = { name: 'codex', available: false, reason: 'it is not installed' };
    const peer = await startPeer(hub, { name: 'mini', runners: [missing] });
    const gone = await startPeer(hub, { name: 'gone', slots: 0, runners: [missing] });
    await gone.close();
    await hub.client.submit({ command: 'work' });
    await peer.finish(await peer.accept(), { usage: { cost_usd: 2 } });
    const { id } = await hub.client.submit({ command: 'work' });
    const attempt = await peer.accept();
    await hub.client.cancel(id);
    await peer.finish(attempt, { outcome: 'cancelled', usage: { cost_usd: 5, cost_complete: false } });
    await hub.client.submit({ name: 'tomorrow', command: 'work', delay: '1d' });

    const page = await openTab(browser, signInLink(hub));
    await sees(page, '2 things need you');
    for (const text of ['gone went offline', 'codex is unavailable on mini', '$2.00+ useful', '$5.00+ wasted']) {
      await sees(page, text);
    }
    await sees(page.getByRole('region', { name: 'Counts' }), '$7.00+');
    expect(await page.getByText('codex: unavailable').count()).toBe(1);
    expect(await page.getByText('Waiting longest').count()).toBe(0);
  });
});
