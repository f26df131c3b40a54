// npm run bench -- [PART...] [--rounds 5] [--systems REGEX] [--against BUILD] [--repo FOLDER] [--tasks 40]
// BENCH_PROFILE=DIR writes a CPU profile of each hub and worker there.
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { cpus, totalmem } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import * as checkpoints from './measures/checkpoints.js';
import * as compare from './measures/compare.js';
import * as fleet from './measures/fleet.js';
import * as growth from './measures/growth.js';
import * as peers from './measures/peers.js';
import * as processes from './measures/processes.js';
import * as sandbox from './measures/sandbox.js';
import * as scale from './measures/scale.js';
import * as search from './measures/search.js';
import * as setupCache from './measures/setup-cache.js';
import * as workspace from './measures/workspace.js';
import { fsyncMs } from './resources.js';
import { cleanUpOnExit } from './servers.js';
import { printTable } from './table.js';

const FULL_RUN = {
  peers: peers.measure,
  commands: processes.measureCommands,
  failures: processes.measureFailures,
  flood: processes.measureFlood,
  idle: processes.measureIdle,
  workspace: workspace.measure,
  checkpoints: checkpoints.measure,
  sandbox: sandbox.measure,
  fleet: fleet.measure,
  scale: scale.measure,
  growth: growth.measure,
  search: search.measureSearch,
  'search-drain': search.measureDrain,
};
const PARTS = { ...FULL_RUN, drain: peers.measureDrain, 'setup-cache': setupCache.measure, compare: compare.measure };
const options = {
  rounds: { type: 'string', default: '5' },
  systems: { type: 'string', default: '' },
  against: { type: 'string' },
  repo: { type: 'string', default: join(import.meta.dirname, '../..') },
  tasks: { type: 'string', default: '40' },
};
const { values, positionals } = parseArgs({ options, allowPositionals: true });
const parts = positionals.length > 0 ? positionals : Object.keys(FULL_RUN);
const rounds = Number(values.rounds);
const tasks = Number(values.tasks);
const isUsable =
  parts.every((part) => Object.hasOwn(PARTS, part)) &&
  [rounds, tasks].every((count) => Number.isInteger(count) && count > 0) &&
  parts.includes('compare') === (values.against !== undefined);
if (!isUsable) {
  const names = Object.keys(FULL_RUN).join('] [');
  const others = '[drain] [setup-cache [--repo FOLDER] [--tasks N]] [compare --against BUILD]';
  console.error(`Usage: npm run bench -- [${names}] ${others} [--rounds N] [--systems REGEX]`);
  process.exit(2);
}

cleanUpOnExit();
const peersFolder = join(import.meta.dirname, 'peers');
if ((parts.includes('peers') || parts.includes('drain')) && !existsSync(join(peersFolder, 'node_modules'))) {
  execFileSync('npm', ['ci', '--ignore-scripts'], { cwd: peersFolder, stdio: 'inherit' });
}
const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
const machine = `${cpus().length} × ${cpus()[0].model}, ${memory}, fsync ${fsyncMs().toFixed(2)} ms`;
console.log(`${machine}, Node ${process.version}; medians (ranges) of ${rounds} rounds`);
const rows = [];
for (const part of parts) rows.push(...(await PARTS[part]({ ...values, rounds, tasks })));
if (rows.length > 0) printTable(['measure', 'target', 'result', ''], rows);
process.exit(0);
