import { type Browser, type BrowserContextOptions, chromium, type Locator } from 'playwright-core';
import { expect } from 'vitest';
import { cleanEnv, findTool, onCleanup } from '../support/index.js';
import { QUIET_FLAGS } from './quiet-flags.js';

export const CHROMIUM = findTool('chromium');

export async function startBrowser() {
  const browser = await chromium.launch({ executablePath: CHROMIUM, args: QUIET_FLAGS, env: cleanEnv() });
  onCleanup(() => browser.close());
  return browser;
}

/**
 * A tab with storage of its own. Its test fails if it logs an error that is not `expected`, opens an alert, gets a
 * cookie, or asks another origin for anything.
 */
export async function openTab(
  browser: Browser,
  address: string,
  { expected, ...options }: BrowserContextOptions & { expected?: RegExp } = {},
) {
  const context = await browser.newContext(options);
  context.setDefaultTimeout(20_000);
  const page = await context.newPage();
  const faults: string[] = [];
  page.on('console', (message) => {
    if (message.type() === 'error' && !expected?.test(message.text())) faults.push(message.text());
  });
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('dialog', (dialog) => {
    faults.push(`an alert: ${dialog.message()}`);
    return dialog.dismiss();
  });
  context.on('request', (request) => {
    if (new URL(request.url()).origin !== new URL(address).origin) faults.push(`a request for ${request.url()}`);
  });
  onCleanup(async () => {
    const cookies = await context.cookies();
    await context.close();
    expect([...faults, ...cookies]).toEqual([]);
  });
  await page.goto(address);
  return page;
}

export function signInLink(hub: { url: string; token: string }, route = '/') {
  return `${hub.url}/dashboard#${route}${route.includes('?') ? '&' : '?'}token=${hub.token}`;
}

/** Waits until `within` shows the text. */
export function sees(within: Pick<Locator, 'getByText'>, text: string | RegExp) {
  return within.getByText(text).first().waitFor();
}

export function press(within: Pick<Locator, 'getByRole'>, name: string) {
  return within.getByRole('button', { name, exact: true }).click();
}
