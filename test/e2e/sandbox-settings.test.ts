/** @module-tag slow */
// What a sandbox shows, and what happens where there can be none.
import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeEach, expect, it } from 'vitest';
import { createClient } from '../../shared/client/index.js';
import {
  cleanEnv,
  describeSandbox,
  runCli,
  startCli,
  startHub,
  startSidecar,
  type TestHub,
  tempDir,
  tempFile,
  until,
} from '../support/index.js';
import { createRepository } from './fixtures/repository.js';

const NO_NAMESPACES = '#!/bin/sh\necho "bwrap: No permissions to create a new namespace" >&2\nexit 1\n';

describeSandbox("a sandbox's settings", () => {
  let hub: TestHub;
  const doctor = ({ settings, env }) =>
    runCli(['doctor', '-c', tempFile('sidecar.json', JSON.stringify(settings))], { env });
  const runnerOf = ({ name }, isReady) =>
    until(async () => (await hub.client.agent(name)).runners.find((runner) => isReady(runner)));

  beforeEach(async () => {
    hub = await startHub();
  });

  it('show the toolchains on the PATH, read-only, and nothing beside them', async () => {
    const env = cleanEnv();
    const inHome = (name: string, text = 'private') => tempFile(name, text, env.HOME);
    const reads = (file: string) => `#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/${file}"\n`;
    const node = '.nvm/versions/node/v20';
    inHome(`${node}/lib/node_modules/tool/data`, 'nvm\n');
    symlinkSync(
      inHome(`${node}/lib/node_modules/tool/cli`, reads('data')),
      join(dirname(inHome(`${node}/bin/x`)), 'by-nvm'),
    );
    inHome(
      '.cargo/bin/rustup',
      '#!/bin/sh\ncat ~/.rustup/settings.toml; test -z "$CARGO_HOME" && mkdir ~/.cargo/registry || echo stuck\n',
    );
    inHome('.rustup/settings.toml', 'rustup\n');
    inHome('.local/share/agent/2.0/agent', '#!/bin/sh\necho linked\n');
    symlinkSync('2.0', join(env.HOME, '.local/share/agent/current'));
    symlinkSync('../share/agent/current/agent', join(dirname(inHome('.local/bin/x')), 'by-link'));
    const hidden = ['.cargo/credentials.toml', '.local/share/keyrings/login', '.local/lib/node_modules/x', 'app/.env'];
    const paths = hidden.map((name) => inHome(name));
    inHome('app/bin/x');
    inHome('.local/lib/python3.11/site-packages/tool.py', 'pip\n');
    const folders = [`${node}/bin`, '.cargo/bin', '.local/bin', 'app/bin'].map((name) => join(env.HOME, name));
    const own = { PATH: [...folders, env.HOME, env.PATH].join(':'), CARGO_HOME: join(env.HOME, '.cargo') };
    const command = tempFile('agent.sh', '#!/bin/sh\neval "$(cat)"\n');
    await startSidecar(hub, { sandbox: true, wake_command: command }, { env: { ...env, ...own } });
    const task = await hub.run({
      prompt: `by-nvm; rustup; by-link; cat ~/.local/lib/python3.11/*/tool.py; ls ${paths.join(' ')} 2>/dev/null; touch ${folders[0]}/new 2>/dev/null || echo read-only`,
    });

    expect(task.result.output).toBe('nvm\nrustup\nlinked\npip\nread-only\n');
  });

  it("grant read and write, but never to Muster's own files", async () => {
    const env = cleanEnv();
    const written = tempDir();
    tempFile('.npmrc', 'settings\n', env.HOME);
    const token_file = tempFile('token', hub.token, env.HOME);
    const sidecar = await startSidecar(hub, { token_file, sandbox: { read: '~', write: [written] } }, { env });
    const reader = await hub.run({
      command: `cat .npmrc token sidecar.json; ls data; touch new; :`,
      cwd: env.HOME,
      artifacts: ['.npmrc', 'token', '*.json', 'data/*'],
    });
    const writer = await hub.run({ command: 'echo made > new', cwd: written });

    expect([reader.result.output, existsSync(join(sidecar.home, 'new'))]).toEqual(['settings\n', false]);
    expect((await hub.client.artifacts(reader.id).all()).map(({ name }) => name)).toEqual(['.npmrc']);
    expect([writer.status, readFileSync(join(written, 'new'), 'utf8')]).toEqual(['completed', 'made\n']);
  });

  it('work when the data folder is behind a link', async () => {
    const link = join(tempDir(), 'link');
    symlinkSync(tempDir(), link);
    await startSidecar(hub, { sandbox: true, data_dir: join(link, 'data') });
    const workspace = { repo: createRepository({ 'a.txt': 'a\n' }).path, push: true };
    const task = await hub.run({ command: 'echo b | tee a.txt', workspace, artifacts: ['a.txt'] });

    expect(task.result).toMatchObject({ warnings: [], changes: { paths: ['a.txt'] }, branch: `muster/${task.id}` });
  });

  it.each([
    [{ read: ['/'] }, 'a folder that the sandbox has its own of'],
    [{ read: ['~/missing'] }, 'does not exist'],
    [{ read: ['~/data'] }, "which is Muster's own"],
    [{ write: ['~'] }, "which is Muster's own"],
    [{ write: ['~/shared'], read: ['~/shared/inner'] }, 'which tasks may write'],
  ])('leave the runner unavailable for %j', async (sandbox, cause) => {
    const env = cleanEnv();
    mkdirSync(join(env.HOME, 'shared/inner'), { recursive: true });
    const sidecar = await startSidecar(hub, { sandbox }, { env });

    expect((await runnerOf(sidecar, ({ reason }) => reason?.includes(cause))).available).toBe(false);
  });

  it('fail closed where bubblewrap does not start, at first or later', async () => {
    const env = cleanEnv();
    const ran = join(tempDir(), 'ran');
    const sidecar = await startSidecar(hub, { sandbox: true }, { env });
    await runnerOf(sidecar, ({ available }) => available);
    writeFileSync(join(env.HOME, 'bin/bwrap'), NO_NAMESPACES, { mode: 0o755 });
    const task = await hub.run({ command: `touch ${ran}`, max_retries: 0 });
    await sidecar.restart();
    const runner = await runnerOf(sidecar, ({ reason }) => reason?.includes('No permissions'));
    const { code, stdout } = await doctor(sidecar);

    expect(task.failure).toMatchObject({ code: 'setup_failed', message: expect.stringContaining('No permissions') });
    expect([existsSync(ran), runner.available, code]).toEqual([false, false, 1]);
    expect(stdout).toMatch(
      /FAIL +runner shell sandbox: its sandbox cannot start: bwrap: No perm.*\n +fix: (Allow|AppArmor)/,
    );
  });

  it('give the tag only to a sidecar whose runners all have one', async () => {
    const runners = { free: { command: 'pwd', sandbox: false }, held: { command: 'pwd', sandbox: { tmp: '2M' } } };
    const whole = await startSidecar(hub, { sandbox: true });
    const partial = await startSidecar(hub, { sandbox: true, tags: ['sandbox:on'], runners });
    const hasTag = async ({ name }) => (await hub.client.agent(name)).tags.includes('sandbox:on');
    const folderOf = async (runner: string) => (await hub.run({ runner, prompt: 'Go.' })).result.output.trim();

    expect([await hasTag(whole), await hasTag(partial)]).toEqual([true, false]);
    expect([await folderOf('free'), await folderOf('held')]).toEqual([partial.home, '/workspace']);
    expect((await doctor(partial)).stdout).toMatch(/ok +runner held sandbox: it starts, .* 2 MiB in \/tmp/);
  });

  it('hide the hub of "muster dev --sandbox", even within a folder that may be read', async () => {
    const folder = tempDir();
    const flags = ['--port', '0', '--data-dir', join(folder, 'hub'), '--sandbox', `{read: [${folder}]}`];
    const dev = startCli(['dev', ...flags]);
    const [, url, token] = await until(() => /(http\S+)\/dashboard#token=(\S+)/.exec(dev.stdout), 30_000);
    const client = createClient({ hub: url, token });
    const { id } = await client.submit({ command: 'find .', cwd: folder, requires: ['sandbox:on'] });

    expect((await client.wait(id)).result.output).toBe('.\n./hub\n');
  });
});
