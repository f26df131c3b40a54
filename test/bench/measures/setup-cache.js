// Tasks that each install a real repository's packages, with and without the setup cache. Each run has a new sidecar,
// so the time with the cache includes filling it.
import { resolve } from 'node:path';
import { startRegistry } from '../registry.js';
import { makeFolder, removeFolder, until } from '../servers.js';
import { interleave, paired, printTable, spread, target } from '../table.js';
import { withFleet } from './processes.js';

/** Install scripts may compile, which would flatter the cache, and may download from anywhere. */
const INSTALL = 'npm ci --ignore-scripts';
const CACHED = { run: INSTALL, cache: { paths: ['node_modules'], key: ['package-lock.json', 'package.json'] } };
/** It prints the same only if the same files are there. */
const COMMAND = 'find node_modules ! -type d | sort | cksum';
const LONGEST_RUN_MS = 3 * 3_600_000;

async function timeTasks(client, task, count) {
  const startedAt = performance.now();
  const { id } = await client.submitBatch({ tasks: Array(count).fill(task) });
  await until(async () => (await client.batch(id)).status === 'ended', 'the tasks', 250, LONGEST_RUN_MS);
  const seconds = (performance.now() - startedAt) / 1_000;
  const outputs = new Set();
  let installs = 0;
  for (const each of await client.tasks({ batch_id: id }).all()) {
    const { status, failure, result } = await client.task(each.id);
    if (status !== 'completed') throw new Error(`a task ended as ${status}: ${JSON.stringify(failure)}`);
    outputs.add(result.output);
    if ((await client.logText(each.id)).includes(`Setup: ${INSTALL}`)) installs++;
  }
  return { seconds, installs, files: [...outputs].join() };
}

async function runTasks({ repo, tasks, registry }, step, isSandboxed) {
  // Without a sandbox the tasks share npm's own cache, as they would in a user's home.
  const npmCache = makeFolder();
  const env = {
    npm_config_registry: `http://${registry.host}`,
    // Or else the addresses in a lock file would be used.
    npm_config_replace_registry_host: 'always',
    ...Object.fromEntries(['audit', 'fund', 'update_notifier'].map((name) => [`npm_config_${name}`, 'false'])),
    ...(!isSandboxed && { npm_config_cache: npmCache, HOME: npmCache }),
  };
  const task = { command: COMMAND, setup: [step], workspace: { repo }, env, timeout: '1h', max_retries: 0 };
  const flags = isSandboxed ? ['--sandbox', JSON.stringify({ network: [registry.host] })] : [];
  const figures = await withFleet(({ client }) => timeTasks(client, task, tasks), undefined, flags);
  removeFolder(npmCache);
  return figures;
}

export async function measure({ rounds, systems, repo, tasks }) {
  const registry = await startRegistry(repo);
  const subject = { repo: resolve(repo), tasks, registry };
  const places = ['sandboxed', 'plain'].filter((place) => new RegExp(systems).test(place));
  const [rows, targets] = [[], []];
  for (const place of places) {
    const { uncached, cached } = await interleave(rounds, {
      uncached: () => runTasks(subject, INSTALL, place === 'sandboxed'),
      cached: () => runTasks(subject, CACHED, place === 'sandboxed'),
    });
    if (new Set([...uncached, ...cached].flatMap(({ files }) => files.split(','))).size !== 1)
      throw new Error('the tasks did not all get the same files');
    const [slow, quick] = [uncached, cached].map((figures) => figures.map(({ seconds }) => seconds));
    rows.push([place, spread(slow, ' s'), spread(quick, ' s'), spread(cached.map(({ installs }) => installs))]);
    const title = `${tasks} ${place} tasks with \`${INSTALL}\` end sooner with the setup cache`;
    targets.push(target(title, paired(slow, quick), '×', { atLeast: 4 }));
  }
  registry.stop();
  printTable(
    [`${tasks} tasks, ${registry.packages} locked packages`, 'no cache', 'with the cache', 'installs with the cache'],
    rows,
  );
  return targets;
}
