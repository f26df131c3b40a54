/** @module-tag slow */
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Command } from 'commander';
import { describe, expect, it } from 'vitest';
import { COMMANDS } from '../../cli/src/command-table.js';
import { createClient } from '../../shared/client/index.js';
import {
  findTool,
  freePort,
  runCli,
  runProcess,
  startCli,
  startHub,
  startProcess,
  startSidecar,
  tempDir,
  tempFile,
  until,
  untilGone,
} from '../support/index.js';

async function startDev(args: string[], env: Record<string, string>) {
  const dev = startCli(['dev', '--port', '0', ...args], { env });
  const pasted = await until(() => /^ +(.* -- echo hello)$/m.exec(dev.stdout)?.[1], 30_000);
  const [, hub, token] = /(http\S+)\/dashboard#token=(\S+)/.exec(dev.stdout) ?? [];
  return { dev, pasted, client: createClient({ hub, token }) };
}

describe('dev', () => {
  it('prints a signed-in link and a task that works as pasted, and stops at once with work running', async () => {
    const env = { HOME: tempDir() };
    const { dev, pasted, client } = await startDev([], env);
    expect(pasted).not.toContain('--token');
    expect(await runProcess(['sh', '-c', pasted], { env })).toMatchObject({ code: 0, stdout: 'hello\n', stderr: '' });
    const { id } = await client.submit({ command: 'echo $$; exec sleep 300' });
    const pid = Number(await until(() => client.logText(id)));
    expect((await dev.stop('SIGINT')).code).toBe(0);
    await untilGone(pid);
  });

  it('offers the agent CLIs on its PATH, and names its hub when another terminal would not find it', async () => {
    const codex = tempFile('codex', '#!/bin/sh\nexit 1\n');
    const { pasted, client } = await startDev(['--data-dir', tempDir()], { PATH: dirname(codex) });
    expect((await client.agent('local')).runners.map(({ name }) => name).sort()).toEqual(['codex', 'shell']);
    expect(pasted).toContain(`--hub ${client.hub} --token `);
  });
});

it('has an example in the help of every command, and each command in the reference', async () => {
  const reference = readFileSync('docs/cli.md', 'utf8');
  for (const { name, load } of COMMANDS) {
    let help = '';
    const command = new Command(name).configureOutput({ writeOut: (text) => (help += text) });
    (await load()).define(command);
    command.outputHelp();
    expect(help).toMatch(new RegExp(`Examples?:\n  muster ${name}`));
    expect(reference).toContain(`| \`${name}`);
  }
});

it('lets a flag beat a variable, which beats a settings file as Windows saves it', async () => {
  const port = await freePort();
  const text = '\uFEFFport: 1\r\n\r\nadmin_token: "from-the-file-é"\r\nagent_token: agent-token-from-the-file\r\n';
  const config = tempFile('hub.yaml', Buffer.from(text, 'utf16le'));
  const env = { MUSTER_PORT: '2', MUSTER_ADMIN_TOKEN: 'admin-token-from-a-variable\n' };
  const hub = startCli(['hub', '--config', config, '--port', String(port)], { env });
  await until(() => hub.stdout.includes('hub listening'), 30_000);
  const whoami = (token) => createClient({ hub: `http://127.0.0.1:${port}`, token }).whoami();
  expect((await whoami('admin-token-from-a-variable')).role).toBe('admin');
  expect((await whoami('agent-token-from-the-file')).role).toBe('agent');
  expect((await hub.stop()).code).toBe(0);
});

it('stops on a misspelt setting, and names the file, the key and the fix', async () => {
  const config = tempFile('hub.yaml', 'port: 0\nwake_timout: 5s\n');
  const { code, stderr } = await runCli(['hub', '--config', config]);
  expect(code).toBe(1);
  expect(stderr).toMatch(/^muster: .*hub.yaml: wake_timout: .*did you mean "wake_timeout"\?\n$/);
});

const nginx = findTool('nginx');

it.skipIf(!nginx)('works behind the nginx example, sidecar, live log and large artifact included', async () => {
  const [hub, port, folder] = [await startHub({ trust_proxy: ['127.0.0.1'] }), await freePort(), tempDir()];
  const location = readFileSync('deploy/nginx/muster.conf', 'utf8').replace('127.0.0.1:4000', `127.0.0.1:${hub.port}`);
  const paths = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((name) => `${name}_temp_path ${name};`);
  const config = `daemon off; master_process off; pid nginx.pid; events {}
    http { access_log off; ${paths.join(' ')} server { listen 127.0.0.1:${port};\n${location} } }`;
  startProcess([nginx, '-p', folder, '-e', 'stderr', '-c', tempFile('nginx.conf', config, folder)]);
  const url = `http://127.0.0.1:${port}/muster`;
  await startSidecar({ url, token: hub.token });

  const command = 'echo started; until [ -e go ]; do sleep 0.05; done; head -c 3000000 /dev/zero > big';
  const cwd = tempDir();
  const run = hub.startCli(['run', '--hub', url, '--json', '--cwd', cwd, '--artifact', 'big', '--', command]);
  await until(() => run.stderr.includes('started'));
  tempFile('go', '', cwd);
  await run.exited;
  await hub.cli(['artifacts', '--hub', url, JSON.parse(run.stdout).id, '--output', folder]);
  expect(readFileSync(join(folder, 'big')).length).toBe(3_000_000);
});
