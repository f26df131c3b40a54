/** @module-tag slow */
import { dirname } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { MUSTER, startHub, startProcess, type TestHub, tempDir, tempFile, until } from '../support/index.js';

let hub: TestHub;
beforeAll(async () => {
  hub = await startHub();
});

it('offers them on a machine that is started with the line of "token create"', async () => {
  const { stdout } = await hub.cli(['token', 'create', 'new', '--agent', 'new', '--json']);
  const line = JSON.parse(stdout).sidecar_command.replace(' --sandbox', '');
  const PATH = dirname(tempFile('muster', `#!/bin/sh\nexec ${MUSTER.join(' ')} "$@"\n`, tempDir()));
  tempFile('gemini', '#!/bin/sh\nexit 1\n', PATH);
  startProcess(['/bin/sh', '-c', line], { env: { PATH } });
  const { runners } = await until(() => hub.client.agent('new'));
  expect(runners.map(({ name }) => name).sort()).toEqual(['gemini', 'shell']);
});

it('says so when it finds none, and doctor says what to install', async () => {
  const options = { env: { PATH: tempDir() } };
  const sidecar = hub.startCli(['sidecar', '--find-runners', '--name', 'bare'], options);
  const doctor = await hub.cli(['doctor', '--find-runners', '--name', 'bare'], options);
  expect(doctor.code).toBe(1);
  expect(doctor.stdout).toMatch(/FAIL +find_runners: none of claude, .* is on the PATH\n +fix: .*@openai\/codex/);
  await until(() => /none of claude, .* is on the PATH; install one/.test(sidecar.stdout));
});
