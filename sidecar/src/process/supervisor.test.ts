import { spawn } from 'node:child_process';
import { closeSync, openSync, readdirSync, readlinkSync, realpathSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { createLogger } from '../../../shared/src/node/logger.js';
import { isGone, onCleanup, tempDir, until } from '../../../test/support/index.js';
import { capture } from './capture.js';
import { parsePs } from './process-table.js';
import { Supervisor } from './supervisor.js';

const env = { PATH: '/usr/bin:/bin' };
const onLinux = process.platform === 'linux';

function supervise(graceMs = 200, folder = tempDir()) {
  const supervisor = new Supervisor(folder, graceMs, createLogger('test', 'silent', false));
  onCleanup(() => supervisor.close());
  const run = (command, more = {}) => capture(supervisor, { command, cwd: folder, env, ...more });
  return { supervisor, run };
}

/** Starts a command and waits for its first line. */
async function started(supervisor, command) {
  const seen = { text: '' };
  const running = supervisor.start({ command, cwd: '/', env, onStdout: (chunk) => (seen.text += chunk) });
  await until(() => seen.text.includes('\n'));
  return { running, seen, pid: Number.parseInt(seen.text, 10) };
}

describe.skipIf(!onLinux)('what a process leaves behind when it exits', () => {
  const settled = 'until grep -q sleep /proc/$!/comm; do :; done; echo $!';
  it.each([
    ['in its group', `sleep 300 & ${settled}`],
    ['ignoring SIGTERM', `trap '' TERM; sleep 300 & ${settled}`],
    ['suspended', 'sleep 300 & kill -STOP $!; echo $!'],
    ['in a new session', `setsid sleep 300 >/dev/null 2>&1 9<&- & ${settled}`],
    ['in a new session with no environment', `env -i setsid sleep 300 >/dev/null 2>&1 & ${settled}`],
    ['in its session with no mark at all', `env -i sleep 300 9<&- & ${settled}`],
  ])('is stopped: %s', async (_, command) => {
    const { code, stopped, stdout } = await supervise().run(command);
    expect([code, stopped, Number(stdout) > 1, isGone(Number(stdout))]).toEqual([0, false, true, true]);
  });

  it('is stopped when many daemons fork at once', async () => {
    const { run } = supervise();
    const ends = await Promise.all(Array.from({ length: 40 }, () => run('(setsid sleep 300 & echo $!)')));
    expect(ends.filter(({ stdout }) => !isGone(Number(stdout)))).toEqual([]);
  });

  it('is known by its parent when it has no mark and its own session', async () => {
    const { running, pid } = await started(supervise().supervisor, `env -i setsid sleep 300 9<&- & ${settled}; wait`);
    running.stop();
    expect(await running.ended).toMatchObject({ stopped: true });
    expect(isGone(pid)).toBe(true);
  });

  it('is stopped by the next supervisor on that folder, and by no other', async () => {
    const folder = tempDir();
    const { pid } = await started(supervise(200, folder).supervisor, 'echo $$; exec sleep 300');
    await supervise().supervisor.stopLeftovers();
    expect(isGone(pid)).toBe(false);
    await supervise(200, folder).supervisor.stopLeftovers();
    expect(isGone(pid)).toBe(true);
  });
});

it('gives a process its grace to clean up', async () => {
  const script = "trap 'sleep 0.2; echo cleaned; exit 0' TERM; echo $$; while :; do sleep 0.05; done";
  const { running, seen } = await started(supervise(10_000).supervisor, script);
  running.stop();
  expect(await running.ended).toEqual({ code: 0, signal: null, stopped: true });
  expect(seen.text).toContain('cleaned');
});

it("signals neither another tree nor a stranger's process", async () => {
  const { supervisor, run } = supervise();
  const stranger = spawn('sleep', ['300'], { detached: true, stdio: 'ignore' });
  onCleanup(() => stranger.kill('SIGKILL'));
  const neighbour = await started(supervisor, 'echo $$; exec sleep 300');
  await run('sleep 300 &');
  expect(isGone(neighbour.pid)).toBe(false);
  await supervisor.close();
  expect([isGone(neighbour.pid), isGone(stranger.pid)]).toEqual([true, false]);
});

it('lets a script open its streams by name', async () => {
  const end = await supervise().run('cat /dev/stdin >/dev/stdout; echo oops >/dev/stderr', { input: 'in' });
  expect(end).toMatchObject({ code: 0, stdout: 'in', stderr: 'oops\n' });
});

describe.skipIf(!onLinux)('a pipe', () => {
  const nameOfPipe = 'readlink /proc/$$/fd/1 /proc/$$/fd/2 | sort';

  it('serves one process after another, each with its own output', async () => {
    const { run } = supervise();
    const first = await run(nameOfPipe);
    const sizes = [0, 1, 65_536, 300_000, 0, 7];
    for (const size of sizes) {
      const { stdout, stderr } = await run(`head -c ${size} /dev/zero; printf ${size} >&2`);
      expect([stdout.length, stderr]).toEqual([size, `${size}`]);
    }
    expect((await run(nameOfPipe)).stdout).toBe(first.stdout);
  });

  it('is not used again while a process outside the tree can write into it', async () => {
    const { supervisor, run } = supervise();
    const { running, pid } = await started(supervisor, 'echo $$; exec sleep 300');
    const path = readlinkSync(`/proc/${pid}/fd/1`);
    const writer = openSync(path, 'w');
    onCleanup(() => closeSync(writer));
    running.stop();
    await running.ended;
    const later = await Promise.all([run(nameOfPipe), run(nameOfPipe)]);
    expect(later.flatMap(({ stdout }) => stdout.split('\n'))).not.toContain(path);
  });

  it('is closed with its supervisor', async () => {
    const folder = realpathSync(tempDir());
    const { supervisor, run } = supervise(200, folder);
    await Promise.all(Array.from({ length: 40 }, () => run('echo out')));
    await supervisor.close();
    await until(async () => !(await supervise().run(`ls -l /proc/${process.pid}/fd`)).stdout.includes(folder));
  });
});

it.skipIf(!onLinux)('reports what cannot start, and leaks no descriptor', async () => {
  const { run } = supervise();
  const commands = [['no-such-program'], ['/etc/passwd'], ['echo', 'x'.repeat(131_072)], ['echo', 'a\0b']];
  // This fills the pool of pipes, which stay open.
  await Promise.all(commands.map(() => run('true')));
  const before = readdirSync('/proc/self/fd').length;
  const ends = await Promise.all(commands.map((command) => run(command)));
  expect(ends.map((end) => end.startError?.code)).toEqual(['ENOENT', 'EACCES', 'E2BIG', 'ERR_INVALID_ARG_VALUE']);
  await until(() => readdirSync('/proc/self/fd').length <= before);
});

it("reads a listing in the form of macOS's ps", () => {
  const table = parsePs(
    [
      '  501     1   501 Ss   Mon Jan  5 09:00:01 2026     sleep 300 HOME=/Users/a MUSTER_TREE=ab.cd.7 TERM=xterm',
      '  502   501   501 Z    Mon Jan  5 09:00:02 2026     <defunct>',
      '12345     1 12345 S+   Tue Jan 13 19:00:01 2026     /sbin/other',
    ].join('\n'),
  );
  expect(table.pids()).toEqual([501, 12_345]);
  expect(table.entry(501)).toMatchObject({ parent: 1, group: 501 });
  expect([table.mark(501), table.mark(12_345)]).toEqual(['ab.cd.7', undefined]);
});
