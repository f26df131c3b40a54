// What format 2 added to a store, as work on one repository: how it is stored, read back, and carried on.
import { chmodSync } from 'node:fs';
import { resolve } from 'node:path';
import { expect } from 'vitest';
import type { Client } from '../../shared/client/index.js';
import { plan } from '../e2e/fixtures/agent-tasks.js';
import { ended } from '../e2e/fixtures/landing.js';
import { createRepository, openRepository } from '../e2e/fixtures/repository.js';
import { patchOf } from '../e2e/fixtures/work.js';
import { cleanEnv, startSidecar, type TestHub, tempDir, tempFile, until } from '../support/index.js';

const ADDRESS = 'https://example.com/shop.git';
const ON_SHOP = { workspace: { repo: ADDRESS }, verify: ['test -f README'] };
const COSTS_A_DOLLAR = `echo '{"usage":{"cost_usd":1}}' > $MUSTER_RESULT_FILE`;
const ASKS = `if test -f asked; then grep -o 'Half [a-z]*' $MUSTER_TASK_FILE > answer; exit; fi
touch asked; echo '{"question":"Which rounding?"}' > $MUSTER_RESULT_FILE`;

/** A sidecar on which `ADDRESS` leads to a new copy of `source`, so that the store holds no path of a checkout. */
async function openShop(hub: TestHub, source: string, ...runs: object[]) {
  const origin = openRepository(tempDir());
  origin.git('clone', '--quiet', '--bare', source, '.');
  const { env: planned, calls } = plan(...runs);
  const env = cleanEnv(planned);
  tempFile('.gitconfig', `[url "${origin.path}"]\ninsteadOf = ${ADDRESS}\n`, env.HOME);
  const fakeCli = `#!/bin/sh\nexec node ${resolve('test/e2e/fixtures/fake-cli.js')} claude "$@"\n`;
  chmodSync(tempFile('bin/claude', fakeCli, env.HOME), 0o755);
  const runners = { claude: { preset: 'claude', pass_env: ['PLAN'] } };
  const sidecar = await startSidecar(hub, { name: 'shop', runners, land: ['trunk'] }, { env });
  return { origin, calls, sidecar };
}

/** A task that starts from a commit that only its user has. */
async function submitWithLocalChanges(hub: TestHub, origin: { path: string }) {
  const clone = openRepository(tempDir());
  clone.git('clone', '--quiet', origin.path, '.');
  const base_commit = clone.git('rev-parse', 'HEAD');
  const commit = clone.commit({ draft: 'mine\n' });
  clone.git('bundle', 'create', 'local.bundle', `${base_commit}..HEAD`);
  const bundle = new Uint8Array(Buffer.from(clone.read('local.bundle', 'hex'), 'hex'));
  const local_changes = { bundle: (await hub.client.uploadLocalChanges(bundle)).sha256, base_commit, commit };
  return hub.run({ name: 'local', command: 'cat draft; exit 1', max_retries: 0, ...ON_SHOP, local_changes });
}

/** Saves the repository, as it is afterwards, in `bundleFile`. */
export async function storeShopWork(hub: TestHub, bundleFile: string) {
  const { client } = hub;
  const edits = ['tax', 'noise', 'coupons', 'limits'].map((name) => ({ acts: [`echo ${name} > ${name}`] }));
  const { origin, sidecar } = await openShop(hub, createRepository({ README: 'A shop\n' }).path, ...edits);
  const ask = (name: string, fields = {}) =>
    hub.run({ name, runner: 'claude', prompt: `Add the ${name}.`, ...ON_SHOP, ...fields });

  const tax = await ask('tax', { must_change: true, protect: ['README'], verify_first: true, tier: 'auto' });
  expect(await ended(hub, await client.land(tax.id))).toMatchObject({ status: 'completed' });
  const noise = await ask('noise');
  await client.review(noise.id, { verdict: 'rejected', note: 'Not asked for' });
  await client.correctCost(noise.id, { cost_usd: 0.5, note: 'It reported too little' });
  const coupons = await ask('coupons', { prompt: 'Add coupons, as the tax was added.', recall: 1 });
  await hub.run({ follow_up_of: coupons.id, prompt: 'Limit them.' });
  await submitWithLocalChanges(hub, origin);

  const asking = await client.submit({ name: 'asking', command: ASKS, ...ON_SHOP, wait_for_answer: '365d' });
  await until(async () => (await client.task(asking.id)).question);
  const tasks = [
    { name: 'first', command: `echo first > first; ${COSTS_A_DOLLAR}`, ...ON_SHOP },
    { name: 'second', command: 'cat first', starts_from: ['first'] },
  ];
  const capped = await client.submitBatch({ name: 'capped', max_cost_usd: 1, tasks });
  await until(async () => (await client.batch(capped.id)).at_cap);

  await client.schedules.create({ name: 'nightly', cron: '30 2 * * *', task: { command: 'echo tonight' } });
  await ended(hub, { id: (await client.schedules.run('nightly')).task_id });
  await client.schedules.pause('nightly');
  await client.setBudget(500);
  await client.createToken({ name: 'expiring', role: 'maintain', expires_in: '365d' });
  await sidecar.stop();
  origin.git('bundle', 'create', bundleFile, 'HEAD', 'trunk');
}

export async function readShopWork(client: Client) {
  const work = {};
  for (const { id, spec } of await client.tasks().all()) {
    if (!spec.workspace || spec.land || spec.starts_from) continue;
    work[id] = {
      checkpoint: await client.checkpoint(id).catch(({ code }) => code),
      transcript: await client.transcript(id).catch(({ code }) => code),
      messages: await client.messages(id).all(),
      thread: (await client.thread(id).all()).map((step) => step.id),
    };
  }
  const { limit_usd, override } = await client.budget();
  return {
    work,
    toReview: (await client.toReview().all()).map(({ id }) => id),
    found: (await client.search('coupon')).items.map(({ id }) => id),
    schedule: await client.schedules.get('nightly'),
    budget: { limit_usd, override },
    tokens: await client.tokens().all(),
  };
}

/** A sidecar that has never seen this work takes all of it from the store. */
export async function expectShopWorkToGoOn(hub: TestHub, bundleFile: string) {
  const { client } = hub;
  const { origin, calls } = await openShop(hub, bundleFile, { acts: ['echo expiry > expiry'] });
  const named = async (name: string) => (await client.tasks({ name }).all())[0];

  const asking = await named('asking');
  await client.tell(asking.id, { text: 'Half up', question_id: asking.question_id });
  await ended(hub, asking);
  expect(await patchOf(hub, asking.id)).toContain('+Half up');

  const second = await named('second');
  await client.updateBatch(second.batch_id, { max_cost_usd: 5 });
  expect(await ended(hub, second)).toMatchObject({ result: { output: 'first\n' } });

  const local = await client.retry((await named('local')).id, { fresh: true });
  expect(await ended(hub, local)).toMatchObject({ assignment_generation: 2, result: { output: 'mine\n' } });

  const last = await hub.run({ follow_up_of: (await named('coupons')).id, prompt: 'Let them expire.' });
  expect(calls()[0].remembers).toMatchObject([
    expect.stringContaining('Add coupons'),
    expect.stringContaining('Limit'),
  ]);
  await ended(hub, await client.land(last.id));
  expect(origin.git('ls-tree', '--name-only', 'trunk').split('\n')).toEqual([
    'README',
    'coupons',
    'expiry',
    'limits',
    'tax',
  ]);

  await client.schedules.resume('nightly');
  const { task_id } = await client.schedules.run('nightly');
  expect(await ended(hub, { id: task_id })).toMatchObject({ result: { output: 'tonight\n' } });
}
