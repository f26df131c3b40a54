// Real tasks that each edit a file of a small repository, against a shell loop that does the same with bare git.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { withCpuPerTask } from '../resources.js';
import { makeFolder, removeFolder, until } from '../servers.js';
import { interleave, paired, printTable, spread, target } from '../table.js';
import { perSecond } from '../workload.js';
import { withFleet } from './processes.js';

const FILES = 20;
const TASKS = 40;
/** The first tasks make the mirror, and load and compile the code. */
const WARM_UP = 20;
const ADDED_LINE = 'edited';
const COMMAND = `echo ${ADDED_LINE} >> src/file-0.txt`;
/** As the sidecar has it: no settings of the user's. */
const env = { PATH: process.env.PATH };

/** `times` prints the processor time of the shell, and then that of its children. */
const BARE_LOOP = `set -e
for n in $(seq ${TASKS}); do
  git -C mirror.git fetch --quiet --prune
  git clone --quiet mirror.git checkout
  cd checkout
  sh -c '${COMMAND}'
  git add --all
  git diff --cached --binary origin/HEAD > ../changes.patch
  cd ..
  rm -rf checkout
done
times`;

export function makeRepository() {
  const repo = makeFolder();
  mkdirSync(join(repo, 'src'));
  for (let n = 0; n < FILES; n++) writeFileSync(join(repo, `src/file-${n}.txt`), `line of file ${n}\n`.repeat(100));
  const commit = 'git -c user.name=Bench -c user.email=bench@localhost commit -qm Files';
  execFileSync('sh', ['-c', `git init -q && git add . && ${commit}`], { cwd: repo, env });
  return repo;
}

function requireEdit(patch) {
  if (!patch.endsWith(`\n+${ADDED_LINE}\n`)) throw new Error(`the patch lacks the edit: ${patch}`);
}

function runBareGit(repo) {
  const cwd = makeFolder();
  execFileSync('git', ['clone', '--quiet', '--mirror', repo, 'mirror.git'], { cwd, env });
  const times = execFileSync('sh', ['-c', BARE_LOOP], { cwd, env, encoding: 'utf8' });
  requireEdit(readFileSync(join(cwd, 'changes.patch'), 'utf8'));
  removeFolder(cwd);
  const seconds = [...times.matchAll(/(\d+)m([\d.]+)s/g)].reduce((sum, [, min, s]) => sum + min * 60 + Number(s), 0);
  return { serverUs: 0, workerUs: (seconds * 1e6) / TASKS };
}

async function runBatch(client, repo, count) {
  const { id } = await client.submitBatch({ tasks: Array(count).fill({ command: COMMAND, workspace: { repo } }) });
  await until(async () => (await client.batch(id)).status === 'ended', 'the tasks', 250);
  return id;
}

async function runTasks({ client, hub, sidecar }, repo) {
  await runBatch(client, repo, WARM_UP);
  let batch;
  const run = async () => {
    batch = await runBatch(client, repo, TASKS);
  };
  const cost = await withCpuPerTask(TASKS, { serverPids: [hub.pid], workerPids: [sidecar.pid] }, () =>
    perSecond(TASKS, run),
  );
  const { counts, retries } = await client.batch(batch);
  if (counts.completed !== TASKS || retries > 0)
    throw new Error(`not all completed at once: ${JSON.stringify(counts)}`);
  for (const { id } of await client.tasks({ batch_id: batch }).all())
    requireEdit(await (await client.artifact(id, 'changes.patch')).text());
  return cost;
}

export async function measure({ rounds }) {
  const repo = makeRepository();
  const { bare, muster } = await interleave(rounds, {
    bare: () => runBareGit(repo),
    muster: () => withFleet((fleet) => runTasks(fleet, repo)),
  });
  removeFolder(repo);
  const ms = (figures, key) => spread(figures.map((each) => each[key] / 1_000));
  printTable(
    ['processor time for each task with a workspace, ms', 'hub', 'sidecar or loop, with its children'],
    [
      ['Muster', ms(muster, 'serverUs'), ms(muster, 'workerUs')],
      ['a loop of bare git', '', ms(bare, 'workerUs')],
    ],
  );
  const totals = (figures) => figures.map(({ serverUs, workerUs }) => serverUs + workerUs);
  const title = `processor time for a task with a workspace of ${FILES} files, against bare git`;
  return [target(title, paired(totals(muster), totals(bare)), '×', { atMost: 2.5 })];
}
