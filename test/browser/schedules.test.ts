/** @module-tag slow */
import { expect, test } from 'vitest';
import { createClient } from '../../shared/client/index.js';
import { until } from '../support/index.js';
import { press, sees } from './browser.js';
import { describePage, MARKUP, PHONE } from './scenes.js';

describePage('the Schedules page', (scene) => {
  test('makes, runs, changes, pauses and removes a schedule', async () => {
    const { client, open, finish } = await scene();
    const page = await open('/schedules', { expected: /400/, timezoneId: 'Europe/Berlin' });
    const dialog = page.getByRole('dialog');
    await press(page, 'New schedule');
    for (const [name, value] of Object.entries({
      Name: 'yearly',
      Cron: '0 0 30 2 *',
      Prompt: MARKUP,
      Runner: 'agent',
    })) {
      await dialog.getByRole('textbox', { name, exact: true }).fill(value);
    }
    await press(dialog, 'Save');
    await sees(dialog, 'never fires');
    await dialog.getByLabel('Cron').fill('30 2 1 1 *');
    await press(dialog, 'Save');
    await sees(page, /-01-01 02:30:00 GMT\+1/);
    await sees(page.locator('.schedule'), MARKUP);

    await press(page, 'Run now');
    await finish(await until(async () => (await client.schedules.get('yearly')).last_runs[0]?.task_id));
    await sees(page.getByRole('list', { name: 'Last runs' }), 'Completed');

    await press(page, 'Change');
    await dialog.getByRole('textbox', { name: 'Task' }).fill('{"command": "make backup"}');
    await client.schedules.change('yearly', { cron: '0 5 1 1 *' });
    await press(dialog, 'Save');
    await sees(page.locator('.schedule'), 'make backup');
    expect((await client.schedules.get('yearly')).cron).toBe('0 5 1 1 *');
    await press(page, 'Pause');
    await press(page, 'Resume');
    await sees(page, 'yearly is resumed');
    await press(page, 'Remove');
    await press(dialog, 'Remove');
    await sees(page, 'There are no schedules');
  });

  test('is where the issue of a stopped schedule leads, and fits a phone', async () => {
    const { hub, client, open } = await scene();
    const { id, token } = await client.createToken({ name: 'ci', role: 'submit' });
    const { schedules } = createClient({ hub: hub.url, token });
    await schedules.create({ name: 'often', cron: '* * * * * *', task: { runner: 'agent', prompt: 'Look around' } });
    await until(async () => (await schedules.get('often')).last_runs.length > 1);
    await client.revokeToken(id);
    // A request for the old name may cross the rename.
    const page = await open('/', { ...PHONE, expected: /404/ });
    await page.getByRole('link', { name: 'See the schedule' }).click();
    await sees(page, 'It has stopped, since its token "ci" was revoked');
    await sees(page, 'the last run is unfinished');
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(PHONE.viewport.width);
    const lastTab = await page.getByRole('link', { name: 'Sidecars', exact: true }).boundingBox();
    expect(lastTab.x + lastTab.width).toBeLessThan(PHONE.viewport.width);
    await press(page, 'Resume');
    await press(page.getByRole('dialog'), 'Resume');
    await sees(page, 'Active');
    expect((await client.schedules.get('often')).owner.name).toBe('admin');
    await press(page, 'Change');
    await page.getByRole('textbox', { name: 'Name', exact: true }).fill('seldom');
    await press(page, 'Save');
    await sees(page.locator('.schedule'), 'seldom');
  });
});
