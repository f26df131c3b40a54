import { dirname } from 'node:path';
import { expect, test } from 'vitest';
import type { Agent } from '../../../shared/src/agent.js';
import { tempFile } from '../../../test/support/index.js';
import { chooseRunner } from './choose-runner.js';

const sidecar = (runners: Record<string, boolean>, status = 'online') =>
  ({
    name: 'mini',
    status,
    runners: Object.entries(runners).map(([name, available]) => ({ name, available })),
  }) as Agent;

test.each([
  ['the preferred agent', [sidecar({ gemini: true, claude: true, codex: true })], 'claude'],
  ['one that is available', [sidecar({ claude: false, gemini: true })], 'gemini'],
  ['one that is online', [sidecar({ claude: true }, 'offline'), sidecar({ 'codex-high': true })], 'codex-high'],
  ['an agent that is away before a runner that may be none', [sidecar({ backup: true, codex: false })], 'codex'],
  ['any runner but the shell', [sidecar({ shell: true, wizard: true })], 'wizard'],
])('of what sidecars offer, it takes %s', (_, sidecars, runner) => {
  expect(chooseRunner(sidecars, '').runner).toBe(runner);
});

test('with no offer it looks on the PATH, and then says that it guessed', () => {
  const folder = dirname(tempFile('gemini', '#!/bin/sh'));
  expect(chooseRunner([sidecar({ shell: true })], folder)).toEqual({ runner: 'gemini', why: 'it is on the PATH' });
  expect(chooseRunner([], '')).toEqual({ runner: 'claude', why: expect.stringContaining('a default') });
});
