import { expect, test } from 'vitest';
import { withTrunk } from '../e2e/fixtures/landing-scene.js';
import { until } from '../support/index.js';
import { press, sees } from './browser.js';
import { lineOf, shows } from './review-scene.js';
import { describePage, rowOf } from './scenes.js';

describePage('landing', (scene) => {
  test('the review shows all that lands, moves on at once, and tells how each landing ended', async () => {
    const { hub, client, open } = await scene();
    const { work, push, onTrunk } = await withTrunk(hub);
    const clash = await work('clash', 'echo mine > a');
    const first = await work('first', 'echo one > one');
    await work('second', String.raw`printf 'run()\0' > two.js`, { starts_from: [first.id] });
    push({ a: 'theirs\n' });
    await client.pauseQueue();
    const page = await open('/review');
    const { keyboard } = page;
    const dialog = page.getByRole('dialog');

    await shows(page, 'second');
    await lineOf(page, 'one').waitFor();
    await sees(page.getByRole('list', { name: 'Earlier steps' }), 'first');
    await keyboard.type('l');
    await sees(dialog, 'Binary, so the diff does not show the content: two.js.');
    await sees(dialog, 'It holds the work of 1 earlier step: first.');
    await keyboard.type('ook at it\n');
    expect(await client.tasks({ runner: 'muster.land' }).all()).toEqual([]);
    await keyboard.press('Control+Enter');
    await sees(rowOf(page, 'second'), 'Waits to land');
    await client.resumeQueue();
    await sees(rowOf(page, 'second'), /Landed as \w{12} on trunk/);
    expect(onTrunk()).toEqual(['a', 'one', 'two.js']);

    await rowOf(page, 'clash').getByRole('link').click();
    await shows(page, 'clash');
    await press(page, 'Land');
    await press(dialog, 'Land');
    await sees(rowOf(page, 'clash'), 'Did not land (merge_conflict)');
    await rowOf(page, 'land clash').getByRole('link').click();
    await shows(page, 'land clash');
    await lineOf(page, 'mine').waitFor();
    await keyboard.type('l');
    expect(await dialog.getByLabel('back to the agent').isChecked()).toBe(true);
    await press(dialog, 'Land');
    await until(async () => (await client.thread(clash.id).all()).length === 2);
  });

  test("a task's page lands it for a maintainer, and warns of a diff that did not load", async () => {
    const { hub, client, open } = await scene();
    const { work, origin } = await withTrunk(hub);
    const { id } = await work('bare', 'echo b > b', { verify: [] });
    const { token } = await client.createToken({ name: 'bot', role: 'submit' });
    const ofBot = await open(`/tasks/${id}`, { token });
    await sees(ofBot, 'Follow up');
    expect(await ofBot.getByRole('button', { name: 'Land' }).count()).toBe(0);

    const page = await open(`/tasks/${id}`, { expected: /500/ });
    const dialog = page.getByRole('dialog');
    await page.route(/changes\.patch/, (route) => route.fulfill({ status: 500 }));
    await press(page, 'Land');
    await sees(dialog, /The diff could not be loaded/);
    await press(dialog, 'Land');
    await sees(page, 'Did not land (no_checks)');
    await press(page, 'Land again');
    await press(dialog, 'Land');
    await sees(page, /Landed as \w{12} on trunk/);
    await page.getByRole('link', { name: 'Open the landing' }).first().click();
    await sees(page.getByRole('region', { name: 'Summary' }), origin.git('rev-parse', 'trunk'));
    await page.getByRole('link', { name: 'Tasks', exact: true }).first().click();
    await sees(rowOf(page, 'bare'), /Landed as/);
  });

  test('only a web address of a pull request is a link, and work that has run again does not land', async () => {
    const { client, open, submit, finish } = await scene();
    const addresses = { web: 'https://forge.example/pulls/1', script: 'javascript:alert(1)' };
    for (const [name, pull_request] of Object.entries(addresses)) {
      await finish(await submit(name), { outcome: 'completed', result: { pull_request } });
    }
    const page = await open('/tasks', { expected: /409/ });
    await sees(rowOf(page, 'script'), addresses.script);
    expect(await page.locator('a[target]').evaluateAll((links) => links.map(({ href }) => href))).toEqual([
      addresses.web,
    ]);
    await page.getByRole('link', { name: addresses.web }).click({ trial: true });

    const id = await submit('short', { workspace: { repo: 'https://forge.example/shop.git' } });
    await finish(id, { outcome: 'partial_pass' });
    await rowOf(page, 'short').getByRole('link').click();
    await press(page, 'Land');
    await sees(page.getByRole('dialog'), 'This accepts it in spite of: partial pass.');
    await client.retry(id);
    await finish(id, { outcome: 'completed' });
    await press(page.getByRole('dialog'), 'Land');
    await sees(page.getByRole('dialog'), 'The landing was not confirmed');
    expect(await page.getByRole('alert').textContent()).toMatch(/is for attempt 1 .* latest is 2/);
  });

  test('the form takes a branch and a pull request, and does not offer the runner of landings', async () => {
    const { hub, client, open } = await scene();
    await withTrunk(hub);
    await client.pauseQueue();
    const page = await open('/submit');
    await page.getByLabel('Prompt').fill('Work');
    const offered = await page.locator('#runners option').evaluateAll((options) => options.map(({ value }) => value));
    expect(offered).toEqual(['agent', 'script']);
    await page.getByLabel('Open a pull request').selectOption('Yes');
    await press(page, 'Submit');
    await sees(page, 'A pull request needs a repository');
    await page.getByLabel('Repository').fill('https://forge.example/shop.git');
    await page.getByLabel('Push the work to').fill('muster/dates');
    await press(page, 'Submit');
    await page.waitForURL(/#\/tasks\//);
    const [{ spec }] = await client.tasks().all();
    expect(spec.workspace).toMatchObject({ branch: 'muster/dates', pull_request: true });
  });
});
