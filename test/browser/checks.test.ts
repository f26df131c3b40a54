import { expect, test } from 'vitest';
import { startSidecar, tempDir } from '../support/index.js';
import { sees } from './browser.js';
import { createRepository, describePage } from './scenes.js';

const roundOf = (page, title) => page.locator('section', { has: page.getByRole('heading', { name: title }) });
async function checksOf(page, title) {
  await roundOf(page, title).waitFor();
  return roundOf(page, title).locator('summary').allTextContents();
}

describePage('the Checks tab', (scene) => {
  test('shows the baseline and every round, with each verdict, exit code and time, and the guards', async () => {
    const { hub, open } = await scene();
    const secondTime = 'if [ -e tried ]; then echo after > page.html; else touch tried; fi';
    await startSidecar(hub, { runners: { mender: { command: ['sh', '-c', secondTime] } } });
    const { id } = await hub.run({
      runner: 'mender',
      prompt: 'Mend it',
      workspace: { repo: await createRepository() },
      verify: ['grep after page.html', 'true'],
      verify_first: true,
      must_change: true,
    });
    const page = await open(`/tasks/${id}?tab=checks`);
    await sees(page, 'red → green');
    const check = (start) => expect.stringMatching(new RegExp(`^${start} · [\\d.]+m?s$`));
    const guard = expect.stringMatching(/^Passedmust_changeguard/);
    expect(await checksOf(page, 'After iteration 2')).toEqual(
      expect.arrayContaining([check('Passedgrep after page.htmlfailed beforeexit 0'), guard]),
    );
    expect(await checksOf(page, 'After iteration 1')).toEqual(
      expect.arrayContaining([check('Failedgrep after page.htmlexit 1'), check('Passedtrueexit 0')]),
    );
    expect(await checksOf(page, 'Before the run')).toHaveLength(2);
    await sees(page.getByRole('region', { name: 'Summary' }), '2 files +1 −1');
  });

  test('says that checks are running, and then which one the deadline cut off', async () => {
    const { hub, client, open } = await scene();
    const sidecar = await startSidecar(hub);
    const page = await open('/');
    const verify = ['true', 'echo began; sleep 300', 'echo never'];
    const requires = [`agent:${sidecar.name}`];
    const { id } = await client.submit({ command: 'true', verify, timeout: '8s', max_retries: 0, requires });
    await page.goto(`${hub.url}/dashboard#/tasks/${id}?tab=checks`);
    await sees(page, 'The checks are running');
    expect(await checksOf(page, 'After iteration 1')).toEqual([
      expect.stringMatching(/^Passedtrue/),
      expect.stringMatching(/^Was cut offecho began/),
      'Did not runecho never',
    ]);
    await sees(page.locator('details pre'), 'began');
  });

  test("says that a runner's own checks are running, and that their sidecar has gone", async () => {
    const { hub, open } = await scene();
    const runners = { checked: { command: ['true'], verify: [`while [ -d '${tempDir()}' ]; do sleep 0.05; done`] } };
    const sidecar = await startSidecar(hub, { runners });
    const { id } = await hub.client.submit({ runner: 'checked', prompt: 'Do it' });
    const page = await open(`/tasks/${id}?tab=checks`);
    await sees(page, 'The checks are running');
    await sidecar.kill();
    const offline = `Its sidecar ${sidecar.name} is offline`;
    await sees(page.locator('.notice'), offline);
    await sees(page.locator('.empty'), 'Its sidecar is offline');
    await page.goto(`${hub.url}/dashboard#/tasks`);
    await sees(page.getByRole('row'), offline);
    for (const args of [['ls'], ['show', id]]) expect((await hub.cli(args)).stdout).toContain(offline);
  });

  test('claims no more than an older sidecar, or a running attempt, has told', async () => {
    const { hub, peer, open, submit, start } = await scene();
    const id = await submit('checked', { verify: ['npm test'], workspace: { repo: '/app' } });
    const attempt = await start(id);
    const page = await open(`/tasks/${id}`);
    const shows = async (tab, text) => {
      await page.goto(`${hub.url}/dashboard#/tasks/${id}?tab=${tab}`);
      await sees(page.locator('.empty'), text);
    };
    await shows('patch', 'No checkpoint yet');
    await shows('result', 'still running');
    await shows('checks', 'still running');
    const phases = ['run', 'verify'].map((name) => ({ name, duration_ms: 5 }));
    await peer.finish(attempt, {
      outcome: 'failed',
      failure: { code: 'timeout', message: 'Late' },
      result: {},
      phases,
    });
    await shows('checks', 'The checks were cut off');
  });
});
