import { execFileSync } from 'node:child_process';
import { mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parsePatch } from './patch.js';

test('reads what git writes for edits, renames, binary files and unusual names', () => {
  const cwd = mkdtempSync(join(tmpdir(), 'muster-patch-'));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  const git = (...args) => execFileSync('git', args, { cwd, env: { PATH: process.env.PATH }, encoding: 'utf8' });
  const write = (name, content) => writeFileSync(join(cwd, name), content);
  git('init', '--quiet', '--initial-branch=main');
  write('a b c.sql', 'first\n-- limit 10\nlast\n');
  write('gone', 'bye\n');
  write('old name', 'stays the same\n');
  git('add', '.');
  const before = git('write-tree').trim();
  write('a b c.sql', 'first\n-- limit 25\nlast\n');
  rmSync(join(cwd, 'gone'));
  renameSync(join(cwd, 'old name'), join(cwd, 'new name'));
  write('picture', Buffer.from([0, 1, 2]));
  write('é "q".txt', 'diff --git a/x b/x');
  git('add', '.');

  const files = parsePatch(git('diff', '--cached', '--binary', before));

  expect(files).toMatchObject([
    { path: 'a b c.sql', added: 1, removed: 1 },
    { path: 'gone', notes: ['deleted'], removed: 1 },
    { path: 'new name', renamedFrom: 'old name', lines: [] },
    { path: 'picture', notes: ['new', 'binary'], lines: [] },
    { path: 'é "q".txt', notes: ['new'], lines: [{ kind: 'hunk' }, { text: 'diff --git a/x b/x' }, { kind: 'note' }] },
  ]);
  expect(files[0].lines.slice(2)).toEqual([
    { kind: 'removed', text: '-- limit 10', oldNumber: 2, changed: [9, 11] },
    { kind: 'added', text: '-- limit 25', newNumber: 2, changed: [9, 11] },
    { kind: 'context', text: 'last', oldNumber: 3, newNumber: 3 },
  ]);
});
