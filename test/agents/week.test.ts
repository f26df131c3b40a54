// A week's work by the README and the manual, with the installed `muster`, as a user other than root.
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { descendantsOf, isGone, tempDir } from '../support/index.js';
import { TOKENS_PER_ANSWER } from './model-dialects.js';
import { isRunning, processesOf } from './observations.js';
import { MODELS, startStandIn } from './real-fleet.js';
import { Account, eventually } from './week-account.js';
import { LONG_COMMAND, playTheWeek, promptOf, QUESTION, saidIn } from './week-model.js';
import { startRegistry } from './week-registry.js';
import { copyMuster, MUSTER_ROOT, offerSqliteBinding, SAMPLE_PROJECTS, serveRepositories } from './week-sources.js';

it("does a week's work on two real repositories, with the real Claude Code and Codex", {
  timeout: 1_200_000,
}, async () => {
  const week = await beginTheWeek();

  await wednesdayInstall(week);
  const fleet = await thursdayStartTheFleet(week);
  await thursdayInitTheRepositories(week);
  await fridaySubmitTheBatches(week);
  await fridayNightReachTheCap(week);
  const killed = await saturdayLoseAMachine(week, fleet);
  await sundayAnswerTheQuestion(week);
  await sundayRaiseTheCap(week);
  await mondayRestartTheMachine(week, killed);
  await mondayReview(week);
  await mondayLand(week);
  await tuesdayPullMain(week);
  await tuesdayScheduleTheNights(week);
  await stopTheFleet(week, fleet);
});

/** Codex works on this one. */
const STRINGIFY = 'json-stable-stringify';
/** Claude Code works on this one. */
const EQUAL = 'deep-equal';
/** Each has one slot. */
const MACHINES = ['mini-1', 'mini-2'];

const USD_PER_CODEX_ANSWER = 0.5;
/** A tool call, and the last word. */
const USD_PER_CODEX_ITERATION = 2 * USD_PER_CODEX_ANSWER;
const CAP_USD = 1.5;
/** As docs/budgets.md promises: one iteration more for each task that was running. */
const MOST_UNDER_THE_CAP_USD = CAP_USD + MACHINES.length * USD_PER_CODEX_ITERATION;

const BATCHES = {
  [STRINGIFY]: `
name: friday
max_cost_usd: ${CAP_USD}
tasks:
  - { name: pretty, prompt: Add stringify.pretty }
  - { name: pretty-docs, starts_from: [pretty], prompt: Document the new function }
  - { name: example, prompt: Add an example with an array }
  - { name: contributing, prompt: Say how to contribute }
  - { name: faster, prompt: Speed up the tests }
`,
  [EQUAL]: `
name: weekend
tasks:
  - { name: version, wait_for_answer: 3d, prompt: Raise the version }
  - { name: strict, prompt: Add deepEqual.strict }
`,
};

/** What Monday's review finds good. The patch of `pretty-docs` holds that of `pretty`. */
const ACCEPTED = { [STRINGIFY]: ['pretty-docs', 'example', 'contributing'], [EQUAL]: ['version', 'strict'] };

type Week = Awaited<ReturnType<typeof beginTheWeek>>;
type Fleet = Awaited<ReturnType<typeof thursdayStartTheFleet>>;
type Machine = Fleet['machines'][number];

async function beginTheWeek() {
  const model = await startStandIn();
  model.script = playTheWeek;
  const registryUrl = await startRegistry([MUSTER_ROOT, SAMPLE_PROJECTS]);
  const surroundings = { modelUrl: model.url, registryUrl, npmPrefix: tempDir() };
  const gitUrl = await serveRepositories(new Account(surroundings), [STRINGIFY, EQUAL]);
  return { model, surroundings, gitUrl, me: new Account(surroundings) };
}

async function wednesdayInstall({ me, surroundings }: Week) {
  expect(await me.run('id -u')).not.toBe('0');
  copyMuster(join(me.home, 'muster'));
  await me.run('cd muster; npm pack');
  await me.run(
    `cd muster; npm_config_better_sqlite3_local_prebuilds=${offerSqliteBinding()} npm install -g ./muster-*.tgz`,
  );
  await me.run('rm -r muster');

  expect(await me.run('command -v muster')).toBe(join(surroundings.npmPrefix, 'bin/muster'));
}

const startSidecarOn = (account: Account) =>
  account.start('muster sidecar --config sidecar.yaml', 'connected to the hub');

async function thursdayStartTheFleet({ me, surroundings, gitUrl }: Week) {
  // By default a task waits ten minutes for a lost machine, and work is saved each minute.
  const hub = await me.start('muster hub --port 0 --stuck-after 5s', 'hub listening');
  const settings = `
checkpoint_interval: 1s
hub: ${hub.stdout.match(/"url":"(.+?)"/)[1]}
token_file: agent.token
slots: 1
allow_commands: true
sandbox: { network: ["${new URL(surroundings.registryUrl).host}"], read: [~/.npmrc] }
repositories: [{ match: "${gitUrl}/*", land: main }]
runners:
  claude: { preset: claude, model: ${MODELS.claude} }
  codex:
    preset: codex
    model: ${MODELS.codex}
    prices: { input: 0, output: ${(USD_PER_CODEX_ANSWER / TOKENS_PER_ANSWER.output) * 1_000_000} }
`;
  async function addMachine(name: string) {
    const account = new Account(surroundings);
    account.write('agent.token', await me.run(`muster token create ${name} --agent ${name}`));
    account.write('sidecar.yaml', `name: ${name}${settings}`);
    await account.run('muster doctor --config sidecar.yaml');
    return { name, account, sidecar: await startSidecarOn(account) };
  }
  const machines = await Promise.all(MACHINES.map(addMachine));

  const listed = await me.run('muster agents');
  for (const name of MACHINES) expect(listed).toMatch(new RegExp(`^${name} +online .* claude, codex, .* yes$`, 'm'));
  return { hub, machines };
}

async function thursdayInitTheRepositories({ me, gitUrl }: Week) {
  for (const [project, runner] of [
    [STRINGIFY, 'codex'],
    [EQUAL, 'claude'],
  ]) {
    await me.run(`git clone ${gitUrl}/${project}.git`);
    const report = await me.run(`cd ${project}; muster init --runner ${runner}`);
    expect(report).toMatch(/Setup +npm install.*Checks +npm test.*A sidecar would take such a task/s);
    await me.run(`cd ${project}; git add muster.yaml; git commit -m 'Add muster.yaml'; git push; git tag friday`);
  }
}

async function fridaySubmitTheBatches({ me }: Week) {
  for (const [project, batch] of Object.entries(BATCHES)) {
    me.write(`${project}.yaml`, batch);
    await me.run(`cd ${project}; muster submit -f ../${project}.yaml`);
  }
}

/** By the provider's count, not by Muster's. */
const billedForCodex = ({ requests }: Week['model']) =>
  requests.filter(({ model }) => model === MODELS.codex).length * USD_PER_CODEX_ANSWER;

async function fridayNightReachTheCap({ me, model }: Week) {
  const unfinished = await eventually(async () => {
    const tasks = await me.json('muster ls --batch friday');
    const open = tasks.filter(({ status }) => ['queued', 'assigned', 'running'].includes(status));
    return open.every(({ waiting }) => ['budget', 'dependency'].includes(waiting?.reason)) && open;
  });

  expect(unfinished).not.toEqual([]);
  expect(billedForCodex(model)).toBeGreaterThanOrEqual(CAP_USD);
  expect(billedForCodex(model)).toBeLessThanOrEqual(MOST_UNDER_THE_CAP_USD);
  expect(await me.run('muster budget --batch friday')).toContain(`$${billedForCodex(model).toFixed(2)} of its cap`);
  await eventually(async () => (await me.run('muster status')).includes('batch_at_cap'));
}

async function saturdayLoseAMachine({ me }: Week, { machines }: Fleet) {
  await eventually(() => isRunning(LONG_COMMAND));
  await eventually(async () => (await me.run('muster diff strict')).includes('+deepEqual.strict'));
  const { agent } = await me.json('muster show strict');
  const killed = machines.find(({ name }) => name === agent);
  const survivor = machines.find((machine) => machine !== killed);
  const itsProcesses = descendantsOf(killed.sidecar.pid);

  await killed.sidecar.stop('SIGKILL');

  await eventually(() => itsProcesses.every(isGone));
  expect(await isRunning(LONG_COMMAND)).toBe(false);
  await me.run('muster wait strict');
  expect(await me.run('muster show strict')).toMatch(
    new RegExp(`1 +${killed.name} .* agent_lost +yes\n +2 +${survivor.name} .* completed .* yes\n`),
  );
  return killed;
}

async function sundayAnswerTheQuestion({ me, model }: Week) {
  const answer = 'Make it 1.1.0, since nothing breaks';
  await eventually(async () => (await me.run('muster ls --attention')).includes(QUESTION));

  await me.run(`muster tell version "${answer}"`);

  await me.run('muster wait version');
  const conversation = model.requests.findLast((request) => promptOf(request) === 'Raise the version');
  expect(saidIn(conversation).split(answer).length - 1).toBe(1);
  expect(conversation.toolResults.join()).toContain('The question is on its way');
}

async function sundayRaiseTheCap({ me, model }: Week) {
  expect(billedForCodex(model)).toBeLessThanOrEqual(MOST_UNDER_THE_CAP_USD);

  await me.run('muster budget --batch friday 20');

  expect(await me.run('muster wait --batch friday')).toMatch(/Tasks +5 completed; 1 needs attention/);
  expect(billedForCodex(model)).toBe(5 * USD_PER_CODEX_ITERATION);
  expect(await me.run('muster budget --batch friday')).toContain(`$${billedForCodex(model).toFixed(2)} of its cap`);
}

async function mondayRestartTheMachine({ me }: Week, killed: Machine) {
  killed.sidecar = await startSidecarOn(killed.account);

  expect(await me.run('muster status')).toMatch(/Sidecars +2 online/);
}

async function mondayReview({ me }: Week) {
  const { length } = await me.json('muster review');
  const review = me.onTerminal('muster review');
  const untilShown = (place: number) => review.shows(new RegExp(`^${place} of ${length} .*\na accept`, 's'));

  expect(await untilShown(1)).toMatch(/faster.*tests_weakened.*test\/nested\.js/s);
  review.type('r');
  await review.shows(/Reject\. Why/);
  review.type('it deleted tests\r');
  for (let place = 2; place <= length; place++) {
    if ((await untilShown(place)).includes('Add deepEqual.strict')) {
      review.type('l');
      await review.shows(/Land on main\?/);
      review.type('\r');
    } else review.type('a');
  }

  expect(await review.exited, review.screen()).toEqual([0, null]);
  expect(review.screen()).toMatch(/landed as \w+ on main/);
  expect(await me.json('muster review')).toEqual([]);
  expect((await me.json('muster show faster')).review).toMatchObject({ verdict: 'rejected', note: 'it deleted tests' });
}

async function mondayLand({ me }: Week) {
  const rest = Object.values(ACCEPTED)
    .flat()
    .filter((name) => name !== 'strict');

  const report = await me.run(`muster land ${rest.join(' ')}`);

  expect(report.match(/landed as \w+ on main/g)).toHaveLength(rest.length);
}

async function tuesdayPullMain({ me }: Week) {
  const changedFiles = async (project: string) =>
    (await me.run(`git -C ${project} diff --name-only friday main`)).split('\n');
  for (const [project, names] of Object.entries(ACCEPTED)) {
    for (const name of names) await me.run(`cd ${project}; muster diff ${name} | git apply --index`);
    const acceptedTree = await me.run(`git -C ${project} write-tree`);
    await me.run(`cd ${project}; git reset --hard; git pull --ff-only`);

    expect(await me.run(`git -C ${project} rev-parse 'main^{tree}'`)).toBe(acceptedTree);
    expect(await me.run(`git -C ${project} rev-list --count friday..main`)).toBe(String(names.length));
  }

  expect(await changedFiles(STRINGIFY)).toEqual([
    'CONTRIBUTING.md',
    'example/array.js',
    'index.js',
    'readme.markdown',
    'test/pretty.js',
  ]);
  expect(await changedFiles(EQUAL)).toEqual(['index.js', 'package.json', 'test/strict.js']);
  expect(await me.run(`cd ${STRINGIFY}; npm install; npm test`)).toMatch(/^# nested$.*^# pretty$.*^# ok$/ms);
  expect(await me.run(`cd ${EQUAL}; npm install; npm test`)).toMatch(/deep-equal@1\.1\.0 test.*^# strict$.*^# ok$/ms);
}

async function tuesdayScheduleTheNights({ me }: Week) {
  const nightly = '"30 2 * * *"';
  await me.run(`cd ${EQUAL}; muster schedule add nightly --cron ${nightly} "Bring the list of tests up to date"`);

  // The night is brought forward, so that the hub's own timer fires.
  await me.run('muster schedule set nightly --cron "* * * * * *"');
  const { id } = await eventually(async () => (await me.json('muster ls --label schedule=nightly')).at(-1));
  await me.run(`muster schedule set nightly --cron ${nightly}`);

  const { result } = await me.json(`muster wait ${id}`);
  expect(result.base_commit).toBe(await me.run(`git -C ${EQUAL} rev-parse main`));
  expect(await me.run(`muster diff ${id}`)).toContain('+strict.js');
  expect(await me.run('muster schedule show nightly')).toMatch(new RegExp(`completed +${id.slice(-8)}`));
}

async function stopTheFleet({ me }: Week, { hub, machines }: Fleet) {
  const taskIds = (await me.run('muster ls --all --ids')).split('\n');
  const daemons = [...machines.map(({ sidecar }) => sidecar), hub];
  const theirProcesses = daemons.flatMap(({ pid }) => descendantsOf(pid));

  for (const daemon of daemons) expect(await daemon.stop()).toEqual({ code: 0, signal: null });

  await eventually(() => theirProcesses.every(isGone));
  expect(taskIds.flatMap(processesOf)).toEqual([]);
}
