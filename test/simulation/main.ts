import { availableParallelism } from 'node:os';
import { Command, InvalidArgumentError, Option } from 'commander';
import { search } from './search.js';
import { scenarioOf, shrink } from './seeds.js';
import { simulate } from './simulate.js';

function wholeNumber(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('It must be a whole number from 1 to 999999999.');
  return Number(text);
}

async function replay(seed: number, shrinks: boolean): Promise<boolean> {
  const scenario = shrinks ? await shrink(seed) : scenarioOf(seed);
  const { violation, story } = await simulate(scenario);
  console.log(`${scenario.hubs} hubs; machines ${JSON.stringify(scenario.machines)}\n${story.join('\n')}`);
  console.log(violation === undefined ? `Seed ${seed} passes` : `Seed ${seed} fails: ${violation}`);
  return violation === undefined;
}

const options = new Command('npm run simulate --')
  .option('--seeds <count>', 'how many seeds to run', wholeNumber, 1_000)
  .option('--from <seed>', 'the first of them', wholeNumber, 1)
  .option('--jobs <count>', 'how many processes share them', wholeNumber, availableParallelism())
  .addOption(
    new Option('--seed <seed>', 'run one seed, and print all that happens')
      .argParser(wholeNumber)
      .conflicts(['seeds', 'from', 'jobs']),
  )
  .addOption(
    new Option('--shrink', 'with --seed, first cut a failing scenario down').conflicts(['seeds', 'from', 'jobs']),
  )
  .parse()
  .opts<{ seeds: number; from: number; jobs: number; seed?: number; shrink?: true }>();
const passes = options.seed === undefined ? search(options) : replay(options.seed, options.shrink === true);
process.exitCode = (await passes) ? 0 : 1;
