// The command line of `npm run chaos`. The rounds run under vitest, which the test harness needs.
import { randomInt } from 'node:crypto';
import { resolve } from 'node:path';
import { InvalidArgumentError, Option, program } from 'commander';
import { startVitest } from 'vitest/node';

const STORES = ['sqlite', 'postgres'];

function positive(text) {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('It must be a whole number above 0.');
  return Number(text);
}

const { store, seed, ...options } = program
  .name('npm run chaos --')
  .description('Run tasks on real hubs and sidecars while they and their links fail, then audit every task.')
  .addOption(new Option('--store <store>', 'one store only (default: each in turn)').choices(STORES))
  .option('--tasks <count>', 'tasks in a round of commands', positive, 5_000)
  .option('--faults <count>', 'faults in a round', positive, 60)
  .addOption(new Option('--only <round>', 'one kind of round only').choices(['commands', 'workspaces']))
  .option('--hubs-only', 'only kill hubs, with their default settings; then no task may run twice')
  .option('--seed <number>', 'repeat the tasks and faults of an earlier run (default: random)', positive)
  .option('--time-limit <duration>', 'what has not ended by then is stuck (default: 10m, and 6s for each fault)')
  .parse()
  .opts();

const stores = store ? [store] : STORES;
process.env.CHAOS_OPTIONS = JSON.stringify({ ...options, stores, seed: seed ?? randomInt(1, 1e9) });
process.chdir(resolve(import.meta.dirname, '../..'));
await startVitest('test', [], { run: true, config: 'test/chaos/vitest.config.ts' });
