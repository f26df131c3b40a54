import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { descendantsOf, isGone, startHub, startSidecar, type TestHub, until, untilGone } from '../support/index.js';

let hub: TestHub;
beforeAll(async () => {
  hub = await startHub();
});

async function ownSidecar(settings = {}) {
  const sidecar = await startSidecar(hub, { kill_grace: '300ms', ...settings });
  const submit = (command, more = {}) =>
    hub.client.submit({ command, requires: [`agent:${sidecar.name}`], max_retries: 0, ...more });
  const pids = (count) =>
    until(() => {
      const found = readFileSync(join(sidecar.home, 'pids'), 'utf8').trim().split(/\s+/).map(Number);
      return found.length === count && found;
    });
  return { sidecar, submit, pids };
}

const ESCAPES = 'setsid sleep 300 & echo $! $$ >> pids; (trap "" TERM; sleep 300 & echo $! >> pids; wait) & wait';

describe.skipIf(process.platform !== 'linux')('no descendant is left', () => {
  it('after a timeout, which stands even if the process then exits 0', async () => {
    const { submit, pids } = await ownSidecar();
    const { id } = await submit(`trap 'exit 0' TERM; ${ESCAPES}`, { timeout: '1s' });
    expect((await hub.client.wait(id)).failure.code).toBe('timeout');
    expect((await pids(3)).map(isGone)).toEqual([true, true, true]);
  });

  it('after a cancel', async () => {
    const { submit, pids } = await ownSidecar();
    const { id } = await submit(ESCAPES);
    const started = await pids(3);
    await hub.client.cancel(id);
    await until(async () => (await hub.client.attempts(id).all())[0].outcome === 'cancelled');
    expect(started.map(isGone)).toEqual([true, true, true]);
  });

  it('after SIGKILL to the sidecar just after a spawn, and a restart reports the attempt lost', async () => {
    const { sidecar, submit, pids } = await ownSidecar({ kill_grace: '1s' });
    const { id } = await submit(`kill -KILL $PPID; env -i setsid sleep 300 & echo $! >> pids; ${ESCAPES}`);
    const started = await pids(4);
    await Promise.all(started.map((pid) => untilGone(pid, 10_000)));
    await sidecar.restart();
    expect((await hub.client.wait(id)).failure.code).toBe('agent_lost');
  });

  it('after a restart, when the reaper was killed too', { tags: ['slow'] }, async () => {
    const { sidecar, submit, pids } = await ownSidecar();
    await submit('echo $$ >> pids; exec sleep 300');
    const [sleeper] = await pids(1);
    for (const pid of descendantsOf(sidecar.pid).filter((each) => each !== sleeper)) process.kill(pid, 'SIGKILL');
    await sidecar.restart();
    expect(isGone(sleeper)).toBe(true);
  });
});

// A limit of zero on file size fails each write, as a full disk does, and needs no privilege.
it.skipIf(process.platform !== 'linux')(
  'moves a task off a sidecar that cannot write, which says why and later recovers',
  async () => {
    const full = await startSidecar(hub, { tags: ['disk'] });
    const limitFiles = (bytes) => execFileSync('prlimit', ['--pid', String(full.pid), `--fsize=${bytes}:`]);
    limitFiles(0);
    const { id } = await hub.client.submit({ command: 'echo moved', requires: ['disk'] });
    expect(await until(async () => (await hub.client.agent(full.name)).reason)).toMatch(
      /cannot write the journal .*EFBIG/,
    );
    const healthy = await startSidecar(hub, { tags: ['disk'] });
    expect(await hub.client.wait(id)).toMatchObject({ status: 'completed', agent: healthy.name, retry_count: 0 });
    limitFiles('unlimited');
    expect((await hub.run({ command: 'true', requires: [`agent:${full.name}`] })).status).toBe('completed');
  },
);
