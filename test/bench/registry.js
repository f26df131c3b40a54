// An npm registry on loopback for one lock file. It serves the real packages, out of this machine's npm cache.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { createReadStream, existsSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';

const MODULES = 'node_modules/';

function cachedFile(cache, integrity) {
  const [algorithm, digest] = integrity.split(' ').at(-1).split('-');
  const hex = Buffer.from(digest, 'base64').toString('hex');
  return join(cache, '_cacache/content-v2', algorithm, hex.slice(0, 2), hex.slice(2, 4), hex.slice(4));
}

function lockedPackages(repo) {
  const lock = execFileSync('git', ['show', 'HEAD:package-lock.json'], { cwd: repo, maxBuffer: 2 ** 28 });
  const cache = execFileSync('npm', ['config', 'get', 'cache'], { encoding: 'utf8' }).trim();
  const { packages } = JSON.parse(lock);
  if (!packages) throw new Error(`the lock file of ${repo} is of npm 6, or older`);
  const installed = Object.entries(packages).filter(
    ([path, each]) => path.includes(MODULES) && !each.link && !each.inBundle,
  );
  return installed.map(([path, each]) => {
    const name = each.name ?? path.slice(path.lastIndexOf(MODULES) + MODULES.length);
    if (!each.integrity || (each.resolved && !/^https?:.*\/-\/.*\.tgz$/.test(each.resolved)))
      throw new Error(`${name} does not come from the registry, so its install would leave this machine`);
    const file = cachedFile(cache, each.integrity);
    // An optional one may be for another system.
    if (!each.optional && !existsSync(file))
      throw new Error(`npm's cache lacks ${name}; run "npm ci" in ${repo} first`);
    return { ...each, name, file, tarball: `/${name}/-/${name.split('/').at(-1)}-${each.version}.tgz` };
  });
}

export async function startRegistry(repo) {
  const packages = lockedPackages(repo);
  const server = createServer((request, response) => {
    const path = decodeURIComponent(request.url);
    const file = packages.find(({ tarball }) => path.endsWith(tarball))?.file;
    if (file && existsSync(file)) return createReadStream(file).pipe(response);
    const versions = packages
      .filter(({ name }) => `/${name}` === path)
      .map(({ file: _file, tarball, integrity, ...manifest }) => [
        manifest.version,
        { ...manifest, dist: { integrity, tarball: `http://${host}${tarball}` } },
      ]);
    response.writeHead(versions.length > 0 ? 200 : 404, { 'content-type': 'application/json' });
    response.end(JSON.stringify({ name: path.slice(1), 'dist-tags': {}, versions: Object.fromEntries(versions) }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const host = `127.0.0.1:${server.address().port}`;
  return { host, packages: packages.length, stop: () => server.close().closeAllConnections() };
}
