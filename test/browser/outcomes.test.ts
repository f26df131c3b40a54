/** @module-tag slow */
import type { Page } from 'playwright-core';
import { describe, expect, test } from 'vitest';
import { startHub, startPeer } from '../support/index.js';
import { CHROMIUM, openTab, sees, signInLink, startBrowser } from './browser.js';

const MARKUP = `<img src=x onerror=alert(1)>${'long'.repeat(20)}`;

async function rowsOn(page: Page) {
  const rows = await page.getByRole('table', { name: 'What the money bought' }).locator('tbody tr').all();
  return Promise.all(rows.map(async (row) => (await row.locator('td').allTextContents()).join('|')));
}

describe.skipIf(!CHROMIUM)('what the money bought, in Chromium', () => {
  test("fills the overview and a batch's summary as verdicts are given, and fits a phone", async () => {
    const hub = await startHub();
    const peer = await startPeer(hub, { runners: [{ name: 'claude' }, { name: 'codex' }] });
    const work = [
      { runner: 'claude', model: 'opus', cost_usd: 1_200, verdict: 'accepted' },
      { runner: 'claude', model: 'opus', cost_usd: 30, verdict: 'accepted' },
      { runner: 'claude', model: 'opus', cost_usd: 4, verdict: 'rejected' },
      { runner: 'claude', model: MARKUP, cost_usd: 2, verdict: 'rejected' },
      { runner: 'codex', cost_usd: null, verdict: 'accepted' },
    ] as const;
    const tasks = work.map(({ cost_usd: _cost, verdict: _verdict, ...task }) => ({ ...task, prompt: 'Mend it' }));
    const { id, task_ids } = await hub.client.submitBatch({ name: 'friday', tasks });
    for (const _ of work) {
      const attempt = await peer.accept();
      const { cost_usd } = work[task_ids.indexOf(attempt.task_id)];
      await peer.finish(attempt, { usage: { output_tokens: 1, cost_usd } });
    }
    const browser = await startBrowser();
    const phone = { viewport: { width: 360, height: 800 } };
    const overview = await openTab(browser, signInLink(hub), phone);
    const batch = await openTab(browser, signInLink(hub, `/tasks?batch_id=${id}`));
    await sees(overview, 'No work has been accepted or rejected');
    await sees(batch, 'Review batch');
    expect(await batch.getByText('What the money bought').count()).toBe(0);

    for (const [index, { verdict }] of work.entries()) await hub.client.review(task_ids[index], { verdict });
    for (const page of [overview, batch]) {
      await sees(page, '$412.00+');
      expect(await rowsOn(page)).toEqual([
        'claude opus|2|0|1|$1,234.00|$617.00',
        `claude ${MARKUP}|0|0|1|$2.00|–`,
        'codex |1|0|0|unknown|unknown',
        'All |3|0|2|$1,236.00+|$412.00+',
      ]);
    }
    expect(await overview.evaluate('document.documentElement.scrollWidth')).toBe(phone.viewport.width);
  });
});
