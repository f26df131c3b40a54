import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Browser } from 'playwright-core';
import { beforeAll, describe, expect, test } from 'vitest';
import {
  startHub,
  startPeer,
  startProxy,
  startSidecar,
  type TestHub,
  type TestSidecar,
  tempDir,
  tempFile,
  until,
} from '../support/index.js';
import { CHROMIUM, openTab, press, sees, signInLink, startBrowser } from './browser.js';
import { createRepository, MARKUP, untilExists } from './scenes.js';

/** A headless browser never hides a tab by itself. */
function setHidden(page, hidden) {
  return page.evaluate(`Object.defineProperty(document, 'hidden', { value: ${hidden}, configurable: true });
    document.dispatchEvent(new Event('visibilitychange'))`);
}

describe.skipIf(!CHROMIUM)('the dashboard in Chromium', { tags: ['slow'] }, () => {
  let browser: Browser;
  let hub: TestHub;
  let sidecar: TestSidecar;
  beforeAll(async () => {
    [browser, hub] = await Promise.all([startBrowser(), startHub({ sweep_interval: '200ms' })]);
    sidecar = await startSidecar(hub, { checkpoint_interval: '100ms' });
  });
  const open = (route, options = {}) => openTab(browser, signInLink(hub, route), options);
  const summaryOf = (page) => page.getByRole('region', { name: 'Summary' });
  const logOf = (page) => page.getByRole('region', { name: 'Log', exact: true });

  test('signs in, submits, shows the log as it arrives, cancels and signs out', async () => {
    const page = await openTab(browser, `${hub.url}/dashboard`);
    await page.getByLabel('Token').fill(hub.token);
    await press(page, 'Sign in');

    const folder = tempDir();
    await page.getByRole('link', { name: 'Submit a task' }).click();
    const command = `echo first; ${untilExists(join(folder, 'gate'))}; printf '10%%\\r\\033[32msecond\\033[0m\\n'; sleep 300`;
    await page.getByLabel('Command', { exact: true }).fill(command);
    await press(page, 'Submit');

    await sees(logOf(page), 'first');
    expect(await logOf(page).locator('.log-row').allTextContents()).toEqual(['first']);
    await setHidden(page, true);
    await setHidden(page, false);
    tempFile('gate', '', folder);
    await sees(logOf(page).locator('.ansi-colour'), 'second');
    expect(await logOf(page).locator('.log-row').allTextContents()).toEqual(['first', 'second']);

    await press(page, 'Cancel task');
    await press(page.getByRole('dialog'), 'Cancel task');
    await sees(summaryOf(page), 'Cancelled');
    expect((await hub.client.task(page.url().split('/').at(-1))).status).toBe('cancelled');

    const other = await page.context().newPage();
    await other.goto(page.url());
    await press(other, 'Sign out');
    await page.getByLabel('Token').waitFor();
    await page.reload();
    await page.getByLabel('Token').waitFor();
  });

  test('says what is wrong with a token or a task', async () => {
    const link = signInLink({ url: hub.url, token: 'not-the-token' }, '/submit');
    const page = await openTab(browser, link, { expected: /status of 40[01]/ });
    await sees(page.getByRole('alert'), 'does not accept that token');
    await page.getByLabel('Token').fill(hub.token);
    await press(page, 'Sign in');
    await page.getByLabel('Command', { exact: true }).fill('true');
    await page.getByLabel('Timeout').fill('600');
    await press(page, 'Submit');
    await sees(page.getByRole('alert'), 'has no unit');
  });

  test('takes the token out of a link, and shows a dead letter live and retries it', async () => {
    const page = await openTab(browser, `${hub.url}/dashboard#token=${hub.token}`);
    await sees(page, 'Nothing needs you');
    expect(page.url()).toBe(`${hub.url}/dashboard#/`);

    const cwd = tempDir();
    const { id } = await hub.run({ name: 'needs its file', command: 'test -e mended', cwd, max_retries: 0 });
    await sees(page, '1 thing needs you');
    await page.getByRole('link', { name: 'See the causes' }).click();
    await sees(page, 'needs its file');
    tempFile('mended', '', cwd);
    await press(page.getByRole('navigation', { name: 'To review' }), 'Retry');
    await sees(page, 'No dead letters');
    await hub.untilStatus(id, 'completed');
  });

  test('drains and resumes an agent, and says why a task waits meanwhile', async () => {
    const page = await open('/agents');
    await press(page, 'Drain');
    await sees(page, 'Draining');
    expect(await hub.client.agent(sidecar.name)).toMatchObject({ status: 'draining' });

    const { id, waiting } = await hub.client.task((await hub.client.submit({ command: 'true' })).id);
    await page.keyboard.type('gt');
    await sees(page, waiting.message);
    await page.keyboard.type('ga');
    await press(page, 'Resume');
    await hub.untilStatus(id, 'completed');
  });

  test("shows markup in a task's name, log, result, checks, patch and artifacts as text", async () => {
    const { id } = await hub.run({
      name: MARKUP,
      labels: { note: MARKUP },
      command: `echo '${MARKUP}' | tee page.html '<b>.html'`,
      workspace: { repo: await createRepository() },
      verify: ['cat page.html'],
      artifacts: ['*.html'],
    });
    const page = await open('/tasks');
    const showsAsText = async (selector, text = MARKUP) => {
      await page.locator(selector).filter({ hasText: text }).first().waitFor({ state: 'attached' });
      expect(await page.locator('main script, main img').count()).toBe(0);
    };
    await showsAsText('.row-link');
    await page.getByRole('link', { name: MARKUP }).click();
    await showsAsText('h1');
    await showsAsText('.log-row');
    for (const [tab, selector] of Object.entries({ Result: 'pre', Checks: 'details pre', Patch: '.diff-line.added' })) {
      await page.getByRole('link', { name: tab }).click();
      if (tab === 'Checks') await page.locator('summary', { hasText: 'cat page.html' }).click();
      await showsAsText(selector);
    }
    await page.getByRole('link', { name: 'Artifacts' }).click();
    await showsAsText('td', '<b>.html');
    const download = page.waitForEvent('download');
    await press(page.getByRole('row', { name: 'page.html' }), 'Download');
    expect(readFileSync(await (await download).path(), 'utf8')).toBe(`${MARKUP}\n`);
    expect(page.url()).toBe(`${hub.url}/dashboard#/tasks/${id}?tab=artifacts`);
  });

  test("shows a running task's checkpoints as they come, and follows it up before it ends", async () => {
    const gates = tempDir();
    const command = `echo aside > page.html; git stash push -qm '${MARKUP}'; echo first > page.html
      ${untilExists(join(gates, 'edit'))}; echo second > page.html; ${untilExists(join(gates, 'end'))}`;
    const { id } = await hub.client.submit({ name: 'editing', command, workspace: { repo: await createRepository() } });
    const page = await open(`/tasks/${id}?tab=patch`);
    await sees(page.locator('.diff-line.added'), 'first');
    await sees(page, /It was saved .*; the attempt is still running/);
    await sees(page.locator('.asides'), `muster fetch ${id.slice(-8)} --generation 1`);
    await sees(page.locator('.asides'), MARKUP);
    tempFile('edit', '', gates);
    await sees(page.locator('.diff-line.added'), 'second');

    await page.getByRole('link', { name: 'Follow up' }).click();
    await sees(page, 'It waits for that task');
    await page.getByLabel('Command', { exact: true }).fill('cat page.html');
    await page.getByLabel('Branch or commit').fill('HEAD');
    await press(page, 'Submit');
    await sees(page, 'Waiting: dependency');
    tempFile('end', '', gates);
    await sees(logOf(page), 'second');
    await page.goto(`${hub.url}/dashboard#/tasks/${id}?tab=patch`);
    await sees(page.locator('.diff-line.added'), 'second');
    expect(await page.getByText('This is a checkpoint').count()).toBe(0);
  });

  test('tells no checkpoint from no change, shows links, and retries with a higher budget', async () => {
    const peer = await startPeer(hub, { runners: [{ name: 'costly' }] });
    const defaults = { runner: 'costly', workspace: { repo: '/app' }, max_cost_usd: 2 };
    const batch = await hub.client.submitBatch({ defaults, tasks: [{ name: 'plan' }, { starts_from: ['plan'] }] });
    const [id] = batch.task_ids;
    const attempt = await peer.accept();
    const page = await open(`/tasks/${id}?tab=patch`, { expected: /status of 400/ });
    await sees(page, 'No checkpoint yet');
    const warnings = [{ code: 'work_not_saved', message: 'The disk is full.' }];
    await peer.finish(attempt, { outcome: 'partial_pass', result: { warnings }, usage: { cost_usd: 2.5 } });
    await peer.close();
    await sees(page, 'The hub lacks some of its work');
    await sees(page, 'This attempt left no patch');

    await page.goto(`${hub.url}/dashboard#/tasks?batch_id=${batch.id}`);
    await sees(page, 'Starts from plan');
    const dialog = page.getByRole('dialog');
    await press(page, 'Retry batch');
    await press(dialog, 'Retry batch');
    await sees(dialog.getByRole('alert'), `${id} has cost $2.5`);

    await page.goto(`${hub.url}/dashboard#/tasks/${id}`);
    await press(page, 'Retry');
    await dialog.getByLabel('Timeout').fill('90');
    await press(dialog, 'Retry');
    await sees(dialog.getByRole('alert'), 'has no unit');
    await dialog.getByLabel('Timeout').fill('90m');
    await press(dialog, 'Retry');
    expect((await hub.untilStatus(id, 'queued')).spec).toMatchObject({ max_cost_usd: 4.5, timeout: '90m' });
    await hub.client.cancel(id);
    await hub.client.removeAgent(peer.name);
  });

  test('offers each role only what it may do, and signs a revoked token out', async () => {
    const dead = await hub.run({ command: 'false', max_retries: 0 });
    const batch = await hub.client.submitBatch({ tasks: [{ name: 'later', command: 'true', delay: '1d' }] });
    const views = {
      '/': 'Throughput',
      [`/tasks?batch_id=${batch.id}`]: '1 queued',
      [`/tasks/${batch.task_ids[0]}`]: 'Waiting: scheduled',
      [`/tasks/${dead.id}?tab=request`]: 'Fields',
      '/dead-letters': dead.id.slice(-8),
      '/agents': 'Time to recover',
    };
    const page = await open('/', { expected: /401/ });
    const offeredTo = async (role) => {
      const { id, token } = await hub.client.createToken({ name: `${role}-user`, role });
      await page.goto(signInLink({ url: hub.url, token }));
      await sees(page, `${role}-user`);
      const offered = new Set();
      for (const [route, text] of Object.entries(views)) {
        await page.goto(`${hub.url}/dashboard#${route}`);
        await sees(page, text);
        for (const label of await page
          .locator('main :is(button, [href^="#/submit"]):not(.review-bar *)')
          .allTextContents())
          offered.add(label);
      }
      await hub.client.revokeToken(id);
      await sees(page, 'no longer accepts this token');
      return [...offered].filter((label) => !label.startsWith('Download')).sort();
    };
    const ofSubmit = [
      'Cancel batch',
      'Cancel task',
      'Follow up',
      'Retry',
      'Retry all',
      'Retry these',
      'Retry with changes',
      'Set cap',
      'Submit a task',
    ];
    expect(await offeredTo('read')).toEqual([]);
    expect(await offeredTo('submit')).toEqual(ofSubmit);
    const ofMaintain = [...ofSubmit, 'Accept', 'Reject'].sort();
    expect(await offeredTo('maintain')).toEqual(ofMaintain);
    expect(await offeredTo('admin')).toEqual([...ofMaintain, 'Drain', 'Limit', 'Pause queue'].sort());
  });

  test('each action on many tasks, an agent or the queue changes what it names and nothing else', async () => {
    const hub = await startHub();
    const { client } = hub;
    const runners = { broken: { command: ['sh', '-c', 'echo connection refused >&2; exit 1'] } };
    const agent = await startSidecar(hub, { runners });
    const causes = [
      { command: 'sleep 30', timeout: '50ms' },
      { command: 'false' },
      ...Array(2).fill({ runner: 'broken' }),
    ];
    const dead = await Promise.all(causes.map((task) => hub.run({ ...task, max_retries: 0 })));
    const later = { command: 'true', delay: '1d' };
    const batch = await client.submitBatch({ tasks: [later] });
    const ids = [...dead.map(({ id }) => id), ...batch.task_ids, (await client.submit(later)).id];
    const statuses = async () => (await Promise.all(ids.map((id) => client.task(id)))).map(({ status }) => status);
    await agent.stop();

    const { token } = await client.createToken({ name: 'submitter', role: 'submit' });
    const page = await openTab(browser, signInLink({ url: hub.url, token }, '/agents'));
    await sees(page, 'Circuit open');
    await sees(page, 'Went offline');
    expect(await page.locator('main button').count()).toBe(0);
    const act = async (label, done, within = page) => {
      await press(within, label);
      await press(page.getByRole('dialog'), label);
      await sees(page.getByRole('status'), done);
      await press(page, 'Dismiss');
    };
    const [DEAD, QUEUED] = ['dead_letter', 'queued'];

    await page.goto(`${hub.url}/dashboard#/tasks?batch_id=${batch.id}`);
    await press(page, 'Cancel batch');
    await press(page, 'Go back');
    await act('Cancel batch', 'The batch is cancelled');
    expect(await statuses()).toEqual([DEAD, DEAD, DEAD, DEAD, 'cancelled', QUEUED]);
    await act('Retry batch', '1 task was queued again');
    expect(await statuses()).toEqual([DEAD, DEAD, DEAD, DEAD, QUEUED, QUEUED]);

    await client.cancel(ids[5]);
    await page.goto(`${hub.url}/dashboard#/dead-letters`);
    await press(page, 'Retry all');
    await press(page, 'Go back');
    await act('Retry these', 'queued again', page.locator('.review-rows section', { hasText: 'sleep 30' }));
    expect(await statuses()).toEqual([QUEUED, DEAD, DEAD, DEAD, QUEUED, 'cancelled']);
    await act('Retry all', 'queued again');
    expect(await statuses()).toEqual([QUEUED, QUEUED, QUEUED, QUEUED, QUEUED, 'cancelled']);

    await page.goto(signInLink(hub));
    await press(page, 'Pause queue');
    await until(async () => (await client.dashboard()).paused);
    await press(page, 'Resume queue');
    await until(async () => !(await client.dashboard()).paused);

    await page.goto(`${hub.url}/dashboard#/agents`);
    await press(page, 'Reset circuits');
    await sees(page.getByRole('status'), 'are closed');
    expect((await client.agent(agent.name)).runners).toContainEqual(
      expect.objectContaining({ name: 'broken', circuit: expect.objectContaining({ state: 'closed' }) }),
    );
    await act('Remove', 'is removed');
    expect(await client.agents().all()).toEqual([]);
  });

  test('says so when one list is out of date although the hub answers', async () => {
    const page = await open('/tasks', { expected: /504/ });
    await hub.client.submit({ name: 'listed before', command: 'true', delay: '1d' });
    await sees(page, 'listed before');
    await page.route(/api\/tasks\?/, (route) => route.fulfill({ status: 504 }));
    await hub.client.submit({ name: 'listed late', command: 'true', delay: '1d' });
    await sees(page.getByRole('alert'), 'out of date');
    await page.unrouteAll();
    await hub.client.submit({ command: 'true', delay: '1d' });
    await page.getByRole('alert').waitFor({ state: 'detached' });
    await sees(page, 'listed late');
  });

  test('goes on with the log of an attempt that was given up and then revived', async () => {
    const proxy = await startProxy(hub);
    const far = await startSidecar(hub, { hub: proxy.url });
    const cwd = tempDir();
    const command = `echo before; ${untilExists('gate')}; echo after`;
    const { id } = await hub.client.submit({ command, cwd, requires: [`agent:${far.name}`], stuck_after: '100ms' });
    await hub.untilStatus(id, 'running');
    const page = await open(`/tasks/${id}`);
    await sees(logOf(page), 'before');
    proxy.cut();
    await page.getByText('Streaming…').waitFor({ state: 'detached' });
    await sees(summaryOf(page), 'Queued');
    proxy.restore();
    await sees(summaryOf(page), 'Running');
    tempFile('gate', '', cwd);
    await sees(logOf(page), 'after');
    await far.stop();
    await hub.client.removeAgent(far.name);
  });

  test('keeps filters and the page in the address', async () => {
    const tasks = Array.from({ length: 60 }, (_, n) => ({ name: `paged ${n}.`, command: 'true', delay: '1d' }));
    const { task_ids } = await hub.client.submitBatch({ tasks });
    const page = await open('/tasks');
    const untilListed = (count) => until(async () => (await page.locator('.row-link').count()) === count);
    await page.getByRole('searchbox').fill('PAGED');
    await page.waitForURL(/q=PAGED/);
    await sees(page, '50 shown');
    await page.getByRole('link', { name: 'Older' }).click();
    await untilListed(10);
    await page.reload();
    await untilListed(10);
    await page.getByRole('searchbox').fill(task_ids[7].slice(-8));
    await untilListed(1);
    await sees(page, 'paged 7.');
  });

  test('goes to the search for tasks on "/", from a view that has none', async () => {
    const page = await open('/');
    await sees(page, 'Throughput');
    await page.keyboard.press('/');
    await page.locator('input[type=search]:focus').waitFor();
    await page.keyboard.type('go');
    await page.waitForURL(/#\/tasks\?q=go$/);
  });

  test("keeps all of a runner's health on a phone's screen", async () => {
    const page = await open('/agents', { viewport: { width: 375, height: 700 } });
    const { x, width } = await page.locator('[data-title="Time to recover"]').first().boundingBox();
    expect(x + width).toBeLessThanOrEqual(375);
  });

  test('reaches every line of a log that is taller than an element can be, on a phone', async () => {
    const { id } = await hub.run({ command: 'echo top; yes | head -n 1000000; echo needle; yes | head -n 999999' });
    const page = await open(`/tasks/${id}`, { viewport: { width: 375, height: 700 } });
    const isInView = (line) =>
      until(async () => {
        const [row, view] = [
          await page.locator(`[data-line="${line}"]`).boundingBox(),
          await logOf(page).boundingBox(),
        ];
        return row.y >= view.y && row.y + row.height <= view.y + view.height;
      });
    await isInView(2_000_001);
    expect(await page.locator('.log-row').count()).toBeLessThan(200);
    await page.getByRole('searchbox').fill('needle');
    await page.keyboard.press('Enter');
    await isInView(1_000_002);
    await logOf(page).press('Home');
    await isInView(1);
    expect(await page.evaluate('document.documentElement.scrollWidth <= innerWidth')).toBe(true);
  });

  test('says so when it loses the hub, and carries on with the log when it is back', async () => {
    const proxy = await startProxy(hub);
    const cwd = tempDir();
    const { id } = await hub.client.submit({ command: `echo before; ${untilExists('gate')}; echo after`, cwd });
    const link = signInLink({ url: proxy.url, token: hub.token }, `/tasks/${id}`);
    const page = await openTab(browser, link, { expected: /net::ERR_/ });
    await sees(logOf(page), 'before');
    await proxy.cut();
    await sees(page.getByRole('alert'), 'Lost the hub');
    tempFile('gate', '', cwd);
    await hub.untilStatus(id, 'completed');
    await proxy.restore();
    await page.getByRole('alert').waitFor({ state: 'detached' });
    await sees(summaryOf(page), 'Completed');
    await sees(logOf(page), 'after');
    expect(await logOf(page).locator('.log-row').allTextContents()).toEqual(['before', 'after']);
  });
});
