import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { globSync } from 'tinyglobby';
import { onCleanup } from '../support/index.js';

/** Nested ones too, since a package may need another version than its neighbours. */
function packagesIn(project: string) {
  const folders = globSync(['node_modules/[!.@]*/package.json', 'node_modules/@*/*/package.json'], {
    cwd: project,
  }).map((manifest) => join(project, manifest, '..'));
  return folders.flatMap((folder) => [
    { folder, manifest: JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8')) },
    ...packagesIn(folder),
  ]);
}

/** Starts a stand-in for the npm registry that offers the packages installed in `projects`, and returns its address. */
export async function startRegistry(projects: string[]) {
  const packages = projects.flatMap(packagesIn);
  const server = createServer((request, response) => {
    const [name, version] = decodeURIComponent(request.url.slice(1)).split(/\/-\/|\.tgz$/);
    const found = packages.filter(({ manifest }) => manifest.name === name);
    if (found.length === 0) return response.writeHead(404).end();
    if (version) {
      const { folder } = found.find(({ manifest }) => manifest.version === version);
      const flags = ['--exclude=./node_modules', '--hard-dereference', '--transform=s,^\\.,package,'];
      return spawn('tar', ['-c', '-C', folder, ...flags, '.']).stdout.pipe(response);
    }
    const versions = found.map(({ manifest }) => [
      manifest.version,
      { ...manifest, dist: { tarball: `${url}/${name}/-/${manifest.version}.tgz` } },
    ]);
    response.writeHead(200, { 'content-type': 'application/json' });
    response.end(JSON.stringify({ name, versions: Object.fromEntries(versions) }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  onCleanup(() => {
    server.closeAllConnections();
    server.close();
  });
  return url;
}
