import { expect, test } from 'vitest';
import { runProcess, tempDir, tempFile, until } from '../support/index.js';
import { press, sees } from './browser.js';
import { lineOf, shows, titled, withEditor } from './review-scene.js';
import { describePage, listed, MARKUP, PHONE, rowOf } from './scenes.js';

const numbered = (lines: number, word = 'line') =>
  Array.from({ length: lines }, (_, n) => `${word} ${n + 1}.\n`).join('');

describePage('the review', (scene) => {
  test('ten patches are reviewed with the keyboard alone', async () => {
    const { client, open, edit, verdicts, followUpsOf } = await withEditor(await scene());
    const tasks = [];
    for (let n = 9; n >= 0; n--) tasks.unshift(await edit(`patch ${n}`, { 'page.html': `after ${n}\n` }));
    const page = await open('/');
    const { keyboard } = page;
    await sees(page, 'Nothing needs you');
    await keyboard.type('gr');

    for (let n = 0; n < 10; n++) {
      await shows(page, `patch ${n}`);
      expect(await page.locator('.review-item:focus .diff-line.added').allTextContents()).toEqual([`after ${n}`]);
      await sees(page.getByRole('region', { name: 'Ask and answer' }), `Heard: Do patch ${n}`);
      if (n === 9) await sees(page, '10 of 11');
      if (n === 3) {
        await keyboard.type('r');
        await keyboard.type('not at all\n');
      } else if (n === 6) {
        await keyboard.type('c');
        await keyboard.type('Try harder');
        await keyboard.press('Control+Enter');
      } else await keyboard.type('a');
    }
    const [followUp] = await followUpsOf(tasks[6].id);
    expect(followUp.spec.prompt).toBe('Try harder');
    expect((await client.task(tasks[3].id)).review).toMatchObject({ verdict: 'rejected', note: 'not at all' });

    // The thread has come back, at the end of the list.
    await sees(page, '1 waiting');
    await shows(page, 'patch 6');
    await sees(page.getByRole('region', { name: 'Summary' }), '$0.50 in 2 steps');
    await keyboard.type('a');
    await sees(page, 'Nothing to review');
    expect(await verdicts(tasks)).toEqual(tasks.map((_, n) => (n === 3 ? 'rejected' : 'accepted')));
  }, 180_000);

  test('a held key, a double press or another shortcut gives no verdict, and a mistaken one can be changed', async () => {
    const { open, edit, verdicts } = await withEditor(await scene());
    const tasks = [];
    for (const name of ['third', 'second', 'first']) tasks.unshift(await edit(name, { file: name }));
    const page = await open('/review');
    const { keyboard } = page;
    await shows(page, 'first');
    await keyboard.type('?a?ga');
    await sees(page, 'Time to recover');
    await keyboard.type('gr');
    await shows(page, 'first');
    expect(await verdicts(tasks)).toEqual([undefined, undefined, undefined]);

    await keyboard.down('a');
    await shows(page, 'second');
    await keyboard.down('a');
    await keyboard.up('a');
    await keyboard.type('k');
    await shows(page, 'first');
    await keyboard.down('r');
    await keyboard.down('r');
    await keyboard.up('r');
    expect(await page.getByLabel('Note').inputValue()).toBe('');

    // With the page's clock stopped, each further press comes at once, however slow this machine is.
    await page.clock.install();
    await page.clock.pauseAt(Date.now() + 2_000);
    await keyboard.press('Enter');
    await lineOf(page, 'second').waitFor();
    await keyboard.type('ara');
    await page.clock.resume();
    await shows(page, 'second');
    await sees(rowOf(page, 'first'), 'Rejected');
    expect(await verdicts(tasks)).toEqual(['rejected', undefined, undefined]);
  });

  test('takes no verdict before the diff has come, nor on a result that has been replaced', async () => {
    const { client, open, edit, verdicts, submit, fail } = await withEditor(await scene());
    const patch = await edit('slow', { file: 'late' });
    const id = await submit('flaky');
    await fail(id, 'The first error');
    const page = await open('/review', { expected: /409/ });
    await shows(page, 'flaky');
    await page.route(/\/review$/, async (route) => {
      await client.retry(id);
      await fail(id, 'The second error');
      await route.continue();
    });
    await page.keyboard.type('a');
    await sees(page.getByRole('status'), 'Nothing was done');
    await sees(page.locator('.review-item'), 'The second error');

    await page.unrouteAll();
    const held = new Promise((resolve) => page.route(/changes\.patch/, resolve));
    await page.keyboard.type('j');
    await titled(page, 'slow');
    await page.clock.install();
    await page.clock.runFor(2_000);
    await page.keyboard.type('a');
    await (await held).continue();
    await shows(page, 'slow');
    expect(await verdicts([{ id }, patch])).toEqual([undefined, undefined]);
  });

  test('takes no verdict from a stray sentence, and no acceptance of a diff that did not load', async () => {
    const { open, edit, verdicts } = await withEditor(await scene());
    const tasks = [];
    for (const name of ['third', 'second', 'first']) tasks.unshift(await edit(name, { file: name }));
    const page = await open('/review', { expected: /502/ });
    await shows(page, 'first');
    await page.clock.install();
    await page.clock.pauseAt(Date.now() + 2_000);
    await page.keyboard.type('j');
    await lineOf(page, 'second').waitFor();
    for (const key of 'please add a null and a banana') {
      await page.keyboard.type(key);
      await page.clock.runFor(150);
    }
    await page.clock.resume();
    await page.route(/changes\.patch/, (route) => route.fulfill({ status: 502 }));
    await page.keyboard.type('j');
    await shows(page, 'third');
    expect(await page.getByRole('button', { name: 'Accept' }).count()).toBe(0);
    expect(await verdicts(tasks)).toEqual([undefined, undefined, undefined]);
  });

  test('rows keep their places through news, a retry and a visit to a task', async () => {
    const { client, open, submit, fail, statuses } = await scene();
    const [older, newer] = [await submit('older'), await submit('newer')];
    for (const id of [older, newer]) await fail(id);
    const page = await open('/review');
    await shows(page, 'newer');
    await fail(await submit('newest'));
    await client.review(older, { verdict: 'rejected' });
    await sees(rowOf(page, 'older'), 'No longer waiting');
    await until(async () => (await listed(page)).length === 3);
    await page.keyboard.type('t');
    await shows(page, 'newest');
    expect(await statuses([newer])).toEqual(['assigned']);

    await page.keyboard.type('o');
    await page.locator('.crumbs').getByRole('link', { name: 'Review' }).click();
    await shows(page, 'newest');
    expect(await listed(page)).toEqual(['newer', 'older', 'newest']);
    await sees(rowOf(page, 'newer'), 'Retried');
    await fail(newer);
    await sees(rowOf(page, 'newer'), 'Dead letter');

    await page.keyboard.type('/newer\n');
    await shows(page, 'newer');
    expect(await listed(page)).toEqual(['newer']);
  });

  test("comments on lines outlast a move and a reload, and reach the agent as the follow-up's prompt", async () => {
    const { client, open, edit, followUpsOf } = await withEditor(await scene());
    await edit('other', { file: 'other' });
    const { id } = await edit('commented', { 'a.txt': 'one\ntwo\n', 'page.html': 'after\n' });
    const page = await open('/review');
    const { keyboard } = page;
    await shows(page, 'commented');
    await keyboard.type('Nnnpn\n');
    await keyboard.type('Say three,\nrather.');
    await keyboard.press('Escape');
    await keyboard.type('Nn\n');
    await keyboard.type('Keep that.');
    await page.reload();
    await sees(page.locator('.line-comment'), 'Keep that.');
    await shows(page, 'commented');
    await keyboard.type('cNearly.');
    await keyboard.press('Escape');
    await keyboard.type('j');
    await shows(page, 'other');
    await sees(rowOf(page, 'commented'), 'Draft');
    expect(await page.locator('.line-comment').count()).toBe(0);
    await keyboard.type('k');
    await shows(page, 'commented');
    await keyboard.type('c');
    await keyboard.press('Control+Enter');
    await shows(page, 'other');

    const prompt = `Nearly.

Address these comments on lines of the diff.

a.txt, line 2 (new side):
> two
Say three,
rather.

page.html, line 1 (old side, removed):
> before
Keep that.`;
    const [followUp] = await followUpsOf(id);
    expect(followUp.spec.prompt).toBe(prompt);
    expect((await client.wait(followUp.id)).result.output).toContain(prompt);
    await keyboard.type('k');
    await sees(page, 'It has a follow-up');
    expect(await page.locator('.line-comment').count()).toBe(0);
  });

  test('a lost answer makes no second follow-up, even after a reload and an edit', async () => {
    const { open, edit, followUpsOf } = await withEditor(await scene());
    const { id } = await edit('asked', { file: 'text' });
    const page = await open('/review', { expected: /500|409|422/ });
    const dialog = page.getByRole('dialog');
    await page.route(/api\/tasks$/, async (route) => {
      await route.fetch();
      await route.fulfill({ status: 500, json: {} });
    });
    await press(page, 'Ask for changes');
    await press(dialog, 'Send');
    await sees(dialog.getByRole('alert'), 'Say what should change');
    await dialog.getByRole('textbox').fill('Once');
    await press(dialog, 'Send');
    await dialog.getByRole('alert').filter({ hasNotText: 'Say what' }).waitFor();
    expect(await followUpsOf(id)).toHaveLength(1);
    await page.unrouteAll({ behavior: 'wait' });
    await page.reload();

    await press(page, 'Ask for changes');
    await dialog.getByRole('textbox').fill('Twice');
    await press(dialog, 'Send');
    await sees(dialog.getByRole('alert'), 'The first follow-up did arrive');
    const [first, ...others] = await followUpsOf(id);
    expect(others).toEqual([]);
    expect(await dialog.getByRole('link', { name: 'Open the first' }).getAttribute('href')).toContain(first.id);
    await dialog.getByLabel('Send this as a second follow-up').check();
    await press(dialog, 'Send');
    await dialog.waitFor({ state: 'detached' });
    expect((await followUpsOf(id)).map(({ spec }) => spec.prompt)).toEqual(['Once', 'Twice']);
  });

  test('on a phone a patch is commented on and another accepted, by taps, and markup stays text', async () => {
    const { open, edit, followUpsOf, verdicts } = await withEditor(await scene());
    const plain = await edit('plain', { file: 'text' });
    const files = { [`${'<b>'.repeat(40)}.html`]: `${numbered(60)}${MARKUP.repeat(5)}\n` };
    const { id } = await edit(MARKUP, files, { verify: [`echo '${MARKUP}'; false`], max_iterations: 1 });
    const page = await open('/review', PHONE);
    const button = (name) => page.getByRole('button', { name, exact: true });
    const fitsAsText = async () => {
      expect(await page.evaluate('document.documentElement.scrollWidth')).toBeLessThanOrEqual(375);
      expect(await page.locator(':is(main, dialog) :is(script, img)').count()).toBe(0);
    };
    await shows(page, MARKUP);
    await lineOf(page, MARKUP).locator('code').tap();
    await page.getByRole('textbox', { name: 'Comment on' }).fill(MARKUP);
    await button('Done').tap();
    await sees(page.locator('.line-comment'), MARKUP);
    await fitsAsText();
    for (const name of ['Previous', 'Accept', 'Reject', 'Ask for changes', 'Retry', 'Next']) {
      const { x, y, width, height } = await button(name).boundingBox();
      expect([name, x >= 0 && x + width <= 375, y + height <= 667, height >= 44]).toEqual([name, true, true, true]);
    }
    await button('Ask for changes').tap();
    await sees(page.getByRole('list', { name: 'Comments' }), MARKUP);
    await fitsAsText();
    await button('Send').tap();
    await shows(page, 'plain');
    await button('Accept').tap();
    await until(async () => (await verdicts([plain]))[0] === 'accepted');
    expect((await followUpsOf(id))[0].spec.prompt).toContain(`line 61 (new side):\n> ${MARKUP}`);
  });

  test('offers verdicts to maintain, follow-ups to submit, and nothing to read', async () => {
    const { client, open, edit, verdicts } = await withEditor(await scene());
    const task = await edit('patch', { file: 'text' });
    const offered = {
      read: [],
      submit: ['Ask for changes'],
      maintain: ['Accept', 'Land', 'Reject', 'Ask for changes'],
    };
    for (const [role, labels] of Object.entries(offered)) {
      const page = await open(
        '/review',
        await client.createToken({ name: role, role }).then(({ token }) => ({ token })),
      );
      await lineOf(page, 'text').waitFor();
      const buttons = page.locator('.review-bar .actions button');
      expect(await buttons.evaluateAll((all) => all.map(({ ariaLabel }) => ariaLabel))).toEqual(labels);
      await lineOf(page, 'text').click({ position: { x: 10, y: 10 } });
      expect(await page.locator('.line-comment').count()).toBe(role === 'read' ? 0 : 1);
    }
    expect(await verdicts([task])).toEqual([undefined]);
  });

  test("a command's work is followed by a command, and takes no comments", async () => {
    const { hub, client, open, repo, requires, followUpsOf } = await withEditor(await scene());
    const { id } = await hub.run({ name: 'script', command: 'echo made > file', workspace: { repo }, requires });
    const page = await open('/review');
    await shows(page, 'script');
    await page.keyboard.type('nn\nc');
    await page.getByLabel('The next command').fill('cat file');
    await press(page.getByRole('dialog'), 'Send');
    const [followUp] = await until(async () => (await followUpsOf(id)).length > 0 && followUpsOf(id));
    expect((await client.wait(followUp.id)).result.output).toBe('made\n');
  });

  test('says that work started from local changes, which its diff leaves out', async () => {
    const { hub, open, repo } = await withEditor(await scene());
    const cwd = tempDir();
    await runProcess(['git', 'clone', repo, cwd]);
    tempFile('page.html', 'my own edit\n', cwd);
    tempFile('muster.yaml', 'runner: editor\ninput: { file: made }\n', cwd);
    expect((await hub.cli(['run', '--local-changes', 'Carry on'], { cwd })).code).toBe(0);
    const page = await open('/review');
    await shows(page, 'Carry on');
    await sees(page.getByRole('region', { name: 'Summary' }), /On [0-9a-f]{8}, and not in the patch/);
    expect(await page.locator('.diff-line.added').allTextContents()).toEqual(['made']);
  });

  test('a large diff is rendered in part, and the keys go on into the rest', async () => {
    const { open, edit } = await withEditor(await scene());
    const files = Object.fromEntries(Array.from({ length: 110 }, (_, n) => [`f${100 + n}`, numbered(600, `${n}`)]));
    await edit('large', files);
    const page = await open('/review');
    await shows(page, 'large');
    expect(await page.locator('.diff-line').count()).toBe(2_000);
    await lineOf(page, '0 499.').focus();
    await page.keyboard.type('n');
    await lineOf(page, '0 500.').and(page.locator(':focus')).waitFor();
    await page.locator('summary', { hasText: 'f199' }).focus();
    await page.keyboard.type('N');
    await page.locator('summary:focus', { hasText: 'f200' }).waitFor();
  });
});
