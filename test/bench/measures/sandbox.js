// What a sandbox adds to an attempt, in starts of Node. The two sidecars and Node take turns task by task, so a change
// in the machine's speed reaches all three.
import { launch, removeFolder } from '../servers.js';
import { interleave, median, paired, printTable, spread, target } from '../table.js';
import { withFleet } from './processes.js';
import { makeRepository } from './workspace.js';

const TURNS = 20;
/** The first tasks make the mirror, and load and compile the code. */
const WARM_UP = 5;

async function millisecondsOf(step) {
  const startedAt = performance.now();
  await step();
  return performance.now() - startedAt;
}

/** With an empty environment, since a variable such as `NODE_EXTRA_CA_CERTS` slows every start. */
const startNode = () => launch(process.execPath, ['-e', '0'], { env: {} }).exited;

async function runTask({ client }, task) {
  const { status, failure } = await client.wait((await client.submit({ ...task, max_retries: 0 })).id);
  if (status !== 'completed') throw new Error(`a task ended as ${status}: ${JSON.stringify(failure)}`);
}

async function takeTurns(plain, sandboxed, task) {
  const steps = Object.entries({
    node: startNode,
    plain: () => runTask(plain, task),
    sandboxed: () => runTask(sandboxed, { ...task, requires: ['sandbox:on'] }),
  });
  const times = Object.fromEntries(steps.map(([name]) => [name, []]));
  for (let turn = 0; turn < WARM_UP + TURNS; turn++) {
    for (const [name, step] of turn % 2 ? steps.toReversed() : steps) times[name].push(await millisecondsOf(step));
  }
  return Object.fromEntries(Object.entries(times).map(([name, each]) => [name, median(each.slice(WARM_UP))]));
}

export async function measure({ rounds }) {
  const repo = makeRepository();
  const tasks = {
    'a plain command': { command: ['true'] },
    'a task with a workspace': { command: 'echo edited >> src/file-0.txt', workspace: { repo } },
  };
  const roundOf = (task) => () =>
    withFleet((plain) => withFleet((sandboxed) => takeTurns(plain, sandboxed, task), undefined, ['--sandbox']));
  const results = await interleave(
    rounds,
    Object.fromEntries(Object.entries(tasks).map(([kind, task]) => [kind, roundOf(task)])),
  );
  removeFolder(repo);
  const column = (figures, name) => figures.map((each) => each[name]);
  printTable(
    ['from submit to end, ms', 'no sandbox', 'in a sandbox', '`node -e 0`'],
    Object.entries(results).map(([kind, figures]) => [
      kind,
      ...['plain', 'sandboxed', 'node'].map((name) => spread(column(figures, name))),
    ]),
  );
  return Object.entries(results).map(([kind, figures]) => {
    const added = figures.map(({ plain, sandboxed }) => sandboxed - plain);
    const title = `what a sandbox adds to ${kind}, against one \`node -e 0\``;
    return target(title, paired(added, column(figures, 'node')), '×', { atMost: 3 });
  });
}
