/** @module-tag slow */
// Paid work outlives its attempt, its sidecar and an absent hub.
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { startHub, startSidecar, until } from '../support/index.js';
import { warningCodes } from './fixtures/agent-tasks.js';
import { applyPatch, createRepository } from './fixtures/repository.js';
import { asAgent, filesIn, gate, patchOf, script, untilPatchHas } from './fixtures/work.js';

const FIRST = '[ $MUSTER_GENERATION = 1 ]';

async function openFleet(settings = {}) {
  const hub = await startHub({ circuit_threshold: 9 });
  const sidecar = await startSidecar(hub, { runners: { script }, ...settings });
  const repo = createRepository({ work: '' });
  return { hub, sidecar, repo, workspace: { repo: repo.path } };
}

describe('after its sidecar is killed', () => {
  it("an agent carries on elsewhere from the last checkpoint, with its commits, stash and branch; a command doesn't", async () => {
    const { hub, sidecar, workspace } = await openFleet({ checkpoint_interval: '100ms' });
    const before = `git checkout -qb topic; echo 1 > one; git add one; git commit -qm One; echo 2 > two; git stash -qu; echo marker > work; sleep 300`;
    const after = 'git stash pop >&2; git branch --show-current; git log -1 --format=%s; git status --short; cat';
    const fields = { workspace, stuck_after: '1ms' };
    const agent = await hub.client.submit({ ...asAgent(`if ${FIRST}; then ${before}; fi; ${after}`), ...fields });
    const shell = await hub.client.submit({
      command: `if ${FIRST}; then ${before}; fi; cat work`,
      retry_backoff: '0s',
      ...fields,
    });
    for (const { id } of [agent, shell]) await untilPatchHas(hub, id, '+marker');
    await sidecar.kill();
    rmSync(sidecar.dataDir, { recursive: true });
    await startSidecar(hub, { runners: { script } });

    const task = await hub.untilStatus(agent.id, 'completed');
    expect(task.result.output).toMatch(
      /^topic\nOne\nM {2}work\n\?\? two\nWork\..*interrupted \(agent_lost\).*the stash/s,
    );
    expect([warningCodes(task), filesIn(await patchOf(hub, task.id))]).toEqual([[], ['one', 'two', 'work']]);
    expect((await hub.untilStatus(shell.id, 'completed')).result.output).toBe('');
  });

  it('the restarted sidecar first saves what no checkpoint had seen', async () => {
    const { hub, sidecar, workspace } = await openFleet();
    const pause = gate();
    const { id } = await hub.client.submit({
      ...asAgent(`echo $MUSTER_GENERATION >> work; if ${FIRST}; then ${pause.wait}; fi; cat work`),
      workspace,
    });
    await pause.reached();
    await sidecar.restart();

    expect(await hub.untilStatus(id, 'completed')).toMatchObject({ retry_count: 1, result: { output: '1\n2\n' } });
    expect(['attempts', 'checkouts'].flatMap((name) => readdirSync(join(sidecar.dataDir, name)))).toEqual([]);
  });

  it('what it saves once another attempt has taken over is kept for a person', async () => {
    const { hub, sidecar, workspace } = await openFleet();
    const pause = gate();
    const work = asAgent(`echo $MUSTER_GENERATION > work; if ${FIRST}; then ${pause.wait}; fi`);
    const { id } = await hub.client.submit({ ...work, workspace, stuck_after: '1ms' });
    await pause.reached();
    await sidecar.kill();
    await startSidecar(hub, { runners: { script } });
    await hub.untilStatus(id, 'completed');
    await sidecar.start();

    await until(async () => (await hub.client.attempts(id).all())[0].checkpoint?.late);
    expect([await patchOf(hub, id, '?generation=1'), await patchOf(hub, id)]).toEqual([
      expect.stringContaining('+1'),
      expect.stringContaining('+2'),
    ]);
  });
});

it.each(['killed', 'stopped'])(
  'delivers after a restart, when the hub was away and the sidecar was %s',
  async (how) => {
    const { hub, sidecar, repo, workspace } = await openFleet({ drain_timeout: '1ms' });
    const pause = gate();
    const command = `${pause.wait}; echo done | tee work report`;
    const { id } = await hub.client.submit({ command, workspace: { ...workspace, push: true }, artifacts: ['report'] });
    await pause.reached();
    await hub.kill();
    pause.open();
    await sidecar.untilLog('a request to the hub failed');
    await (how === 'killed' ? sidecar.kill() : sidecar.stop());
    await hub.start();
    await sidecar.start();

    const task = await hub.untilStatus(id, 'completed');
    expect(task).toMatchObject({
      assignment_generation: 1,
      result: { output: 'done\n', warnings: [], branch: `muster/${id}` },
    });
    expect((await applyPatch(hub, id, repo)).read('work')).toBe('done\n');
    expect(await (await hub.client.artifact(id, 'report')).text()).toBe('done\n');
  },
);

it('carries on after a stall and a failure in a later iteration, and from a partial pass unless told not to', async () => {
  const { hub, workspace } = await openFleet();
  const note = 'echo $MUSTER_GENERATION.$MUSTER_ITERATION | tee -a work';
  const [stalled, failed, partial] = await Promise.all([
    hub.run({ ...asAgent(`${note}; if ${FIRST}; then sleep 300; fi`), workspace, policy: { silence_timeout: '1s' } }),
    hub.run({ ...asAgent(`${note}; [ $MUSTER_ITERATION = 1 ]`), workspace, verify: [`! ${FIRST}`] }),
    hub.run({ ...asAgent(note), workspace, verify: ['false'], max_iterations: 1 }),
  ]);
  const linesAfter = async (id, options?) => {
    if (options) await hub.client.retry(id, options);
    await hub.client.wait(id);
    return (await patchOf(hub, id)).match(/(?<=^\+)\d.*/gm);
  };

  expect(await linesAfter(stalled.id)).toEqual(['1.1', '2.1']);
  expect(await linesAfter(failed.id)).toEqual(['1.1', '1.2', '2.1']);
  expect(await linesAfter(partial.id, { max_iterations: 2 })).toEqual(['1.1', '2.1', '2.2']);
  expect(await linesAfter(partial.id, { fresh: true, max_iterations: 1 })).toEqual(['3.1']);
});

it('keeps the work and the branch of a task that has spent its budget, until a retry raises that', async () => {
  const { hub, repo, workspace } = await openFleet();
  const pay = `echo '{"usage":{"cost_usd":1}}' > $MUSTER_RESULT_FILE`;
  const work = asAgent(`echo $MUSTER_GENERATION >> work; ${pay}; ! ${FIRST}`);
  const task = await hub.run({ ...work, workspace: { ...workspace, push: true }, max_cost_usd: 1 });

  expect([task.status, task.assignment_generation, repo.git('show', `${task.result.branch}:work`)]).toEqual([
    'partial_pass',
    2,
    '1',
  ]);
  await expect(hub.client.retry(task.id)).rejects.toThrow('higher max_cost_usd');
  await hub.client.retry(task.id, { max_cost_usd: 5 });
  await hub.untilStatus(task.id, 'completed');
  expect(repo.git('show', `${task.result.branch}:work`)).toBe('1\n3');
});

it('saves a checkpoint after each iteration, and none while nothing changes', async () => {
  const { hub, sidecar, workspace } = await openFleet();
  const [checks, idle] = [gate(), gate()];
  const checked = await hub.client.submit({ command: 'echo marker > work', workspace, verify: [checks.wait] });
  await checks.reached();
  expect(await patchOf(hub, checked.id)).toContain('+marker');
  checks.open();
  await hub.untilStatus(checked.id, 'completed');

  await sidecar.restart({ checkpoint_interval: '20ms' });
  const { id } = await hub.client.submit({ command: `echo marker > work; ${idle.wait}; git status`, workspace });
  await untilPatchHas(hub, id, '+marker');
  const saved = (await hub.client.attempts(id).all())[0].checkpoint;
  idle.open();
  await hub.untilStatus(id, 'completed');
  expect((await hub.client.attempts(id).all())[0].checkpoint).toEqual(saved);
  expect(existsSync(join(sidecar.dataDir, 'attempts', `${id}.1`))).toBe(false);
});

it('runs setup again without its earlier output, and says when a fresh retry leaves a branch behind', async () => {
  const { hub, workspace } = await openFleet();
  const setup = ['mkdir out && echo x > out/x && echo setup >> config && git checkout -qb made-by-setup'];
  const fields = { verify: [`! ${FIRST}`], max_iterations: 1 };
  const carried = await hub.run({
    ...asAgent('echo $MUSTER_GENERATION >> work; cat config work'),
    setup,
    workspace,
    ...fields,
  });
  await hub.client.retry(carried.id);
  const task = await hub.untilStatus(carried.id, 'completed');
  expect([task.result.output, warningCodes(task)]).toEqual(['setup\n1\n2\n', ['setup_changed_files']]);

  const pushed = await hub.run({
    ...asAgent(`! ${FIRST} || touch new; echo done`),
    workspace: { ...workspace, push: true },
    ...fields,
  });
  await hub.client.retry(pushed.id, { fresh: true });
  expect(warningCodes(await hub.untilStatus(pushed.id, 'completed'))).toEqual(['no_changes', 'branch_outdated']);
});
