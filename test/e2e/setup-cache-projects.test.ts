/** @module-tag slow */
// From `muster init` to a hit, with the real npm, Python and pip.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';
import { findTool, onCleanup, startHub, startSidecar, tempDir, tempFile } from '../support/index.js';
import { describePlaces, outcomeOf, sharedRepository } from './fixtures/setup-cache.js';

/** It has one package, `greet`, which is a program. */
async function startRegistry() {
  const folder = tempDir();
  const manifest = { name: 'greet', version: '1.0.0', bin: { greet: 'greet.js' } };
  tempFile('package/package.json', JSON.stringify(manifest), folder);
  tempFile('package/greet.js', '#!/usr/bin/env node\nconsole.log("hello", require("own"))', folder);
  const tarball = execFileSync('tar', ['-czf', '-', 'package'], { cwd: folder });
  let downloads = 0;
  const server = createServer((request, response) => {
    const isTarball = request.url === '/greet.tgz';
    if (isTarball) downloads++;
    response.writeHead(isTarball ? 200 : 404).end(isTarball ? tarball : '');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onCleanup(() => void server.close().closeAllConnections());
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  const integrity = `sha512-${createHash('sha512').update(tarball).digest('base64')}`;
  return { host, locked: { ...manifest, resolved: `http://${host}/greet.tgz`, integrity }, downloads: () => downloads };
}

/** Builds an editable wheel as setuptools does, with a finder that holds the source's path, and needs no download. */
const BACKEND = `
import os, zipfile
def build_editable(folder, config_settings=None, metadata_directory=None):
    files = {
        'shop_finder.py': 'import sys\\nsys.path.append(%r)\\n' % os.path.abspath('src'),
        'shop.pth': 'import shop_finder\\n',
        'shop-1.dist-info/METADATA': 'Metadata-Version: 2.1\\nName: shop\\nVersion: 1\\n',
        'shop-1.dist-info/WHEEL': 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n',
        'shop-1.dist-info/entry_points.txt': '[console_scripts]\\nshop = shop:main\\n',
        'shop-1.dist-info/RECORD': '',
    }
    with zipfile.ZipFile(os.path.join(folder, 'shop-1-py3-none-any.whl'), 'w') as wheel:
        for name, text in files.items(): wheel.writestr(name, text)
    return 'shop-1-py3-none-any.whl'
`;
const shop = (word: string) => `import sys\ndef main(): print("${word}", __file__, sys.prefix)\n`;

describePlaces('the cache that init writes', (sandbox, options) => {
  async function startProject(files: Record<string, string>, script: string, env: object, network: string[] = []) {
    const hub = await startHub();
    const runners = { agent: { command: script, env } };
    const [real, link] = [tempDir(), join(tempDir(), 'a link')];
    symlinkSync(real, link);
    for (const folder of [real, dirname(link)]) chmodSync(folder, 0o777);
    const settings = { runners, sandbox: sandbox && { network }, data_dir: join(link, 'a b') };
    const sidecar = await startSidecar(hub, settings, options());
    symlinkSync(join(dirname(process.execPath), 'npm'), join(sidecar.home, 'bin', 'npm'));
    const repo = sharedRepository(files);
    await hub.cli(['init', '--runner', 'agent'], { cwd: repo.path });
    repo.commit({});
    const run = async (...flags: string[]) => {
      const { stdout } = await hub.cli(['submit', '--prompt', 'Go', '--max-retries', '0', ...flags], {
        cwd: repo.path,
      });
      const outcome = await outcomeOf(hub, stdout.trim());
      expect(outcome.status, outcome.log).toBe('completed');
      return outcome;
    };
    return { repo, run };
  }

  it("restores an npm workspace's packages, and still runs its own install scripts", async () => {
    const registry = await startRegistry();
    const root = { name: 'root', workspaces: ['p/*'], dependencies: { greet: '1.0.0' } };
    const own = { name: 'own', version: '1.0.0' };
    const packages = {
      '': root,
      'p/own': own,
      'node_modules/own': { resolved: 'p/own', link: true },
      'node_modules/greet': registry.locked,
    };
    const files = {
      '.gitignore': 'node_modules\nindex.js\n',
      'package.json': JSON.stringify({ ...root, scripts: { test: 'greet', prepare: 'cp source.js p/own/index.js' } }),
      'package-lock.json': JSON.stringify({ name: 'root', lockfileVersion: 3, packages }),
      'p/own/package.json': JSON.stringify(own),
      'source.js': 'module.exports = "one"',
    };
    const env = { npm_config_registry: `http://${registry.host}`, npm_config_update_notifier: 'false' };
    const { repo, run } = await startProject(files, 'node_modules/.bin/greet', env, [registry.host]);
    const first = await run();
    repo.commit({ 'source.js': 'module.exports = "two"' });
    const second = await run();

    expect(first).toMatchObject({ output: 'hello one\n', said: expect.stringMatching(/saved node_modules/) });
    expect(second).toMatchObject({ output: 'hello two\n', said: expect.stringMatching(/^hit for "npm ci --ignore/) });
    expect(registry.downloads()).toBe(1);
  }, 120_000);

  it.skipIf(!findTool('python'))(
    'restores a Python environment that works where it now is',
    async () => {
      const files = {
        'pyproject.toml': '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
        'backend.py': BACKEND,
        'src/shop.py': shop('one'),
      };
      const script = `{ .venv/bin/shop; . .venv/bin/activate; echo $VIRTUAL_ENV; pip --version | grep -o "$PWD/.venv"
      grep -rI attempts/ .venv | grep -vc $MUSTER_TASK_ID; } | sed "s|$PWD|HERE|g"`;
      const env = { PIP_NO_INDEX: '1', PIP_DISABLE_PIP_VERSION_CHECK: '1' };
      const { repo, run } = await startProject(files, script, env);
      const expected = (word: string) => `${word} HERE/src/shop.py HERE/.venv\nHERE/.venv\nHERE/.venv\n0\n`;
      expect(await run()).toMatchObject({ output: expected('one'), said: expect.stringMatching(/saved .venv/) });

      // Without the step that installs the project again, which would hide a stale path.
      const project = repo.read('muster.yaml').replace(/.*--no-deps.*\n/, '');
      repo.commit({ 'src/shop.py': shop('two'), 'muster.yaml': project });
      const second = await run();
      expect(second).toMatchObject({ output: expected('two'), said: expect.stringMatching(/^hit/) });
      expect(second.log).not.toContain('Setup: ');
    },
    180_000,
  );
});
