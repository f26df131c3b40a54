import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { script } from '../e2e/fixtures/work.js';
import { cleanEnv, onCleanup, startHub, startSidecar, tempFile } from '../support/index.js';
import type { Gitea } from './gitea.js';

export async function serve(handle: (request: IncomingMessage, response: ServerResponse) => unknown) {
  const server = createServer(handle);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onCleanup(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** A hub, and a sidecar that may push to `gitea`, open pull requests there and land on `main`. */
export async function startFleet(gitea: Gitea, forge = {}, settings = {}, variables = {}) {
  const hub = await startHub();
  const env = cleanEnv(variables);
  tempFile('.gitconfig', '[credential]\n\thelper = store\n', env.HOME);
  tempFile('.git-credentials', `${gitea.gitLogin}\n`, env.HOME);
  const tokenFile = tempFile('forge-token', `${gitea.forgeToken}\n`, env.HOME);
  const rule = {
    match: `${gitea.url}/owner/*`,
    land: 'main',
    forge: { type: 'gitea', token_file: tokenFile, ...forge },
  };
  const sidecar = await startSidecar(hub, { runners: { script }, repositories: [rule], ...settings }, { env });
  const land = async (id: string, input = {}) =>
    hub.client.wait((await hub.client.land(id, input)).id, { signal: AbortSignal.timeout(40_000) });
  return { hub, sidecar, tokenFile, land };
}
