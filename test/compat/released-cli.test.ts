/** @module-tag slow */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { describeRelease, runProcess, startHub, tempDir, tempFile, until } from '../support/index.js';
import { importReleased, releasedMuster } from '../support/release.js';
import {
  departedAgent,
  hubWithNewerTasks,
  type NewerTasks,
  QUESTION,
  startAsking,
  startCapped,
} from './newer-tasks.js';

/** The other files here start these. */
const DAEMONS = ['dev', 'hub', 'sidecar'];
/** What a field that has gone or changed its shape leaves on a page. */
const MISREAD = /undefined|NaN|\[object |Invalid Date/;

let scene: NewerTasks;

/** Runs the released CLI, and resolves to all that it printed. */
async function muster(args: string[], expectedCode = 0) {
  const env = { MUSTER_HUB: scene.hub.url, MUSTER_TOKEN: scene.hub.token };
  const { code, stdout, stderr } = await runProcess([...releasedMuster(), ...args], { env });
  expect(code, stderr).toBe(expectedCode);
  expect(stdout + stderr).not.toMatch(MISREAD);
  return { stdout, all: stdout + stderr };
}

const printed = async (...args: string[]) => (await muster(args)).stdout;
const refusal = async (...args: string[]) => (await muster(args, 1)).all;
const json = async (...args: string[]) => JSON.parse(await printed(...args, '--json'));
const statusOf = async (id: string) => (await scene.hub.client.task(id)).status;
const agentStatus = async () => (await scene.hub.client.agent(scene.agent)).status;

/** They share the hub, and leave the scene's tasks as they were. */
const USES: Record<string, (scene: NewerTasks) => Promise<unknown>> = {
  async run({ remote }) {
    expect((await muster(['run', '--', 'echo hello; exit 3'], 3)).stdout).toBe('hello\n');
    const flags = ['--runner', 'script', '--env', 'SCRIPT=echo new | tee file', '--verify', 'test -e file'];
    expect(await printed('run', ...flags, '--repo', remote.path, 'Work.')).toContain('new');
  },

  async submit({ hub }) {
    const id = (await printed('submit', '--label', 'team=web', '--', 'true')).trim();
    expect(await hub.client.wait(id)).toMatchObject({ status: 'completed', spec: { labels: { team: 'web' } } });
    const tasks = [
      { name: 'a', command: 'true' },
      { name: 'b', command: 'true', depends_on: ['a'] },
    ];
    const file = tempFile('pair.json', JSON.stringify({ name: 'pair', tasks }));
    await printed('submit', '-f', file, '--dry-run');
    expect(await printed('submit', '-f', file, '--wait')).toContain('2 completed');
  },

  async 'follow-up'({ hub, ids }) {
    for (const earlier of [ids.landed, ids.landing]) {
      const id = (await printed('follow-up', earlier, 'Go on.', '--env', 'SCRIPT=cat title')).trim();
      expect(await hub.client.wait(id)).toMatchObject({ status: 'completed', result: { output: 'one\n' } });
    }
  },

  async ls({ ids, cappedBatch }) {
    const lines = (await printed('ls', '--all')).split('\n');
    const rowOf = (id: string) => lines.find((line) => line.startsWith(id.slice(-8)));
    expect(rowOf(ids.asking)).toMatch(/queued .*question: /);
    expect(rowOf(ids.held)).toMatch(/queued .*budget: /);
    expect(rowOf(ids.landing)).toMatch(/completed +muster\.land/);
    expect(rowOf(ids.conflict)).toMatch(/failed .*merge_conflict: /);
    expect(rowOf(ids.scheduled)).toContain('completed');
    expect(await printed('ls', '--ids', '--batch', cappedBatch, '--status', 'queued')).toBe(`${ids.held}\n`);
    expect(await json('ls', '--failure-code', 'merge_conflict')).toMatchObject([{ id: ids.conflict }]);
    expect(await json('ls', '--search', 'on time')).toMatchObject([{ id: ids.scheduled }]);
  },

  async batches({ cappedBatch }) {
    expect(await printed('batches')).toMatch(new RegExp(`${cappedBatch.slice(-8)} .*\\$1\\.00`));
  },

  async show({ ids, cappedBatch }) {
    expect(await printed('show', ids.asking)).toMatch(/Waiting +question: .*released/s);
    expect(await printed('show', ids.asking, '--report')).toContain(QUESTION);
    expect(await printed('show', ids.landing.slice(-8))).toContain('Landed on trunk');
    expect(await printed('show', ids.conflict)).toContain('merge_conflict: Nothing landed');
    expect(await json('show', ids.scheduled)).toMatchObject({ attempts: [{ outcome: 'completed' }] });
    expect(await printed('show', '--batch', cappedBatch)).toMatch(/budget: .*Cost +\$1\.00/s);
  },

  async logs({ ids }) {
    expect(await printed('logs', ids.asking)).toContain(QUESTION);
    expect(await printed('logs', ids.landing, '-f')).toContain('Landed on trunk');
    expect(await printed('logs', ids.scheduled, '--generation', '1')).toContain('on time');
  },

  async wait({ hub, ids, cappedBatch }) {
    expect(await printed('wait', ids.landing, ids.scheduled)).toContain('completed');
    expect(await refusal('wait', ids.conflict)).toContain('merge_conflict');
    await muster(['wait', ids.asking, '--timeout', '200ms'], 124);
    await muster(['wait', '--batch', cappedBatch, '--timeout', '200ms'], 124);
    const [asking, capped] = [await startAsking(hub), await startCapped(hub)];
    await Promise.all([
      printed('wait', asking),
      printed('wait', '--batch', capped.id),
      hub.client.tell(asking, { text: '8080' }),
      hub.client.updateBatch(capped.id, { max_cost_usd: 5 }),
    ]);
  },

  async cancel({ hub, ids }) {
    const [asking, capped] = [await startAsking(hub), await startCapped(hub)];
    await printed('cancel', asking);
    await printed('cancel', '--batch', capped.id);
    expect([await statusOf(asking), await statusOf(capped.heldTask)]).toEqual(['cancelled', 'cancelled']);
    expect(await refusal('cancel', ids.landing)).toContain('already ended');
  },

  async retry({ hub, ids }) {
    await printed('retry', ids.conflict);
    expect(await hub.client.wait(ids.conflict)).toMatchObject({ status: 'failed', assignment_generation: 2 });
    const capped = await startCapped(hub);
    await hub.client.cancelBatch(capped.id);
    await printed('retry', '--batch', capped.id);
    expect(await statusOf(capped.heldTask)).toBe('queued');
    const dead = await hub.run({ command: 'test $MUSTER_GENERATION = 2', max_retries: 0, labels: { fate: 'dead' } });
    await printed('retry', '--dead-letters', '--label', 'fate=dead');
    expect([dead.status, (await hub.client.wait(dead.id)).status]).toEqual(['dead_letter', 'completed']);
  },

  async diff({ ids }) {
    expect(await printed('diff', ids.landed)).toContain('-old\n+one\n');
  },

  async artifacts({ ids }) {
    expect(await printed('artifacts', ids.landed)).toContain('changes.patch');
    const folder = tempDir();
    await printed('artifacts', ids.landed, '--output', folder);
    const patch = await printed('artifacts', ids.landed, 'changes.patch');
    expect(readFileSync(join(folder, 'changes.patch'), 'utf8')).toBe(patch);
  },

  async status() {
    await until(async () => (await scene.hub.client.issues().all()).length > 0);
    expect(await printed('status')).toMatch(/Agents +1 online.*Spent +\$\d.*Needs attention/s);
  },

  async agents({ agent }) {
    expect(await printed('agents')).toMatch(new RegExp(`${agent} +online`));
    expect(await printed('agents', agent)).toContain('muster.land');
  },

  async drain({ hub, agent }) {
    await printed('drain', agent);
    expect(await agentStatus()).toBe('draining');
    await hub.client.resumeAgent(agent);
  },

  async resume({ hub, agent }) {
    await hub.client.drainAgent(agent);
    await printed('resume', agent);
    expect(await agentStatus()).toBe('online');
  },

  async 'reset-circuits'({ agent }) {
    expect(await json('reset-circuits', agent)).toMatchObject({ name: agent });
  },

  async 'remove-agent'({ hub }) {
    const name = await departedAgent(hub);
    await printed('remove-agent', name);
    await expect(hub.client.agent(name)).rejects.toMatchObject({ code: 'not_found' });
  },

  async queue({ hub }) {
    await printed('queue', 'pause');
    expect((await hub.client.dashboard()).paused).toBe(true);
    await printed('queue', 'resume');
    expect((await hub.client.dashboard()).paused).toBe(false);
  },

  async token({ hub }) {
    await hub.client.createToken({ name: 'lander', role: 'maintain' });
    const token = (await printed('token', 'create', 'reader', '--role', 'read')).trim();
    expect(await printed('token', 'ls')).toMatch(/lander +maintain/);
    await printed('ls', '--token', token);
    await printed('token', 'revoke', 'reader');
    await refusal('ls', '--token', token);
  },

  async doctor() {
    expect(await printed('doctor', '--allow-commands')).toContain('it answers, and takes the admin token');
  },

  async backup({ hub, ids }) {
    const data_dir = tempDir();
    await printed('backup', join(data_dir, 'muster.db'), '--data-dir', hub.dataDir);
    const restored = await startHub({ data_dir });
    expect((await restored.client.task(ids.asking)).question).toBe(QUESTION);
  },
};

describeRelease('the released CLI against this hub', () => {
  beforeAll(async () => {
    scene = await hubWithNewerTasks();
  }, 120_000);

  it('has each of its commands tried here', async () => {
    const { COMMANDS } = await importReleased('cli/src/command-table.js');
    expect([...Object.keys(USES), ...DAEMONS].sort()).toEqual(COMMANDS.map(({ name }) => name).sort());
  });

  it.each(Object.keys(USES))('works with %s', (command) => USES[command](scene));
});
