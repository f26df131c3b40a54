/** @module-tag slow */
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { createClient } from '../../shared/client/index.js';
import { createRepository } from '../browser/scenes.js';
import { createDatabase, describePostgres, startHub, startSidecar, tempFile, until } from '../support/index.js';

const SEED = Number(process.env.SCHEDULE_SEED ?? 1);

describePostgres('two hubs that are killed at random', () => {
  it('account for each due time once', { timeout: 120_000 }, async () => {
    const database_url = await createDatabase();
    const hubs = await Promise.all([1, 2].map(() => startHub({ database_url })));
    const { client } = hubs[0];
    const templates = {
      task: { task: { command: 'true' } },
      batch: { batch: { tasks: [{ command: 'true' }, { command: 'true' }] } },
    };
    const made = [];
    for (const [name, template] of Object.entries(templates)) {
      made.push(await client.schedules.create({ name, cron: '* * * * * *', overlap: true, ...template }));
    }
    const untilNextRun = async () => {
      const since = new Date().toISOString();
      await until(async () => (await client.schedules.list().all()).every(({ last_runs }) => last_runs[0]?.at > since));
    };

    // A hub keeps only the latest runs, and on a busy machine this test outlasts them.
    const seen = { task: [], batch: [] };
    const noteRuns = async (name: string) => {
      for await (const run of client.schedules.runs(name)) seen[name][run.number - 1] = run;
    };

    // The hubs fire in the first moments of a second, so the kills are aimed there.
    for (const [round, offsetMs] of fc.sample(fc.noBias(fc.nat(40)), { seed: SEED, numRuns: 6 }).entries()) {
      const victims = round % 3 === 2 ? hubs : [hubs[round % 2]];
      await sleep(1_000 - (Date.now() % 1_000) + offsetMs);
      await Promise.all(victims.map((hub) => hub.kill()));
      const outageEnd = Date.now() + (victims.length > 1 ? 2_000 : 0);
      await until(() => Date.now() >= outageEnd);
      await Promise.all(victims.map((hub) => hub.start()));
      for (const { name } of made) await noteRuns(name);
    }
    await untilNextRun();

    for (const { name, next_times } of made) {
      await client.schedules.pause(name);
      await noteRuns(name);
      const runs = seen[name];
      let dueAt = Date.parse(next_times[0]);
      for (const run of runs) {
        expect(Date.parse(run.due_at)).toBe(dueAt);
        dueAt += (1 + run.missed) * 1_000;
      }
      expect(runs.filter(({ missed }) => missed > 0).length).toBeGreaterThanOrEqual(2);
      const ran = runs.filter(({ outcome }) => outcome === 'ran');
      expect(runs.slice(ran.length).map(({ reason }) => reason)).toEqual(
        runs.slice(ran.length).map(() => expect.stringContaining('paused')),
      );
      const tasks = await client.tasks({ label: `schedule:${name}` }).all();
      const expected = ran.flatMap(({ task_id, batch_id }) => task_id ?? [batch_id, batch_id]);
      expect(tasks.map(({ id, batch_id }) => batch_id ?? id).sort()).toEqual(expected.sort());
    }
  });
});

async function startCliScene(options = {}) {
  const hub = await startHub();
  const cli = (...args: string[]) => hub.cli(['schedule', ...args], { env: { TZ: 'Asia/Tokyo' }, ...options });
  async function ok(...args: string[]) {
    const result = await cli(...args);
    expect(result, result.stderr).toMatchObject({ code: 0 });
    return result;
  }
  return { hub, cli, ok };
}

it('adds, changes, runs, pauses and removes a schedule from the command line', async () => {
  const { hub, cli, ok } = await startCliScene();
  await startSidecar(hub);
  const added = await ok('add', 'job', '--cron', '30 2 1 1 *', '--env', 'KEY=letter', '--', 'test "$KEY" = letter');
  expect(added.stderr).toContain('Asia/Tokyo, as on this machine');
  expect(added.stdout).toMatch(/Next +\w{3} \d{4}-01-01 02:30:00 GMT\+9/);
  const changed = await ok('set', 'job', '--rename', 'yearly', '--timeout', '1h', '--json');
  expect(JSON.parse(changed.stdout)).toMatchObject({
    overlap: false,
    task: { timeout: '1h', env: { KEY: '[hidden]' } },
  });
  await ok('run', 'yearly', '--wait');
  expect((await ok('show', 'yearly')).stdout).toMatch(/completed +\w{8} +started by hand/);
  await ok('pause', 'yearly');
  expect((await ok('ls')).stdout).toMatch(/yearly +paused +30 2 1 1 \*.*completed/);
  expect((await ok('resume', 'yearly')).stdout).toContain('active');
  await ok('rm', 'yearly');
  expect((await cli('show', 'yearly')).stderr).toContain('There is no schedule "yearly"');
  expect((await cli('add', 'never', '--cron', '0 0 30 2 *', '--', 'true')).stderr).toContain('never fires');
});

it('keeps a cap, a matrix and each row of a table through changes', async () => {
  const { hub, cli, ok } = await startCliScene();
  const stored = async (name: string) => (await hub.client.schedules.get(name)).batch;
  const rows = ['-f', tempFile('issues.csv', 'Key\nA-1\nA-2'), '--runner', 'a', '--prompt', `Fix \${{ Key }}`];
  const added = await ok('add', 'rows', '--cron', '@yearly', ...rows, '--batch-max-cost-usd', '5');
  expect(added.stdout).toContain('with a cap of $5.00');
  expect((await ok('set', 'rows', ...rows)).stderr).toContain('the cap of $5.00 stays');
  expect((await cli('set', 'rows', '--prompt', 'New')).stderr).toContain("would replace each task's own prompt");
  expect(await stored('rows')).toMatchObject({
    max_cost_usd: 5,
    tasks: [{ prompt: 'Fix A-1' }, { prompt: 'Fix A-2' }],
  });
  await ok('set', 'rows', '--batch-max-cost-usd', 'none');
  expect(await stored('rows')).not.toHaveProperty('max_cost_usd');

  const task = { prompt: 'Go', env: { KEY: 'secret' }, matrix: { runner: ['a', 'b'] } };
  await hub.client.schedules.create({ name: 'cells', cron: '@yearly', batch: { max_cost_usd: 3, tasks: [task] } });
  await ok('set', 'cells', '--timeout', '1h');
  expect((await stored('cells')).tasks).toMatchObject([{ matrix: task.matrix, timeout: '1h' }]);
  const { batch_id } = await hub.client.schedules.run('cells');
  expect(await hub.client.batch(batch_id)).toMatchObject({ total: 2, max_cost_usd: 3 });
});

it('refuses a flag that would make its cells alike, or push them to one branch', async () => {
  const { hub, cli, ok } = await startCliScene();
  const file = tempFile(
    'cells.yaml',
    'prompt: Go\nworkspace: {repo: "https://example.com/a.git"}\nmatrix: {runner: [a, b]}',
  );
  const list = ['-f', tempFile('list.txt', 'One\nTwo'), '--runner', 'a', '--repo', 'https://example.com/a.git'];
  await ok('add', 'cells', '--cron', '@yearly', '-f', file);
  const before = (await hub.client.schedules.get('cells')).batch;
  expect((await cli('set', 'cells', '--runner', 'c')).stderr).toContain(
    "--runner would replace each cell's own runner",
  );
  expect((await cli('set', 'cells', '--branch', 'one')).stderr).toContain('--branch belongs to one task');
  expect((await cli('set', 'cells', ...list, '--branch', 'one')).stderr).toContain('--branch belongs to one task');
  expect((await cli('set', 'cells', '--prompt', `For \${{ matrix.runner }}`)).stderr).toContain(
    'a placeholder is filled only',
  );
  expect((await cli('set', 'cells', '--prompt', ' ')).stderr).toContain('the new prompt is empty');
  expect((await hub.client.schedules.get('cells')).batch).toEqual(before);
  await ok('add', 'rows', '--cron', '@yearly', '-f', tempFile('rows.csv', 'name,model,prompt\na,,Go\nb,large,Go'));
  expect((await cli('set', 'rows', '--model', 'small')).stderr).toContain('would make some of its tasks alike');
  await ok('set', 'cells', '-f', file, '--runner', 'c');
  await ok('set', 'cells', '--model', 'small');
  expect((await hub.client.schedules.get('cells')).batch.tasks).toMatchObject([{ runner: 'c', model: 'small' }]);
});

it("takes a file, with the repository's defaults beneath it", async () => {
  const cwd = await createRepository();
  tempFile('muster.yaml', 'verify: [make check]\n', cwd);
  const { hub, cli, ok } = await startCliScene({ cwd });
  const file = tempFile('tasks.yaml', '- {runner: a, prompt: One}\n- {runner: a, prompt: Two}\n');
  await ok('add', 'job', '--cron', '@yearly', '-f', file, '--max-concurrent', '1');
  const task = { verify: ['make check'], workspace: { repo: expect.any(String) } };
  expect((await hub.client.schedules.get('job')).batch).toMatchObject({ max_concurrent: 1, tasks: [task, task] });
  const bad = tempFile('bad.yaml', '- {runner: a}\n- {runner: a, idempotency_key: k}\n');
  expect((await cli('set', 'job', '-f', bad)).stderr).toContain('bad.yaml:2: task 2: idempotency_key');
  await ok('set', 'job', '--replace', '--', 'true');
  expect((await hub.client.schedules.get('job')).task).toEqual({ command: 'true' });
});

it("stops with its token, and goes on through a change of the admin's", async () => {
  const hub = await startHub();
  const { id, token } = await hub.client.createToken({ name: 'ci', role: 'submit' });
  const often = { cron: '* * * * * *', overlap: true, task: { command: 'true' } };
  await createClient({ hub: hub.url, token }).schedules.create({ name: 'of-ci', ...often });
  await hub.client.schedules.create({ name: 'of-admin', ...often });
  await hub.client.revokeToken(id);
  await until(async () => (await hub.client.issues().all()).some(({ condition }) => condition === 'schedule_stopped'));
  await hub.restart({ admin_token: 'another-admin-token-0123456789abcdef' });
  const since = new Date().toISOString();
  await until(async () => (await hub.client.schedules.get('of-admin')).last_runs[0]?.at > since);
  expect(await hub.client.schedules.list().all()).toMatchObject([{ status: 'active' }, { status: 'stopped' }]);
});
