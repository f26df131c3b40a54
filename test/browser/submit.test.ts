import { expect, test } from 'vitest';
import { press, sees } from './browser.js';
import { describePage } from './scenes.js';

const field = (page, label) => page.getByLabel(label, { exact: true });

async function submitted(page, client) {
  await page.waitForURL(/#\/tasks\//);
  return (await client.task(page.url().split('/').at(-1))).spec;
}

describePage('the Submit form', (scene) => {
  test('after a lost answer and edits it links to the first task, and makes a second only when told to', async () => {
    const { client, open } = await scene();
    const page = await open('/submit', { expected: /net::ERR_|status of 4/ });
    const alert = page.getByRole('alert');
    await page.route('**/api/tasks', (route) => route.fetch().then(() => route.abort()));
    await field(page, 'Prompt').fill('First wording');
    await press(page, 'Submit');
    await sees(alert, 'The task was not confirmed');
    await page.unrouteAll();

    await field(page, 'Prompt').fill('Second wording');
    await field(page, 'Timeout').fill('90');
    await press(page, 'Submit');
    await sees(alert, 'has no unit');
    await field(page, 'Timeout').fill('90s');
    await press(page, 'Submit');
    await sees(alert, 'The first submission did arrive');
    const answer = page.waitForResponse('**/api/tasks');
    await field(page, 'Timeout').press('Enter');
    expect((await answer).status()).toBe(422);
    const [first, ...others] = await client.tasks().all();
    expect(others).toEqual([]);
    expect(await alert.getByRole('link').getAttribute('href')).toBe(`#/tasks/${first.id}`);

    await press(page, 'Send this as a second task');
    expect(await submitted(page, client)).toMatchObject({ prompt: 'Second wording' });
  });

  test('keeps each text when the kind changes, and sends only that of the chosen kind', async () => {
    const { client, open } = await scene();
    const page = await open('/submit');
    await field(page, 'Prompt').fill('A long prompt');
    await field(page, 'Model').fill('large');
    await page.getByRole('link', { name: 'Run a command' }).click();
    await field(page, 'Command').fill('make');
    await page.getByRole('link', { name: 'Send a prompt' }).click();
    await press(page, 'Submit');
    const spec = await submitted(page, client);
    expect(spec).toMatchObject({ prompt: 'A long prompt', model: 'large' });
    expect(spec.command).toBeUndefined();
  });

  test('takes a setup step with a cache as a line of JSON', async () => {
    const { client, open } = await scene();
    const page = await open('/submit');
    const step = { run: 'npm ci', cache: { paths: ['node_modules'], key: ['package-lock.json'] } };
    const setup = field(page, 'Setup, one step on each line');
    await field(page, 'Prompt').fill('Mend it');
    await setup.fill('{run: npm ci}');
    await press(page, 'Submit');
    await sees(page.getByRole('alert'), 'expected a key in double quotes');
    await setup.fill(`${JSON.stringify(step)}\n{ make; }`);
    await press(page, 'Submit');
    expect((await submitted(page, client)).setup).toEqual([step, '{ make; }']);
  });

  test('refuses a blank prompt, and other fields that would replace typed ones', async () => {
    const { client, open } = await scene();
    const page = await open('/submit');
    const refuses = async (text) => {
      await press(page, 'Submit');
      await sees(page.getByRole('alert'), text);
    };
    await field(page, 'Prompt').fill(' \n ');
    await refuses('The prompt is blank');
    await field(page, 'Prompt').fill('Mend it');
    await field(page, 'Repository').fill('/app');
    for (const [other, text] of [
      [{ prompt: 'Another' }, '"prompt" is both in the form and in the other fields'],
      [{ workspace: { repo: '/elsewhere' } }, '"workspace.repo" is both'],
      [{ command: 'make' }, 'in place of the prompt'],
    ]) {
      await page.getByLabel('Other fields').fill(JSON.stringify(other));
      await refuses(text);
    }
    await page.getByLabel('Other fields').fill('{"priority": 1, "priority": 2}');
    await refuses('the key "priority" is given twice');
    await page.getByLabel('Other fields').fill('{"input": 9007199254740993}');
    await refuses('cannot be kept exactly');
    expect(await client.tasks().all()).toEqual([]);
    await page.getByLabel('Other fields').fill('{"workspace": {"push": true}, "priority": 3}');
    await press(page, 'Submit');
    expect(await submitted(page, client)).toMatchObject({ workspace: { repo: '/app', push: true }, priority: 3 });
  });

  test('takes setup, checks and guards, which a follow-up can turn off', async () => {
    const { client, open } = await scene();
    const page = await open('/submit');
    await field(page, 'Prompt').fill('Mend it');
    await field(page, 'Repository').fill('/app');
    await page.getByLabel('Setup').fill('npm ci\n\nnpm run build');
    await page.getByLabel('Checks').fill('npm test');
    await page.getByLabel('Protected files').fill(' test/** \npackage.json');
    await page.getByLabel('Must change').selectOption('Yes');
    await page.getByLabel('Verify before').selectOption('Yes, and stop if one fails');
    await press(page, 'Submit');
    expect(await submitted(page, client)).toMatchObject({
      setup: ['npm ci', 'npm run build'],
      verify: ['npm test'],
      protect: ['test/**', 'package.json'],
      must_change: true,
      verify_first: 'must_pass',
    });

    await page.getByRole('link', { name: 'Follow up' }).click();
    await field(page, 'Prompt').fill('Explain it');
    await page.getByLabel('Must change').selectOption('No');
    await press(page, 'Submit');
    expect(await submitted(page, client)).toMatchObject({ must_change: false, protect: ['test/**', 'package.json'] });
  });
});
