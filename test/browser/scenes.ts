import type { Browser } from 'playwright-core';
import { beforeAll, describe, expect } from 'vitest';
import { runProcess, startHub, startPeer, tempDir, tempFile } from '../support/index.js';
import { CHROMIUM, openTab, signInLink, startBrowser } from './browser.js';

export const MARKUP = '<script>alert(1)</script><img src=x onerror=alert(2)>';
export const PHONE = { viewport: { width: 375, height: 667 }, hasTouch: true };

export const untilExists = (file) => `until [ -e '${file}' ]; do sleep 0.05; done`;

export async function createRepository() {
  const cwd = tempDir();
  tempFile('page.html', 'before\n', cwd);
  const commit = 'git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm first';
  expect((await runProcess(['sh', '-c', commit], { cwd })).code).toBe(0);
  return cwd;
}

/** A hub of its own, and a sidecar that the test plays: a task runs until the test ends it. */
async function startScene(browser: Browser, hello = {}) {
  const hub = await startHub({ wake_timeout: '10m' });
  const { client } = hub;
  const peer = await startPeer(hub, { slots: 100, runners: [{ name: 'agent', circuit: false }], ...hello });

  async function start(id: string) {
    const attempt = await peer.next('task_assign', ({ task_id }) => task_id === id);
    peer.send({ type: 'wake_result', task_id: id, generation: attempt.generation, status: 'success' });
    return attempt;
  }
  const finish = async (id: string, report = {}) => peer.finish(await start(id), report);

  return {
    hub,
    client,
    peer,
    start,
    finish,
    fail: (id: string, message = 'It broke', code = 'exit_code') =>
      finish(id, { outcome: 'failed', failure: { code, message }, result: { exit_code: 17 } }),
    submit: async (name: string, fields = {}) => (await client.submit(task(name, fields))).id,
    statuses: (ids: string[]) => Promise.all(ids.map(async (id) => (await client.task(id)).status)),
    open: (route: string, { token = hub.token, url = hub.url, ...options } = {}) =>
      openTab(browser, signInLink({ url, token }, route), options),
  };
}

export type Scene = Awaited<ReturnType<typeof startScene>>;

export function task(name: string, fields = {}) {
  return { name, runner: 'agent', prompt: 'Do it', max_retries: 0, ...fields };
}

/** Tests that share a browser. Each calls `scene` for a hub, with what its sidecar's `hello` should add. */
export function describePage(title: string, suite: (scene: (hello?: object) => Promise<Scene>) => void) {
  describe.skipIf(!CHROMIUM)(title, { tags: ['slow'] }, () => {
    let browser: Browser;
    beforeAll(async () => {
      browser = await startBrowser();
    });
    suite((hello) => startScene(browser, hello));
  });
}

export const rowOf = (page, name: string) =>
  page.locator('tr, .review-row').filter({ has: page.getByRole('link', { name, exact: true }) });

export const listed = (page) => page.locator('.row-link').allTextContents();
