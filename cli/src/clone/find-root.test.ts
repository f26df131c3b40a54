import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { findRoot } from './find-root.js';

it('passes over an empty .git folder, and stops at a .git file', () => {
  const top = mkdtempSync(join(tmpdir(), 'muster-roots-'));
  onTestFinished(() => rmSync(top, { recursive: true }));
  const init = (...args) =>
    execFileSync('git', ['init', '--quiet', ...args], { cwd: top, env: { PATH: process.env.PATH } });
  init();
  init('--separate-git-dir', 'store', 'linked');
  mkdirSync(join(top, 'stray/.git'), { recursive: true });
  expect(findRoot(join(top, 'stray'))).toBe(top);
  expect(findRoot(join(top, 'linked'))).toBe(join(top, 'linked'));
});
