// What a change is worth: this build against another, by processor time in paired rounds.
import { resolve } from 'node:path';
import { BUILD, startHub } from '../servers.js';
import { interleave, paired, printTable, spread } from '../table.js';
import { CPU_COLUMNS, runRound } from './peers.js';
import { runSupervised, withFleet } from './processes.js';

const MEASURES = [
  ...CPU_COLUMNS,
  ['a supervised process, server', 'commands', 'serverUs'],
  ['a supervised process, worker', 'commands', 'workerUs'],
];

async function runBuild(build) {
  const figures = await runRound({ start: startHub, adapter: './systems/muster.js', build });
  return { ...figures, commands: await withFleet(runSupervised, build) };
}

export async function measure({ rounds, against }) {
  const figures = await interleave(rounds, { ours: () => runBuild(BUILD), other: () => runBuild(resolve(against)) });
  printTable(
    ['processor time for each task', 'this build, µs', 'the other, µs', 'this against the other'],
    MEASURES.map(([title, workload, side]) => {
      const [ours, other] = [figures.ours, figures.other].map((all) => all.map((each) => each[workload][side]));
      return [title, spread(ours), spread(other), spread(paired(ours, other), '×')];
    }),
  );
  return [];
}
