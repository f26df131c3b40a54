import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, vi } from 'vitest';
import { diagnose } from '../../sidecar/src/doctor/diagnose.js';
import { checkSidecarOptions } from '../../sidecar/src/settings/load.js';
import { onCleanup, tempDir } from '../support/index.js';
import { StandInHub } from './sidecar-stand-in.js';

it('passes on no variable that holds the token of token_file', async () => {
  const hub = await StandInHub.start();
  const token_file = join(tempDir(), 'token');
  writeFileSync(token_file, `${hub.token}\n`);
  vi.stubEnv('DEPLOY_COPY', hub.token).stubEnv('DEPLOY_ZONE', 'west');
  onCleanup(() => vi.unstubAllEnvs());
  await hub.connect({ token_file, runners: { agent: { command: 'env | grep ^DEPLOY_', pass_env: ['DEPLOY_*'] } } });
  hub.assign('copy', 'agent');
  expect((await hub.result()).result.output).toBe('DEPLOY_ZONE=west\n');
});

it('keeps the output of a run whose data is thousands of levels deep', async () => {
  const hub = await StandInHub.start();
  const data = JSON.parse(`${'{"a":'.repeat(3_000)}1${'}'.repeat(3_000)}`);
  await hub.connect({ runners: { deep: () => ({ output: 'paid for', data }) } });
  hub.assign('deep', 'deep');
  const { outcome, result } = await hub.result();
  expect([outcome, result?.output, result?.data]).toEqual(['completed', 'paid for', undefined]);
  expect(result.warnings).toMatchObject([{ code: 'data_too_large' }]);
});

it("masks the token in a probe's words that doctor quotes", async () => {
  const hub = await StandInHub.start((_, response) => response.writeHead(404).end());
  const token_file = join(tempDir(), 'token');
  writeFileSync(token_file, hub.token);
  const runners = { agent: { command: ['true'], probe: ['cat', token_file] } };
  const settings = checkSidecarOptions({ hub: hub.url, token_file, data_dir: tempDir(), runners });
  const findings = await diagnose(settings, { models: false });
  expect(findings).toContainEqual(expect.objectContaining({ name: 'runner agent', message: '[masked]' }));
});

it("applies a runner's prices to the tokens that it reports, and leaves its own or an unknown cost alone", async () => {
  const hub = await StandInHub.start();
  await hub.connect({ runners: { own: { run: ({ input }) => ({ usage: input }), prices: { input: 2, output: 10 } } } });
  const costs = [];
  for (const input of [{ input_tokens: 1e6, output_tokens: 1e5 }, { input_tokens: 1e6, cost_usd: 0.5 }, {}]) {
    hub.assign(`task-${costs.length}`, 'own', { task: { input } });
    costs.push((await hub.result()).usage.cost_usd);
  }
  expect(costs).toEqual([3, 0.5, null]);
});
