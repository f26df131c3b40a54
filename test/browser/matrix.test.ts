/** @module-tag slow */
import { describe, expect, test } from 'vitest';
import { startHub } from '../support/index.js';
import { BEST_FIRST, endedMatrix } from '../support/matrix-scene.js';
import { CHROMIUM, openTab, sees, signInLink, startBrowser } from './browser.js';

describe.skipIf(!CHROMIUM)('a matrix in Review, in Chromium', () => {
  test('opens on the best cell, sets the others beside it, and fits a phone', async () => {
    const hub = await startHub();
    await endedMatrix(hub);
    const browser = await startBrowser();
    for (const width of [1280, 800, 360]) {
      const page = await openTab(browser, signInLink(hub, '/review'), { viewport: { width, height: 900 } });
      if (width === 360) await page.getByText('Compare 6 cells').click();
      await sees(page, '6 cells, best first');
      const cells = page.getByRole('table', { name: 'Side by side' }).getByRole('link');
      expect(await cells.allTextContents()).toEqual(BEST_FIRST.map((model) => `claude, ${model}`));
      expect(await page.locator('.review-title').textContent()).toBe('dates (claude, cheap)');
      const table = await page.getByRole('table', { name: 'Side by side' }).boundingBox();
      expect(table.x + table.width).toBeLessThan(width);
      await cells.nth(2).click();
      await expect.poll(() => page.locator('.review-title').textContent()).toBe('dates (claude, large)');
    }
  });
});
