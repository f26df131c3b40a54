/** @module-tag slow */
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { delimiter, dirname } from 'node:path';
import { expect, it } from 'vitest';
import { freePort, onCleanup, startHub, startSidecar, tempDir, tempFile } from '../support/index.js';
import { describeSandboxUsers, type SidecarUser } from '../support/sandbox.js';
import { onPath } from '../support/tools.js';
import { createRepository } from './fixtures/repository.js';

/** Serves one package, `shout`, as an npm registry does. */
async function startRegistry() {
  const folder = tempDir();
  const manifest = { name: 'shout', version: '1.0.0' };
  tempFile('package/package.json', JSON.stringify(manifest), folder);
  tempFile('package/index.js', 'module.exports = (text) => text.toUpperCase();', folder);
  const tarball = execFileSync('tar', ['-czf', '-', 'package'], { cwd: folder });
  const asked: string[] = [];
  const server = createServer(({ url, headers }, response) => {
    asked.push(`${url}`);
    const versions = { '1.0.0': { ...manifest, dist: { tarball: `http://${headers.host}/shout.tgz` } } };
    response.end(url === '/shout.tgz' ? tarball : JSON.stringify({ name: 'shout', versions }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onCleanup(() => server.close().closeAllConnections());
  return { asked, host: `registry.example.com:${(server.address() as AddressInfo).port}` };
}

/** Gives the sidecar a hosts file of its own, and no other resolver. */
function withNames(user: SidecarUser) {
  const { env = {}, wrapper = [], muster } = user.options();
  env.PATH += delimiter + dirname(onPath('npm') as string);
  const own = { hosts: '127.0.0.1 localhost registry.example.com\n', 'nsswitch.conf': 'passwd: files\nhosts: files\n' };
  const mounts = Object.entries(own).map(([name, text]) => `mount --bind ${tempFile(name, text)} /etc/${name}`);
  const unshare = ['unshare', '--mount', ...(process.getuid?.() === 0 ? [] : ['--map-root-user'])];
  return { env, muster, wrapper: [...unshare, 'sh', '-c', `${mounts.join(' && ')} && exec "$@"`, 'sh', ...wrapper] };
}

describeSandboxUsers("a sandbox's network", (user) => {
  it("installs a repository's packages through the proxy and runs its tests, or says what to allow", async () => {
    const [hub, registry] = await Promise.all([startHub(), startRegistry()]);
    const command = ['sh', '-c', 'echo done'];
    const runners = {
      open: { command, sandbox: { network: [registry.host, '127.0.0.1'] } },
      closed: { command, sandbox: true },
    };
    await startSidecar(hub, { runners }, withNames(user));
    const { path } = createRepository({
      'package.json': JSON.stringify({ scripts: { test: 'node --test' }, dependencies: { shout: '1' } }),
      'shout.test.js': "require('node:assert').equal(require('shout')('a'), 'A');",
      '.npmrc': `registry=http://${registry.host}\naudit=false\n`,
      '.gitignore': 'node_modules\npackage-lock.json\n',
    });
    user.own(path);
    const task = {
      prompt: 'Go.',
      workspace: { repo: path },
      setup: ['npm install'],
      verify: ['npm test'],
      max_retries: 0,
    };

    const refused = await hub.run({ ...task, runner: 'closed' });
    expect([refused.status, registry.asked]).toEqual(['dead_letter', []]);
    const warning = refused.result?.warnings.find(({ code }) => code === 'network_denied');
    expect(warning?.message).toMatch(new RegExp(`to ${registry.host}\\. .*sandbox\\.network`));
    expect(await (await hub.fetch(`/api/tasks/${refused.id}/logs`)).text()).toContain(`add "${registry.host}"`);

    const done = await hub.run({ ...task, runner: 'open' });
    expect([done.status, registry.asked]).toEqual(['completed', ['/shout', '/shout.tgz']]);
    expect(done.result?.warnings.map(({ code }) => code)).not.toContain('network_denied');
  });

  it("reaches a runner's service at its own address, and not the hub", async () => {
    const [hub, port] = await Promise.all([startHub(), freePort()]);
    const serve = `require('node:http').createServer((_, response) => response.end('served')).listen(${port}, '127.0.0.1')`;
    const ask = (url: string) => `await fetch('${url}').then((answer) => answer.text(), () => 'unreachable')`;
    const script = `console.log(${ask(`http://127.0.0.1:${port}`)}, ${ask(hub.url)})`;
    await startSidecar(
      hub,
      {
        services: { own: { command: ['node', '-e', serve], ready: `http://127.0.0.1:${port}` } },
        runners: {
          asker: { command: ['node', '--input-type=module', '-e', script], services: ['own'], sandbox: true },
        },
      },
      user.options(),
    );
    expect((await hub.run({ runner: 'asker', prompt: 'Go.' })).result?.output.trim()).toBe('served unreachable');
  });
});
