/** @module-tag slow */
import { describe, expect, test } from 'vitest';
import { startHub, startPeer } from '../support/index.js';
import { CHROMIUM, openTab, press, sees, signInLink, startBrowser } from './browser.js';

const MARKUP = `<img src=x onerror=alert(1)> ${'long'.repeat(20)}`;

describe.skipIf(!CHROMIUM)('search, in Chromium', () => {
  test('marks the matches in text that stays text, pages, fits a phone, and leads to the task', async () => {
    const hub = await startHub();
    const peer = await startPeer(hub, { runners: [{ name: 'claude' }] });
    const { id } = await hub.client.submit({ runner: 'claude', name: 'Mend the date test', prompt: 'It fails' });
    await peer.finish(await peer.accept(), { result: { output: `The parser dropped time zones. ${MARKUP}` } });
    await hub.client.review(id, { verdict: 'accepted' });
    await hub.client.submitBatch({ tasks: Array(25).fill({ runner: 'absent', prompt: 'Speed up the parser' }) });
    const page = await openTab(await startBrowser(), signInLink(hub, '/tasks'));
    const hits = page.getByRole('list', { name: 'Results' }).getByRole('listitem');
    await page.getByRole('link', { name: 'Best match' }).click();
    await sees(page, 'Find earlier work');
    await page.getByRole('link', { name: 'By age' }).click();
    await page.getByPlaceholder('Search name, prompt').fill('parsers');
    await page.getByRole('link', { name: 'Look in answers' }).click();
    await hits.nth(19).waitFor();
    await page.getByRole('link', { name: 'Next' }).click();
    await sees(page, MARKUP);
    expect(await hits.count()).toBe(6);

    await page.getByRole('searchbox').fill('walrus');
    await sees(page, 'No task has all of these words');
    await page.setViewportSize({ width: 360, height: 800 });
    await page.getByRole('searchbox').fill('zone dropping');
    await sees(page, MARKUP);
    expect(await page.locator('mark').allTextContents()).toEqual(['dropped', 'zones']);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
    await page.getByRole('link', { name: 'Mend the date test' }).click();
    await page.waitForURL(new RegExp(id));
  });

  test('submits a task with recall from the form', async () => {
    const hub = await startHub();
    await startPeer(hub, { runners: [{ name: 'claude' }] });
    const page = await openTab(await startBrowser(), signInLink(hub, '/submit'));
    await page.locator('[name=prompt]').fill('Mend it');
    await page.locator('[name=repo]').fill('https://example.com/shop');
    await page.getByLabel('Give it this many accepted results').fill('3');
    await press(page, 'Submit');
    await page.waitForURL(/tasks\//);
    expect((await hub.client.tasks().all()).map(({ spec }) => spec.recall)).toEqual([3]);
  });
});
