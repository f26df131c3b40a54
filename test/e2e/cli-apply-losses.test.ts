/** @module-tag slow */
import { chmodSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import {
  applies,
  conflicts,
  FILES,
  FIX,
  hub,
  lines,
  MODES,
  refuses,
  scene,
  setLine,
  startRig,
  stateOf,
  status,
  undo,
  write,
} from './cli-apply-rig.js';
import type { Repository } from './fixtures/repository.js';

beforeAll(startRig);

function stripOutput(clone: Repository) {
  write(clone, '.git/info/attributes', '*.txt filter=strip\n');
  clone.git('config', 'filter.strip.clean', 'sed /^OUT/d');
}

describe.each(MODES)('what git does not have, %s', (_, flags) => {
  it("is untouched by the undo, which works from a subfolder after the user's resolving", async () => {
    const { clone, id } = await scene(`${FIX}; rm gone`, {
      ...FILES,
      env: 'default\n',
      folder: '',
      assumed: '',
      gone: '',
    });
    stripOutput(clone);
    clone.git('rm', '--cached', 'env');
    clone.git('update-index', '--assume-unchanged', 'assumed');
    rmSync(join(clone.path, 'folder'));
    const mine = {
      'a.txt': lines({ 2: 'mine' }),
      'b.txt': 'mine\nOUT\n',
      env: 'secret\n',
      assumed: 'mine\n',
      gone: 'mine\n',
    };
    for (const [name, content] of Object.entries({ ...mine, 'folder/part': 'precious\n' })) write(clone, name, content);
    const before = stateOf(clone);
    const deep = { path: join(clone.path, 'deep') };
    const ran = await hub.cli(['apply', id, ...flags], { cwd: deep.path });
    expect(ran.stderr).toContain('in ../a.txt, ../gone');
    clone.git('rm', '--force', 'gone');
    write(clone, 'a.txt', 'half resolved\n');
    await undo(deep, ran);
    expect([stateOf(clone), clone.git('ls-files', '-v', 'assumed')]).toEqual([before, 'h assumed']);
  });

  it('is copied before a filtered file is rewritten', async () => {
    const { clone, id } = await scene();
    stripOutput(clone);
    const content = `${lines()}OUT precious\n`;
    write(clone, 'a.txt', content);
    const [, folder = ''] = /a whole copy is in (.*)/.exec((await applies(clone, id, ...flags)).stderr) ?? [];
    expect(readFileSync(join(folder, 'a.txt'), 'utf8')).toBe(content);
  });

  it('includes that a file is private', async () => {
    const { clone, id } = await scene();
    chmodSync(join(clone.path, 'a.txt'), 0o600);
    await applies(clone, id, ...flags);
    expect(statSync(join(clone.path, 'a.txt')).mode & 0o777).toBe(0o600);
  });

  it('comes back from under a folder that the work put in its place', async () => {
    const { clone, id } = await scene('rm b.txt; mkdir b.txt; echo x > b.txt/x');
    write(clone, 'b.txt', 'mine\n');
    const before = stateOf(clone);
    await undo(clone, await conflicts(clone, id, ...flags));
    expect(stateOf(clone)).toEqual(before);
  });
});

it('refuses to commit over a change that is only in the index', async () => {
  const { clone, id } = await scene();
  write(clone, 'a.txt', lines({ 3: 'staged' }));
  clone.git('add', 'a.txt');
  write(clone, 'a.txt', lines());
  await refuses(clone, /what you staged of a.txt conflicts with the work/, id, '--commit');
});

it('gives a way to finish a conflict in a file that the commits delete', async () => {
  const { clone, id } = await scene('rm a.txt');
  write(clone, 'a.txt', 'mine\n');
  expect((await conflicts(clone, id, '--commit')).stderr).toContain('git reset -- FILE');
  clone.git('reset', '--', 'a.txt');
  expect(status(clone)).toEqual(['?? a.txt']);
});

it("copies a filtered file before a cherry-pick, and gives back a staged edit that is near the work's", async () => {
  const { clone, id } = await scene(`${FIX}; ${setLine(5, 'agent', 'b.txt')}`);
  stripOutput(clone);
  clone.commit({ 'a.txt': `${lines({ 2: 'mine' })}OUT\n` });
  write(clone, 'b.txt', lines({ 7: 'staged' }));
  clone.git('add', 'b.txt');
  const { stderr } = await conflicts(clone, id, '--commit');
  expect(stderr).toMatch(/drops part of a.txt/);
  write(clone, 'a.txt', 'both\n');
  clone.git('add', 'a.txt');
  clone.git('-c', 'core.editor=true', 'cherry-pick', '--continue');
  await undo(clone, { stderr: stderr.replace('to undo it all', '') });
  expect(clone.read('b.txt')).toBe(lines({ 5: 'agent', 7: 'staged' }));
});
