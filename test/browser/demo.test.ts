import { readdirSync } from 'node:fs';
import { resolve } from 'node:path';
import { expect, test } from 'vitest';
import { createClient } from '../../shared/client/index.js';
import { descendantsOf, runProcess, startProcess, tempDir, until, untilGone } from '../support/index.js';

test('the demo fills a hub with real runs, and leaves nothing behind on Ctrl-C', {
  tags: ['slow'],
  timeout: 150_000,
}, async () => {
  const TMPDIR = tempDir();
  const argv = [process.execPath, resolve('demo/demo.js'), '--build', process.env.TEST_BUILD_DIR];
  const demo = startProcess(argv, { env: { TMPDIR } });
  const [, hub, token] = await until(() => /(http:\S+)\/dashboard#\S*token=(\S+)\n/.exec(demo.stdout));
  const client = createClient({ hub, token });

  const fixes = (await client.batches().all()).find((batch) => batch.name === 'Sample fixes');
  const summary = await client.waitBatch(fixes.id, { signal: AbortSignal.timeout(50_000) });
  expect(summary.counts).toMatchObject({ completed: 5, partial_pass: 1, dead_letter: 1, cancelled: 1 });
  const needy = await client.tasks({ batch_id: fixes.id, attention: true }).all();
  const reasons = needy.flatMap(({ attention }) => attention);
  expect(reasons.sort()).toEqual(['dead_letter', 'dependency_failed', 'no_changes', 'partial_pass']);
  expect(summary.retries).toBeGreaterThan(0);
  expect((await client.dashboard()).open_circuits).toMatchObject([{ runner: 'sample-outage' }]);
  const [mended] = await client.tasks({ q: 'rounding' }).all();
  expect(await (await client.artifact(mended.id, 'changes.patch')).text()).toContain('+  return Math.round(');
  expect(mended.result.verification.rounds).toHaveLength(2);
  expect(await client.transcript(mended.id)).toContainEqual(expect.objectContaining({ kind: 'thinking' }));

  const [lastStep] = await client.tasks({ q: 'Add coupons' }).all(1);
  await client.wait(lastStep.id);
  const patches = (await client.toReview({ attention: false }).all()).filter(({ result }) => result.changes?.files);
  expect(patches).toHaveLength(5);
  expect(patches.filter(({ spec }) => spec.follow_up_of)).toMatchObject([
    { result: { own_changes: { deletions: 1 } } },
  ]);

  const loop = demo.stdout.split('\n').filter((line) => /^ {2}(cd|export|muster\(\)|muster run)/.test(line));
  const ran = await runProcess(['sh', '-ec', [...loop, 'muster apply last', 'git diff'].join('\n')]);
  expect(ran).toMatchObject({ code: 0, stdout: expect.stringContaining('+  return Math.round(') });

  const landed = await runProcess(['sh', '-ec', [...loop.slice(0, -1), 'muster land last'].join('\n')]);
  expect(landed).toMatchObject({ code: 0, stdout: expect.stringMatching(/landed as \w+ on main/) });

  const [asking] = await client.tasks({ attention: true, status: 'queued' }).all();
  const answer = demo.stdout.split('\n').find((line) => line.startsWith('  muster tell'));
  expect(await runProcess(['sh', '-ec', [...loop.slice(0, -1), answer].join('\n')])).toMatchObject({ code: 0 });
  expect((await client.wait(asking.id)).result.output).toContain('It was told: Once, on the total');

  const children = descendantsOf(demo.pid);
  expect(children.length).toBeGreaterThan(0);
  expect(await demo.stop('SIGINT')).toEqual({ code: 0, signal: null });
  for (const pid of children) await untilGone(pid);
  expect(readdirSync(TMPDIR)).toEqual([]);
});
