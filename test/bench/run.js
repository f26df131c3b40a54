// npm run bench -- [peers] [processes] [fleet] [scale] [--rounds 5] [--systems REGEX]
// BENCH_PROFILE=DIR writes a CPU profile of each hub and worker there.
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { cpus, totalmem } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { fsyncMs } from './resources.js';
import { cleanUpOnExit } from './servers.js';
import { printTable } from './table.js';

const PARTS = ['peers', 'processes', 'fleet', 'scale'];
const options = { rounds: { type: 'string', default: '5' }, systems: { type: 'string', default: '' } };
const { values, positionals } = parseArgs({ options, allowPositionals: true });
const parts = positionals.length > 0 ? positionals : PARTS;
const rounds = Number(values.rounds);
if (!parts.every((part) => PARTS.includes(part)) || !(Number.isInteger(rounds) && rounds > 0)) {
  console.error(`Usage: npm run bench -- [${PARTS.join('] [')}] [--rounds N] [--systems REGEX]`);
  process.exit(2);
}

cleanUpOnExit();
const peers = join(import.meta.dirname, 'peers');
if (parts.includes('peers') && !existsSync(join(peers, 'node_modules'))) {
  execFileSync('npm', ['ci', '--ignore-scripts'], { cwd: peers, stdio: 'inherit' });
}
const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
const machine = `${cpus().length} × ${cpus()[0].model}, ${memory}, fsync ${fsyncMs().toFixed(2)} ms`;
console.log(`${machine}, Node ${process.version}; medians (ranges) of ${rounds} rounds`);
const rows = [];
for (const part of parts) rows.push(...(await (await import(`./measures/${part}.js`)).measure({ ...values, rounds })));
printTable(['measure', 'target', 'result', ''], rows);
process.exit(0);
