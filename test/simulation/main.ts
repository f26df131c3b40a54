import { Command, InvalidArgumentError, Option } from 'commander';
import { describeFailure, scenarioOf, shrink } from './seeds.js';
import { simulate } from './simulate.js';

const PROGRESS_EVERY = 1_000;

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

async function search(from: number, seeds: number): Promise<boolean> {
  const situations = new Map<string, number>();
  let failed = 0;
  for (let done = 1; done <= seeds; done++) {
    const seed = from + done - 1;
    const { violation, reached } = await simulate(scenarioOf(seed));
    for (const situation of reached) situations.set(situation, (situations.get(situation) ?? 0) + 1);
    if (violation !== undefined) {
      failed++;
      console.log(describeFailure(seed, violation));
    }
    if (done % PROGRESS_EVERY === 0 && done < seeds) console.log(`${done} of ${seeds} seeds have run`);
  }
  console.log('Seeds that reached each situation:');
  for (const [situation, count] of [...situations].sort()) console.log(`${String(count).padStart(8)}  ${situation}`);
  console.log(`${seeds - failed} of ${seeds} seeds pass, from seed ${from}`);
  return failed === 0;
}

const options = new Command('npm run simulate --')
  .option('--seeds <count>', 'how many seeds to run', wholeNumber, 1_000)
  .option('--from <seed>', 'the first of them', wholeNumber, 1)
  .addOption(
    new Option('--seed <seed>', 'run one seed, and print all that happens')
      .argParser(wholeNumber)
      .conflicts(['seeds', 'from']),
  )
  .addOption(new Option('--shrink', 'with --seed, first cut a failing scenario down').conflicts(['seeds', 'from']))
  .parse()
  .opts<{ seeds: number; from: number; seed?: number; shrink?: true }>();
const passes =
  options.seed === undefined ? search(options.from, options.seeds) : replay(options.seed, options.shrink === true);
process.exitCode = (await passes) ? 0 : 1;
