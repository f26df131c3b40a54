/** @module-tag slow */
// Ten landings on a branch that moves. LANDING_SEEDS=N tries N storms on each store.
import { execFileSync } from 'node:child_process';
import { setTimeout as pause } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { isEnded } from '../../shared/client/index.js';
import { describeStores, startHub, startSidecar, tempDir, until } from '../support/index.js';
import { commitsOf, createRemote, ended, serveRemote } from './fixtures/landing.js';
import { openRepository } from './fixtures/repository.js';
import { asAgent, script } from './fixtures/work.js';

const SEEDS = Array.from({ length: Number(process.env.LANDING_SEEDS ?? 1) }, (_, index) => index + 1);
const FAULTS = 14;
const CHECK = 'for name in $(cat uses/*); do test -e lib/$name || { echo "$name is missing"; exit 1; }; done';
const FILES = {
  'lib/parse': '',
  'lib/format': '',
  'uses/main': 'format\n',
  title: 'old\n',
  'muster.yaml': 'verify: [sh check.sh]\n',
};
const plain = (index: number) => `echo ${index} > file-${index}`;
const SCRIPTS = [
  ...[plain(0), 'echo one > title', 'mv lib/parse lib/read', plain(1), plain(2)],
  ...['echo two > title', plain(3), 'echo parse > uses/report', plain(4), plain(5)],
];

function seeded(seed: number) {
  let state = seed;
  return (below: number) => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return Math.floor((state / 2 ** 32) * below);
  };
}

async function tenLandings(settings: object) {
  const remote = createRemote({ ...FILES, 'check.sh': CHECK });
  const { repo } = await serveRemote(remote);
  // So that a fault can meet a push on either side of the moment in which it takes effect.
  for (const hook of ['pre-receive', 'post-receive']) remote.hook(hook, '[ -z "$REMOTE_USER" ] || sleep 0.2');
  const hub = await startHub({ ...settings, max_retries: 50 });
  const own = { runners: { script }, land: 'trunk' };
  const sidecars = [await startSidecar(hub, own), await startSidecar(hub, own)];
  const tasks = await Promise.all(
    SCRIPTS.map((text) => hub.run({ ...asAgent(text), workspace: { repo }, verify: ['sh check.sh'] })),
  );
  expect(tasks.map(({ status }) => status)).toEqual(SCRIPTS.map(() => 'completed'));
  const landings = [];
  for (const { id } of tasks) landings.push(await hub.client.land(id));
  let moves = 0;
  const move = () => {
    try {
      remote.push({ news: String(++moves) });
    } catch {
      // A landing got in between the person's fetch and push.
    }
  };
  const states = () => Promise.all(landings.map(({ id }) => hub.client.task(id)));
  /** Resolves to a landing whose attempt is in that phase, or to nothing once all have ended. */
  const inPhase = async (phase: string) => {
    const { found } = await until(async () => {
      const all = await states();
      const running = all.find(({ status }) => status === 'running');
      const isThere = running && (await hub.client.attempts(running.id).all()).at(-1).phase === phase;
      return isThere ? { found: running } : all.every(({ status }) => isEnded(status)) && { found: undefined };
    }, 120_000);
    return found;
  };
  return { remote, hub, sidecars, tasks, landings, move, states, inPhase };
}

async function expectAgreement({ remote, states }) {
  for (const landing of await states()) {
    if (!isEnded(landing.status)) continue;
    const claimed = landing.status === 'completed' ? [landing.result.landing.commit] : [];
    expect([landing.status, commitsOf(remote, landing)]).toEqual([landing.status, claimed]);
  }
}

async function expectEightLanded(rig) {
  const { remote, hub, tasks, landings } = rig;
  const ends = await Promise.all(landings.map((landing) => ended(hub, landing)));
  await expectAgreement(rig);
  expect(ends.filter(({ status }) => status === 'completed')).toHaveLength(8);
  expect(ends.flatMap(({ failure }) => failure?.message ?? []).sort()).toEqual([
    'Nothing landed: merged onto trunk, the work fails "sh check.sh".\nparse is missing',
    'Nothing landed: the work conflicts with trunk in title.',
  ]);
  for (const [index, { id }] of tasks.entries()) {
    expect((await hub.client.task(id)).landed?.commit ?? null).toBe(ends[index].result.landing.commit);
  }
  const clone = openRepository(tempDir());
  clone.git('clone', '--quiet', remote.path, '.');
  expect(clone.git('rev-list', '--merges', 'trunk')).toBe('');
  expect(Number(clone.read('news'))).toBeGreaterThan(0);
  for (const commit of clone.git('rev-list', 'trunk').split('\n')) {
    clone.git('checkout', '--quiet', commit);
    execFileSync('sh', ['check.sh'], { cwd: clone.path });
  }
}

test('of ten landings on a branch that moves, the eight that fit land', { timeout: 240_000 }, async () => {
  const rig = await tenLandings({});
  for (let moves = 0; moves < 4 && (await rig.inPhase('push')); moves++) {
    rig.move();
    await rig.inPhase('checkout');
  }
  await expectEightLanded(rig);
});

describeStores('ten landings', (store) => {
  test.for(SEEDS)('agree with the remote under kills and cancels (seed %i)', { timeout: 400_000 }, async (seed) => {
    const rig = await tenLandings(await store.settings());
    const { hub, sidecars, move, states } = rig;
    const random = seeded(seed * 2 + Number(store.name === 'postgres'));
    const cancel = ({ id }) => hub.client.cancel(id).catch((error) => expect(error.code).toBe('conflict'));
    const killSidecar = ({ agent }) => sidecars.find(({ name }) => name === agent).restart();
    const faults = [
      cancel,
      killSidecar,
      () => hub.restart(),
      (landing) => Promise.all([hub.restart(), killSidecar(landing)]),
      (landing) => killSidecar(landing).then(() => cancel(landing)),
    ];
    const retryCancelled = async () => {
      await expectAgreement(rig);
      for (const { id, status } of await states()) if (status === 'cancelled') await hub.client.retry(id);
    };
    move();
    for (let fault = 0; fault < FAULTS; fault++) {
      const landing = await rig.inPhase(['checkout', 'push', 'push'][random(3)]);
      if (!landing) break;
      await pause(random(450));
      await faults[(fault + seed) % faults.length](landing);
      if (random(3) === 0) move();
      if (random(3) === 0) await retryCancelled();
    }
    await rig.inPhase('none');
    await retryCancelled();
    await expectEightLanded(rig);
  });
});
