import { join } from 'node:path';
import type { Page } from 'playwright-core';
import { startSidecar } from '../support/index.js';
import { createRepository, type Scene } from './scenes.js';

/** Adds a real sidecar, whose runner makes real patches. */
export async function withEditor(scene: Scene) {
  const { hub, client } = scene;
  const runners = { editor: { command: [process.execPath, join(import.meta.dirname, 'fixtures/editor.js')] } };
  const [repo, sidecar] = await Promise.all([createRepository(), startSidecar(hub, { runners })]);
  return {
    ...scene,
    repo,
    /** Keeps a command from the sidecar that the test plays. */
    requires: [`agent:${sidecar.name}`],
    edit: (name: string, input: object, fields = {}) =>
      hub.run({ name, prompt: `Do ${name}`, runner: 'editor', input, workspace: { repo }, ...fields }),
    followUpsOf: async (id: string) => (await client.thread(id).all()).filter(({ spec }) => spec.follow_up_of === id),
    verdicts: (tasks: { id: string }[]) =>
      Promise.all(tasks.map(async ({ id }) => (await client.task(id)).review?.verdict)),
  };
}

export const titled = (page: Page, name: string) =>
  page.locator('.review-title').getByText(name, { exact: true }).waitFor();

/** Waits until the item is shown, and takes actions. */
export async function shows(page: Page, name: string) {
  await titled(page, name);
  await page.locator('.review-bar [aria-disabled=false]').first().waitFor();
}

export const lineOf = (page: Page, text: string) => page.locator('.diff-line', { hasText: text });
