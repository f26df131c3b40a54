// Runs a hub and three sidecars in this process, on a folder that is removed at the end, and gives them sample work.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';
import { createRepository, SIDECARS } from './fleet.js';
import { keepBusy, submitSamples } from './workload.js';

const { values: options } = parseArgs({
  options: {
    port: { type: 'string', default: '0' },
    build: { type: 'string', default: join(import.meta.dirname, '../dist') },
  },
});
const load = (path) => import(pathToFileURL(resolve(options.build, path)).href);

async function runDemo(folder, stops) {
  const { stopRequested } = await load('cli/src/signals.js');
  const stopping = stopRequested();
  const { startHub } = await load('hub/src/index.js');
  const { loadHubSettings } = await load('hub/src/settings.js');
  const { startSidecar } = await load('sidecar/src/index.js');
  const { createClient } = await load('shared/client/index.js');
  const { createLogger } = await load('shared/src/node/logger.js');

  const flags = { port: options.port, data_dir: join(folder, 'hub'), circuit_reset: '30m', monthly_budget_usd: 250 };
  const hub = await startHub(loadHubSettings({ flags }), createLogger('hub', 'error'));
  stops.push(() => hub.stop());
  const admin = createClient({ hub: hub.url, token: hub.adminToken });
  // The page shows the token's name on every view.
  const { token } = await admin.createToken({ name: 'demo-with-sample-costs', role: 'admin' });
  for (const settings of SIDECARS) {
    const data_dir = join(folder, settings.name);
    const sidecar = await startSidecar({ ...settings, hub: hub.url, token, data_dir, log_level: 'error' });
    stops.push(() => sidecar.stop());
  }

  // The samples have a token of their own, so that `last` is the user's own last task.
  const samples = await admin.createToken({ name: 'samples', role: 'submit' });
  const client = createClient({ hub: hub.url, token: samples.token });
  const { repo, clone } = createRepository(folder);
  await submitSamples(client, repo);
  stops.push(keepBusy(client));
  const { commandText } = await load('shared/src/shell.js');
  const muster = commandText([process.execPath, resolve(options.build, 'cli/src/main.js')]);
  console.log(`Review    ${hub.url}/dashboard#/review?token=${token}
Overview  ${hub.url}/dashboard#/?window=15m&token=${token}

Or try the whole loop in another terminal, in a clone of the sample shop:

  ${commandText(['cd', clone])}
  export MUSTER_HUB=${hub.url} MUSTER_TOKEN=${token}
  muster() { ${muster} "$@"; }

  cat muster.yaml
  muster run "Mend the failing price checks"
  muster review
  muster apply last               # into your files; or, onto the shop's main:
  muster land last
  muster tell "Sample: Add tax to the receipt" "Once, on the total"

In a repository of your own, "muster init" writes that muster.yaml.

The runs are real, but the runners are the sample scripts in demo/samples. They call no model, and the
tokens and costs that they report are samples: nothing is spent. Ctrl-C stops it all and removes ${folder}.`);
  await Promise.race([stopping, new Promise((hangUp) => process.once('SIGHUP', hangUp))]);
}

const folder = mkdtempSync(join(tmpdir(), 'muster-demo-'));
const stops = [];
process.on('exit', () => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
try {
  await runDemo(folder, stops);
} catch (error) {
  const advice = error.code === 'ERR_MODULE_NOT_FOUND' ? '; run "npm run build" first' : '';
  console.error(`The demo could not start: ${error.message}${advice}`);
  process.exitCode = 1;
}
for (const stop of stops.reverse()) await stop();
