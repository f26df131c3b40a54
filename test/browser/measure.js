// Prints the figures in docs/dashboard.md: node test/browser/measure.js [--build dist] [--chromium /usr/bin/chromium]
// [--only logs|transcript|tasks]
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { chromium } from 'playwright-core';
import { QUIET_FLAGS } from './quiet-flags.js';

const { values: options } = parseArgs({
  options: {
    build: { type: 'string', default: 'dist' },
    chromium: { type: 'string', default: '/usr/bin/chromium' },
    only: { type: 'string' },
  },
});
const load = (path) => import(resolve(options.build, path));
const { startHub } = await load('hub/src/index.js');
const { loadHubSettings } = await load('hub/src/settings.js');
const { startSidecar } = await load('sidecar/src/index.js');
const { createClient } = await load('shared/client/index.js');
const { createLogger } = await load('shared/src/node/logger.js');

const LOG_BYTES = 32 * 1024 * 1024 - 16;
const LOGS = {
  'coloured lines': `yes "$(printf '\\033[32mok\\033[0m %070d' 0)"`,
  'two-byte lines': 'yes',
  'one line': "yes | tr '\\n' x",
  'a progress bar': "yes 'step 50% [=====     ]' | tr '\\n' '\\r'",
};

/** The processor time of the page's main thread. */
async function pageCpuMs() {
  const { metrics } = await devtools.send('Performance.getMetrics');
  return metrics.find(({ name }) => name === 'ThreadTime').value * 1_000;
}

async function timed(name, work) {
  const [start, cpuBefore] = [performance.now(), await pageCpuMs()];
  const result = await work();
  console.log(
    `${name}: ${Math.round(performance.now() - start)} ms; page CPU ${Math.round((await pageCpuMs()) - cpuBefore)} ms`,
  );
  return result;
}

/** Runs in the page: scrolls the log for 120 frames, and gives the times between them. */
async function scrollFrames() {
  const log = document.querySelector('.log');
  const gaps = [];
  let last = await new Promise(requestAnimationFrame);
  while (gaps.length < 120) {
    log.scrollTop -= 120;
    const now = await new Promise(requestAnimationFrame);
    gaps.push(now - last);
    last = now;
  }
  return gaps.sort((a, b) => a - b);
}

async function measureLog(page, client, name, command) {
  const { id } = await client.submit({ command: `${command} | head -c ${LOG_BYTES}; echo; echo the-end` });
  await client.wait(id);
  if ((await client.logText(id)).length < LOG_BYTES) console.log('The hub holds less than was printed');
  await page.evaluate('longest = 0');
  await timed(`32 MiB of ${name}, until its end shows`, async () => {
    await page.evaluate(`location.hash = '/tasks/${id}'`);
    await page.locator(`.crumbs :text("${id}")`).waitFor();
    await page.locator('.log').getByText('the-end').waitFor();
  });
  const gaps = await timed('  scrolling for 120 frames', () => page.evaluate(scrollFrames));
  const longest = await page.evaluate('longest');
  console.log(
    `  frames: median ${gaps[60].toFixed(0)} ms, p95 ${gaps[114].toFixed(0)} ms; longest stall ${longest} ms`,
  );
}

async function measureLogs(page, client) {
  await startAgent('printer', { allow_commands: true });
  for (const [name, command] of Object.entries(LOGS)) await measureLog(page, client, name, command);
}

async function measureTranscript(page, client) {
  const command = [process.execPath, join(import.meta.dirname, 'long-talker.js')];
  await startAgent('talker', { runners: { talker: { preset: 'claude', command } } });
  const { id } = await client.submit({ runner: 'talker', prompt: 'Talk' });
  await client.wait(id);
  const entries = await client.transcript(id);
  const size = `${(JSON.stringify(entries).length / 2 ** 20).toFixed(1)} MiB in ${entries.length} entries`;
  await page.evaluate('longest = 0');
  await timed(`A transcript of ${size}`, async () => {
    await page.evaluate(`location.hash = '/tasks/${id}?tab=transcript'`);
    await page.getByText('step 0.').waitFor();
  });
  await timed('  its last page', async () => {
    await page.getByRole('button', { name: 'Last' }).click();
    await page.getByText('step 6999.').waitFor();
  });
  await timed('  a search, with the pause after typing', async () => {
    await page.getByRole('searchbox').fill('end 3456.');
    await page.getByText('step 3456.').waitFor();
  });
  console.log(`  longest stall ${await page.evaluate('longest')} ms`);
}

async function measureTasks(page, client) {
  for (let from = 0; from < 100_000; from += 10_000) {
    const tasks = Array.from({ length: 10_000 }, (_, n) => ({ name: `task ${from + n}.`, runner: 'nothing' }));
    await client.submitBatch({ tasks });
  }
  const shows = (route, text) =>
    timed(`100,000 tasks, #${route}`, async () => {
      await page.evaluate(`location.hash = '${route}'`);
      await page.getByText(text).first().waitFor();
    });
  await shows('/', 'Throughput');
  await shows('/tasks', 'task 99999.');
  await shows('/tasks?q=task 7.', 'task 7.');
  await shows('/', 'Throughput');

  let requests = 0;
  page.on('request', () => requests++);
  await page.evaluate('longest = 0');
  await timed('  draining them with the overview open', async () => {
    await startAgent('drainer', { slots: 64, runners: { nothing: async () => ({}) } });
    for (const batch of await client.batches().all()) await client.waitBatch(batch.id);
  });
  console.log(`  ${requests} requests; longest stall ${await page.evaluate('longest')} ms`);
  await shows('/tasks?status=completed', 'task 99999.');
}

const folder = mkdtempSync(join(tmpdir(), 'muster-measure-'));
const hub = await startHub(
  loadHubSettings({ flags: { port: 0, data_dir: join(folder, 'hub') } }),
  createLogger('hub', 'error'),
);
const access = { hub: hub.url, token: hub.adminToken };
const sidecars = [];
const startAgent = async (name, settings) =>
  sidecars.push(await startSidecar({ ...access, ...settings, name, data_dir: join(folder, name), log_level: 'error' }));
const browser = await chromium.launch({ executablePath: options.chromium, args: QUIET_FLAGS });
const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
const devtools = await page.context().newCDPSession(page);
try {
  const client = createClient(access);
  await devtools.send('Performance.enable');
  page.setDefaultTimeout(120_000);
  await page.goto(`${hub.url}/dashboard#token=${hub.adminToken}`);
  // A browser reports only tasks of 50 ms or more.
  await page.evaluate(`new PerformanceObserver((list) => {
    longest = Math.max(globalThis.longest ?? 0, ...list.getEntries().map((entry) => entry.duration));
  }).observe({ type: 'longtask' })`);
  const parts = { logs: measureLogs, transcript: measureTranscript, tasks: measureTasks };
  for (const [name, measure] of Object.entries(parts)) if ((options.only ?? name) === name) await measure(page, client);
} finally {
  await browser.close();
  for (const sidecar of sidecars) await sidecar.stop();
  await hub.stop();
  rmSync(folder, { recursive: true });
}
