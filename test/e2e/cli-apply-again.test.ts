/** @module-tag slow */
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { hasAppliedWork } from '../../cli/src/apply/applied.js';
import { tempDir, until } from '../support/index.js';
import {
  applies,
  cloneOf,
  conflicts,
  FILES,
  hub,
  lines,
  MODES,
  scene,
  setLine,
  startRig,
  stateOf,
  status,
  undo,
  workOn,
  write,
} from './cli-apply-rig.js';
import { createRepository, type Repository } from './fixtures/repository.js';

const FIRST = `${setLine(2, 'one')}; echo debug >> b.txt; echo scratch > scratch; echo helper > helper`;
const SECOND = `sed -i /debug/d b.txt; rm scratch; echo two >> deep/c.txt`;
const AFTER_BOTH = { ...FILES, 'a.txt': lines({ 2: 'one' }), 'deep/c.txt': 'c\ntwo\n', helper: 'helper\n' };

let origin: Repository;
let first: string;
let second: string;
beforeAll(async () => {
  await startRig();
  origin = createRepository(FILES);
  first = await workOn(origin, FIRST);
  second = (await hub.run({ follow_up_of: first, command: SECOND })).id;
});

const filesOf = (clone: Repository) => Object.fromEntries(stateOf(clone).files);

describe.each(MODES)('after an earlier step, %s', (_, flags) => {
  const keep = (clone: Repository) => flags.length > 0 && clone.commit({});

  it('keeps what the user made of it, and takes out what the next step does', async () => {
    const clone = cloneOf(origin);
    await applies(clone, first, ...flags);
    rmSync(join(clone.path, 'helper'));
    write(clone, 'a.txt', lines({ 2: 'tweaked' }));
    keep(clone);
    expect((await applies(clone, first, ...flags)).stdout).toMatch(/already there/);
    const { stdout, stderr } = await applies(clone, second, ...flags);
    expect(filesOf(clone)).toEqual({ ...AFTER_BOTH, 'a.txt': lines({ 2: 'tweaked' }), helper: undefined });
    expect(stdout).toMatch(/changed +b.txt\nchanged +deep\/c.txt\ndeleted +scratch/);
    expect(stderr).toMatch(/changed or taken out in a.txt, helper.*--whole/);

    clone.commit({ 'a.txt': lines() });
    expect((await applies(clone, second, '--whole', ...flags)).stdout).toMatch(/added +helper/);
    expect(filesOf(clone)).toEqual(AFTER_BOTH);
  });

  it('brings all of the work once that was thrown away, even if untracked files were left', async () => {
    const clone = cloneOf(origin);
    for (const step of [first, second, second]) {
      clone.git('reset', '--hard', 'origin/trunk');
      await applies(clone, step, ...flags);
      if (step === second) expect(filesOf(clone)).toEqual(AFTER_BOTH);
    }
  });

  it('goes on from a conflict that was resolved, and starts again after one that was undone', async () => {
    const clone = cloneOf(origin);
    clone.commit({ 'a.txt': lines({ 2: 'mine' }) });
    await undo(clone, await conflicts(clone, first, ...flags));
    await conflicts(clone, first, ...flags);
    clone.commit({ 'a.txt': lines({ 2: 'both' }) });
    await applies(clone, second, ...flags);
    expect(filesOf(clone)).toEqual({ ...AFTER_BOTH, 'a.txt': lines({ 2: 'both' }) });
  });

  it('merges from the one of two sources that was applied', async () => {
    const clone = cloneOf(origin);
    const other = await workOn(origin, 'echo other > other');
    const joined = await hub.run({ starts_from: [other, first], command: SECOND });
    await applies(clone, first, ...flags);
    await applies(clone, joined.id, ...flags);
    expect(filesOf(clone)).toEqual({ ...AFTER_BOTH, other: 'other\n' });
  });

  it("merges from a running task's checkpoint", async () => {
    const clone = cloneOf(origin);
    const gate = join(tempDir(), 'gate');
    const command = `${FIRST}; until [ -e ${gate} ]; do sleep 0.05; done; ${SECOND}`;
    const { id } = await hub.client.submit({ command, workspace: { repo: origin.path } });
    await until(async () => (await (await hub.client.artifact(id, 'changes.patch')).text()).includes('+helper'));
    await applies(clone, id, '--generation', '1', ...flags);
    writeFileSync(gate, '');
    await hub.untilStatus(id, 'completed', 40_000);
    await applies(clone, id, ...flags);
    expect(filesOf(clone)).toEqual(AFTER_BOTH);
  });
});

it('brings only the last step again once that alone was reverted', async () => {
  const clone = cloneOf(origin);
  for (const step of [first, second]) await applies(clone, step, '--commit');
  clone.git('revert', '--no-edit', 'HEAD');
  await applies(clone, second, '--commit');
  expect([filesOf(clone), status(clone)]).toEqual([AFTER_BOTH, []]);
});

it('does not take a cherry-pick that was reverted for the work', async () => {
  const clone = cloneOf(origin);
  clone.commit({ 'a.txt': lines({ 2: 'mine' }) });
  await conflicts(clone, first, '--commit');
  write(clone, 'a.txt', lines({ 2: 'both' }));
  clone.git('add', 'a.txt');
  clone.git('-c', 'core.editor=true', 'cherry-pick', '--continue');
  clone.git('revert', '--no-edit', 'HEAD');
  await conflicts(clone, first);
  expect(existsSync(join(clone.path, 'helper'))).toBe(true);
});

it('says so when it cannot make out what it applied', async () => {
  const clone = cloneOf(origin);
  const id = await workOn(origin, 'echo agent >> deep/c.txt');
  await applies(clone, id);
  write(clone, 'deep/c.txt', 'c\nmine\n');
  expect((await conflicts(clone, id)).stderr).toMatch(/applied here before, but cannot be made out/);
});

it('warns a clone that has a changed earlier step, and no record of it', async () => {
  const clone = cloneOf(origin);
  await applies(clone, first, '--commit');
  clone.git('rm', 'helper');
  clone.commit({});
  expect((await applies(cloneOf(clone), second)).stderr).toMatch(/part of an earlier step/);
  expect((await applies(cloneOf(origin), second)).stderr).toBe('');
});

it('tells, without writing, whether this worktree still has work that it was given', async () => {
  const has = async (folder: string, id: string) => {
    const home = process.cwd();
    process.chdir(folder);
    return hasAppliedWork(id).finally(() => process.chdir(home));
  };
  const clone = cloneOf(origin);
  expect([await has(tempDir(), first), await has(clone.path, first)]).toEqual([false, false]);
  await applies(clone, first);
  write(clone, 'helper', 'rewritten\n');
  const objects = clone.git('count-objects');
  expect([await has(join(clone.path, 'deep'), first), await has(clone.path, second)]).toEqual([true, false]);
  expect(clone.git('count-objects')).toBe(objects);

  clone.commit({});
  const beside = tempDir();
  clone.git('worktree', 'add', '--detach', beside);
  expect([await has(clone.path, first), await has(beside, first)]).toEqual([true, false]);
  clone.git('switch', '--detach', 'origin/trunk');
  expect(await has(clone.path, first)).toBe(false);
});

it('brings the last step to a branch that has only the first, although both came to another in one apply', async () => {
  const { clone, id } = await scene(`${setLine(2, 'first')}; echo debug >> b.txt`);
  clone.git('switch', '-c', 'feature');
  await applies(clone, id, '--commit');
  clone.git('switch', 'trunk');
  const second = await hub.run({ follow_up_of: id, command: 'sed -i /debug/d b.txt; echo more >> deep/c.txt' });
  await applies(clone, second.id, '--commit');
  clone.git('switch', 'feature');
  expect((await applies(clone, 'last')).stderr).toContain(`last is ${second.id.slice(-8)}: sed -i`);
  expect([clone.read('b.txt'), clone.read('deep/c.txt')]).toEqual([lines(), 'c\nmore\n']);
});
