/** @module-tag slow */
// How a sandbox's processes end, and what limits them.
import { spawnSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { levels } from 'pino';
import { beforeEach, expect, it } from 'vitest';
import { describeSandboxUsers, startHub, startSidecar, type TestHub, until } from '../support/index.js';
import { warningCodes } from './fixtures/agent-tasks.js';
import { createRepository } from './fixtures/repository.js';
import { asAgent, patchOf, script, warningOf } from './fixtures/work.js';

/** A daemon with no mark, no descriptor and a session of its own, which ignores SIGTERM. */
function escapee() {
  const sleep = `sleep 600.${randomInt(1e9)}`;
  const shed = 'exec 0<&- 1>&- 2>&- 9<&-';
  return {
    start: `(env -i setsid sh -c 'trap "" TERM; ${shed}; touch /tmp/up; exec ${sleep}' &); until [ -e /tmp/up ]; do sleep 0.02; done`,
    isRunning: () => spawnSync('pgrep', ['-xf', sleep]).status === 0,
  };
}

describeSandboxUsers("a sandbox's processes", (user) => {
  let hub: TestHub;
  const logOf = async (id: string) => (await hub.fetch(`/api/tasks/${id}/logs`)).text();
  const start = (settings = {}) =>
    startSidecar(hub, { sandbox: true, runners: { script }, ...settings }, user.options());

  beforeEach(async () => {
    hub = await startHub();
  });

  it('are gone when their command has ended, whatever they have shed', async () => {
    await start({ kill_grace: '200ms' });
    const daemon = escapee();
    const task = await hub.run({ command: `${daemon.start}; exit 7`, verify: ['true'], max_retries: 0 });

    expect([task.result.exit_code, daemon.isRunning()]).toEqual([7, false]);
  });

  it('are gone after SIGKILL to the sidecar, and the work arrives after a restart that turns the sandbox off', async () => {
    const sidecar = await start();
    const repo = createRepository({ 'a.txt': 'a\n' });
    user.own(repo.path);
    const daemon = escapee();
    const filter = `git config filter.x.clean 'test -e /sandbox && echo inside'; echo 'a.txt filter=x' > .git/info/attributes`;
    const { id } = await hub.client.submit({
      command: `${filter}; echo work > a.txt; ${daemon.start}; sleep 600`,
      workspace: { repo: repo.path },
      max_retries: 0,
    });
    await until(daemon.isRunning);
    await sidecar.kill();
    await until(() => !daemon.isRunning());
    await sidecar.start({ sandbox: false });

    await until(async () => (await patchOf(hub, id)).includes('+inside'));
  });

  it('get SIGTERM once and then the grace, also below a shell that dies at once', async () => {
    await start({ kill_grace: '30s' });
    const slow = `let terms = 0; process.on("SIGTERM", () => { terms++; setTimeout(() => { console.log("saved after " + terms); process.exit(); }, 500); }); console.log("ready"); setInterval(() => {}, 1000)`;
    const { id } = await hub.client.submit({ command: `node -e '${slow}'; echo unreached` });
    await until(async () => (await logOf(id)).includes('ready'));
    await hub.client.cancel(id);

    await until(async () => (await logOf(id)).includes('saved after'));
    expect(await logOf(id)).toBe('ready\nsaved after 1\n');
  });

  it('tell a program that is missing from one that ran', async () => {
    await start();
    const failureOf = async (command) => (await hub.run({ command, max_retries: 0 })).failure;

    expect(await failureOf(['no-such-tool'])).toMatchObject({
      code: 'wake_failed',
      message: expect.stringContaining('was not found'),
    });
    expect(await failureOf(['/etc/passwd'])).toMatchObject({
      code: 'wake_failed',
      message: expect.stringContaining('is not executable'),
    });
    expect(await failureOf('no-such-tool --version')).toMatchObject({ code: 'wake_failed' });
    expect(await failureOf("printf '\\0Nbwrap: no' >&2; exit 1")).toMatchObject({ code: 'exit_code' });
  });

  it('get their input, hand back a result, and share a home from setup to the checks', async () => {
    await start();
    const task = await hub.run({
      ...asAgent(
        `cat ~/note - >&2; grep -c '"prompt"' "$MUSTER_TASK_FILE" > ~/note; echo '{"data": 5}' > "$MUSTER_RESULT_FILE"`,
      ),
      setup: ['echo set up > ~/note'],
      verify: ['grep -x 1 ~/note'],
    });

    expect([task.status, task.result.data, warningCodes(task)]).toEqual(['completed', 5, []]);
    expect(await logOf(task.id)).toContain('set up\nWork.');
  });

  it('are held to their limits', async () => {
    const sidecar = await start({ slots: 4, sandbox: { processes: 64, memory: '256M', tmp: '8M' } });
    const run = (command: string) => hub.run({ command, max_retries: 0 });
    const hold = (mib: number) =>
      `node -e 'globalThis.held = Buffer.alloc(${mib} << 20, 1); setInterval(() => {}, 1000)'`;
    const [many, large, together, tmp] = await Promise.all([
      run('for n in $(seq 100); do sleep 600 & done; wait'),
      run(hold(300)),
      run(`for n in 1 2 3; do ${hold(100)} & done; wait`),
      run('for folder in /tmp /dev/shm; do head -c 9M /dev/zero > $folder/big || echo full; done'),
    ]);

    expect(many.failure.message).toMatch(user.isRoot ? /more than 64 processes/ : /fork/i);
    expect([many, large].map((task) => warningOf(task, 'sandbox_limit'))).toEqual([
      expect.stringContaining('"processes"'),
      expect.stringContaining('"memory"'),
    ]);
    expect(large.failure.message).toMatch(/allocation failed/i);
    expect([together.failure.message, warningCodes(together)]).toEqual([
      expect.stringContaining('more than 256 MiB of memory'),
      ['sandbox_limit'],
    ]);
    expect(tmp.result.output).toBe('full\nfull\n');
    const { reason, level } = await sidecar.untilLog('a limit of the sandbox holds only in part');
    expect([reason.includes('processes of root'), levels.labels[level]]).toEqual(
      user.isRoot ? [true, 'warn'] : [false, 'info'],
    );
  });
});
