/** @module-tag slow */
import { expect, test } from 'vitest';
import { CAPABILITY_NAMES } from '../../shared/src/capabilities.js';
import { startSidecar, until } from '../support/index.js';
import { press, sees } from './browser.js';
import { shows, titled } from './review-scene.js';
import { describePage, listed, MARKUP, PHONE, rowOf, type Scene } from './scenes.js';

const REFUSED = /Failed to load resource/;
const boxOf = (page) => page.locator('.message-box textarea');

/** The sidecar that the test plays can ask. */
async function withQuestions(scene: Scene) {
  const { client, submit, finish } = scene;
  const asks = (id: string, question: string, heard = 0) => finish(id, { outcome: 'released', question, heard });
  return {
    ...scene,
    asks,
    async ask(name: string, question = 'Old or new?', fields = {}) {
      const id = await submit(name, { wait_for_answer: '3d', ...fields });
      await asks(id, question);
      return id;
    },
    told: async (id: string) => (await client.messages(id).all()).filter(({ by }) => by !== null),
  };
}

describePage('questions and messages', (startScene) => {
  const scene = async () => withQuestions(await startScene({ capabilities: CAPABILITY_NAMES }));

  test('a command from the form asks, is answered by keyboard, and goes on with the answer', async () => {
    const { hub, client, open } = await scene();
    const { name } = await startSidecar(hub);
    const page = await open('/submit?kind=command');
    const question = JSON.stringify({ question: `Old or new? ${MARKUP}` });
    await page
      .getByLabel('Command')
      .fill(
        `grep -o 'The new one' "$MUSTER_TASK_FILE" | tail -n +2 | grep . || echo '${question}' > "$MUSTER_RESULT_FILE"`,
      );
    await page.getByLabel('Let it ask').fill('3d');
    await page.getByLabel('Other fields').fill(JSON.stringify({ requires: [`agent:${name}`] }));
    await press(page, 'Submit');

    await sees(page.locator('.question'), `Old or new? ${MARKUP}`);
    await sees(page.locator('.attempt'), 'Asked');
    const sent = page.waitForRequest((request) => request.method() === 'POST');
    await boxOf(page).fill('The new one');
    await page.keyboard.press('Control+Enter');
    expect((await sent).postDataJSON()).toEqual({ text: 'The new one', question_id: 1 });
    await sees(page.locator('.messages'), /^delivered$/);
    expect(await client.tasks().all()).toMatchObject([{ status: 'completed', retry_count: 0 }]);
    await boxOf(page).waitFor({ state: 'detached' });
    await page.getByRole('link', { name: 'Events' }).click();
    await sees(page, /message 2 from \w+/);
  });

  test('a steer is listed with its delivery, which is asked for again since no event tells of it', async () => {
    const { hub, client, open, told } = await scene();
    const talker = { command: ['sh', '-c', 'sleep 600'], steer_wait: '10ms' };
    await startSidecar(hub, { runners: { talker }, kill_grace: '100ms' });
    const { id } = await client.submit({ runner: 'talker', prompt: 'Write' });
    await hub.untilStatus(id, 'running');
    const page = await open(`/tasks/${id}`);
    await boxOf(page).fill('Shorter');
    await press(page, 'Send message');
    await sees(page.locator('.messages'), 'not delivered yet');
    expect(await told(id)).toMatchObject([{ kind: 'steer', text: 'Shorter' }]);
    expect(await boxOf(page).inputValue()).toBe('');

    await page.route('**/messages*', async (route) => {
      const json = await (await route.fetch()).json();
      await route.fulfill({ json: { ...json, items: [{ ...json.items[0], delivery: 'delivered' }] } });
    });
    await sees(page.locator('.messages'), /^delivered$/);
    await page.unrouteAll({ behavior: 'wait' });
    await client.cancel(id);
    await sees(page.locator('.messages'), 'came too late');
  });

  test('an answer that was overtaken is kept, and goes elsewhere only when the user says so', async () => {
    const { client, open, ask, asks, told } = await scene();
    const id = await ask('Routes');
    const page = await open(`/tasks/${id}`);
    await boxOf(page).fill('The old');
    await client.tell(id, { text: 'From elsewhere' });
    await sees(page, 'You began this as the answer to question 1, and that waits no more');
    await page.keyboard.type(' one');
    await page.keyboard.press('Control+Enter');

    await asks(id, 'And the name?', 2);
    await sees(page, 'the task now waits for question 3');
    await page.reload();
    await boxOf(page).press('Control+Enter');
    expect(await page.getByRole('button', { name: /^Send/ }).count()).toBe(0);
    await press(page, 'Make it the answer to question 3');
    await press(page, 'Send answer');
    await sees(page, 'Question 3 is answered');
    expect(await told(id)).toMatchObject([{ question_id: 1 }, { text: 'The old one', question_id: 3 }]);
  });

  test('a steer does not become an answer, even on a page that has not seen the question yet', async () => {
    const { client, open, submit, asks, told } = await scene();
    const id = await submit('Routes', { wait_for_answer: '3d' });
    const page = await open(`/tasks/${id}`, { expected: REFUSED });
    await boxOf(page).fill('Hurry');
    // The page reads the attempts before it shows the task anew.
    let release: () => void;
    const held = new Promise<void>((resolve) => (release = resolve));
    await page.route('**/attempts*', (route) => held.then(() => route.continue()));
    await asks(id, 'May I drop the table?');
    await press(page, 'Send message');
    await sees(page, 'now waits for an answer to question');
    release();
    await sees(page, 'The agent has asked a question since you began this message');
    expect(await boxOf(page).inputValue()).toBe('Hurry');
    expect(await told(id)).toEqual([]);
    await press(page, 'Discard it');
    await page.getByLabel('Answer to question 1').waitFor();
    expect((await client.task(id)).question_id).toBe(1);
  });

  test('a refused text stays, and becomes a follow-up if the task has ended', async () => {
    const { client, open, submit, finish } = await scene();
    const id = await submit('Routes');
    const page = await open(`/tasks/${id}`, { expected: REFUSED });
    await boxOf(page).fill('x'.repeat(17_000));
    await press(page, 'Send message');
    await sees(page.getByRole('alert'), /past the limit of 16 KiB/);
    expect(await boxOf(page).inputValue()).toHaveLength(17_000);

    await boxOf(page).fill('Add a test too');
    await finish(id);
    await page.getByRole('link', { name: 'Follow up with this text' }).click();
    await press(page, 'Submit');
    const followUp = await until(async () => (await client.thread(id).all())[1]);
    expect(followUp.spec.prompt).toBe('Add a test too');
    await page.getByRole('link', { name: /Step 1/ }).click();
    await page.getByRole('button', { name: 'Accept' }).waitFor();
    expect(await boxOf(page).count()).toBe(0);
  });

  test('there is no box for a token that only reads, or for a plain command that does not wait', async () => {
    const { client, open, ask } = await scene();
    const { token } = await client.createToken({ name: 'viewer', role: 'read' });
    const reader = await open(`/tasks/${await ask('Routes')}`, { token });
    await sees(reader, 'Old or new?');
    const { id } = await client.submit({ command: 'true', delay: '1d', wait_for_answer: '1h' });
    const plain = await open(`/tasks/${id}`);
    await sees(plain, 'This task has not started');
    expect([await boxOf(reader).count(), await boxOf(plain).count()]).toEqual([0, 0]);
  });

  test('questions lead the inbox and the review, where they are answered one after another', async () => {
    const { open, submit, fail, ask, asks, told } = await scene();
    const [first, second] = [await ask('First'), await ask('Second', 'Red or \x1b[32mgreen\x1b[0m?')];
    for (let n = 0; n < 8; n++) await fail(await submit(`Broken ${n}`));
    const page = await open('/');
    await sees(page, '10 tasks need attention');
    await sees(page.locator('.inbox li').first(), 'Red or green?');
    await sees(page.locator('.inbox li').nth(1), 'Old or new?');
    await page.getByRole('link', { name: 'See all 10' }).click();
    await sees(rowOf(page, 'Second'), 'Red or green?');

    await page.keyboard.type('gr');
    await shows(page, 'Second');
    await sees(page, '10 waiting');
    expect((await listed(page)).slice(0, 3)).toEqual(['Second', 'First', 'Broken 7']);
    expect(await page.locator('.review-bar .actions button').allTextContents()).toEqual(['Answerc']);
    await page.keyboard.type('ca red jacket');
    await page.keyboard.press('Control+Enter');
    await shows(page, 'First');
    await sees(rowOf(page, 'Second'), 'Answered');
    await sees(page, '9 waiting');
    expect(await told(second)).toMatchObject([{ text: 'a red jacket', question_id: 1 }]);

    await page.keyboard.type('cLater');
    await page.keyboard.press('Escape');
    await page.keyboard.press('j');
    await titled(page, 'Broken 7');
    await sees(rowOf(page, 'First'), 'Draft');
    expect(await told(first)).toEqual([]);
    await asks(second, 'Which size?', 2);
    await sees(rowOf(page, 'Second'), 'Which size?');
    await sees(page, '10 waiting');
  });

  test('on a phone the question and its box are on the first screen, and nothing is too wide', async () => {
    const { open, ask, told } = await scene();
    const id = await ask('Routes', `Is it ${'very_'.repeat(40)}long?`);
    const page = await open(`/tasks/${id}`, PHONE);
    const { y, height } = await page.getByRole('button', { name: 'Send answer' }).boundingBox();
    expect(y + height).toBeLessThan(PHONE.viewport.height);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(PHONE.viewport.width);
    await boxOf(page).fill('Yes');
    await page.getByRole('button', { name: 'Send answer' }).tap();
    await sees(page, 'Question 1 is answered');
    expect(await told(id)).toHaveLength(1);
  });
});
