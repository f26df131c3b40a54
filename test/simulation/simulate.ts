import type { Database } from '../../hub/src/store/db/sql.js';
import { openSqlite } from '../../hub/src/store/db/sqlite/database.js';
import { unfinished, wrongLog } from './oracle/ending.js';
import { Oracle } from './oracle/oracle.js';
import type { Scenario } from './scenario.js';
import { Chance } from './world/chance.js';
import type { Stage } from './world/stage.js';
import { Life, START, Timeline } from './world/timeline.js';
import { World } from './world/world.js';

const FIRST_STEP_MS = 1_000;
const LOOK_EVERY_MS = 5_000;
/** Enough for the most work that a scenario can hold to run through one slot, with every attempt timing out. */
const PATIENCE_MS = 6 * 3_600_000;
/** Reached only by something that spins. */
const MOST_CALLBACKS = 1_000_000;

export interface Outcome {
  violation?: string;
  /** The steps, the frames as they arrived, and what the hubs and sidecars complained of. */
  story: string[];
  reached: ReadonlySet<string>;
}

/** Plays the steps, and then runs on until all has ended. Nothing but the scenario decides what happens. */
async function play(stage: Stage, world: World, { steps }: Scenario, read: Database['read']): Promise<void> {
  const { timeline, oracle } = stage;
  let lastStepAt = START + FIRST_STEP_MS;
  for (const step of steps) {
    lastStepAt += step.afterMs;
    timeline.at(lastStepAt, () => world.take(step));
  }
  let quietLooks = 0;
  const look = async (): Promise<void> => {
    world.liftHolds();
    if (oracle.awaitsUpgrade) for (const machine of world.machines) machine.upgrade();
    const journals = world.machines.map(({ disk }) => disk.read());
    const away = world.machines.find((machine) => !machine.isLinked);
    const left = unfinished(oracle, journals) ?? (away ? `${away.name} has no link` : await wrongLog(read, oracle));
    quietLooks = left ? 0 : quietLooks + 1;
    if (left && timeline.now > lastStepAt + PATIENCE_MS) oracle.fail(`hours after the last fault, ${left}`);
    timeline.after(LOOK_EVERY_MS, look);
  };
  timeline.at(lastStepAt + LOOK_EVERY_MS, look);
  for (let callbacks = 0; quietLooks < 2 && oracle.violation === undefined; callbacks++) {
    if (callbacks === MOST_CALLBACKS) oracle.fail('it never comes to rest');
    await timeline.step();
  }
}

export async function simulate(scenario: Scenario): Promise<Outcome> {
  const timeline = new Timeline();
  const database = openSqlite(':memory:', new Life(timeline));
  const machines = new Map(scenario.machines.map((plan, index) => [`m${index}`, plan]));
  const oracle = new Oracle(database.read, timeline, machines);
  const story: string[] = [];
  const tell = (who: string, what: string): void => void story.push(`${timeline.now - START} ${who}: ${what}`);
  const stage = { timeline, oracle, tell, chance: new Chance(scenario.noise) };
  const onCrash = (error: unknown): void => oracle.fail(`nothing caught ${(error as Error).stack}`);
  process.on('unhandledRejection', onCrash);
  try {
    await play(stage, new World(stage, scenario, database), scenario, database.read).catch(onCrash);
    // A rejection is reported only once the real event loop turns.
    await new Promise(setImmediate);
    return { violation: oracle.violation, story, reached: oracle.reached };
  } finally {
    process.off('unhandledRejection', onCrash);
    await database.close();
  }
}
