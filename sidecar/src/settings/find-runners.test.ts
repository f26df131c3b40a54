import { mkdirSync } from 'node:fs';
import { join, relative } from 'node:path';
import { expect, it } from 'vitest';
import { tempDir, tempFile } from '../../../test/support/index.js';
import { loadSidecarSettings } from './load.js';

/** A folder for a PATH that has these programs and no other. */
function folderWith(...programs: string[]) {
  const folder = tempDir();
  for (const program of programs) tempFile(program, '#!/bin/sh\nexit 1\n', folder);
  return folder;
}

function runnersFor(PATH: string, settings = '') {
  const configFile = tempFile('sidecar.yaml', `name: mini\n${settings}`);
  return loadSidecarSettings({ configFile, env: { PATH, MUSTER_FIND_RUNNERS: 'true' } }).runners;
}

it('finds only programs, and only when it is asked to', () => {
  const PATH = folderWith('codex', 'acp');
  mkdirSync(join(PATH, 'claude'));
  tempFile('gemini', 'not executable', PATH);
  expect(runnersFor(PATH).map(({ name, preset, command }) => [name, preset, command])).toEqual([
    ['codex', 'codex', undefined],
  ]);
  expect(loadSidecarSettings({ flags: { name: 'mini' }, env: { PATH } }).runners).toEqual([]);
});

it("leaves a configured runner as it is, and gives a found one the sidecar's sandbox", () => {
  const settings = 'sandbox: true\nrunners: {claude: {command: [mine], sandbox: false}}';
  expect(runnersFor(folderWith('claude', 'codex'), settings)).toMatchObject([
    { name: 'claude', command: ['mine'], sandbox: undefined },
    { name: 'codex', preset: 'codex', sandbox: expect.any(Object) },
  ]);
});

it('passes over a relative or an empty entry, and keeps a task from being found through one', () => {
  const [near, far] = [relative('.', folderWith('claude')), folderWith('codex')];
  for (const PATH of [`${near}:${far}`, `:${far}`]) {
    expect(runnersFor(PATH)).toMatchObject([{ name: 'codex', command: [join(far, 'codex')] }]);
  }
});
