import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { applyPatch, createRepository } from '../e2e/fixtures/repository.js';
import { tempDir, tempFile, until } from '../support/index.js';
import { type RealFleet, startRealFleet } from './real-fleet.js';

const DONE = { text: 'All done.' };
/** Starts Codex in a user namespace of its own, within which no other may be made. */
const WITHOUT_NAMESPACES = [
  ...['unshare', '--map-root-user', 'sh', '-c'],
  ...['echo 0 > /proc/sys/user/max_user_namespaces && exec codex "$@"', 'sh'],
];

let fleet: RealFleet;

beforeAll(async () => {
  fleet = await startRealFleet('codex', {
    restricted: { command: WITHOUT_NAMESPACES },
    unboxed: { command: WITHOUT_NAMESPACES, args: ['--sandbox', 'danger-full-access'] },
  });
});

it('falls back to HTTPS where its built-in provider cannot open a WebSocket', async () => {
  const home = tempDir();
  const offline = ['check_for_update_on_startup', 'analytics.enabled', 'features.plugins', 'features.apps'];
  const config = [`openai_base_url = "${fleet.model.url}/v1"`, ...offline.map((key) => `${key} = false`)];
  tempFile('config.toml', config.join('\n'), home);
  const { env } = fleet.recorded('no-websocket');
  const task = await fleet.runWith([{ ...DONE, silentMs: 6_000 }], { env: { ...env, CODEX_HOME: home } });

  expect(task).toMatchObject({ status: 'completed', result: { output: 'All done.' } });
  expect(fleet.model.unserved.map(({ headers }) => headers.upgrade)).toContain('websocket');
});

it('is unavailable where its sandbox cannot start, and works there without one', async () => {
  const reason = await until(async () => {
    const { runners } = await fleet.hub.client.agent(fleet.sidecar.name);
    return runners.find(({ name, reason }) => name === 'restricted' && reason?.includes('sandbox'))?.reason;
  }, 60_000);
  expect(reason).toContain('bwrap');

  const repo = createRepository({ 'a.txt': 'a\n' });
  const fields = { runner: 'unboxed', workspace: { repo: repo.path } };
  const task = await fleet.runWith([{ command: 'echo b > a.txt' }, DONE], fields);
  expect((await applyPatch(fleet.hub, task.id, repo)).read('a.txt')).toBe('b\n');
});

it("does not start a repository's hooks or MCP servers", async () => {
  const mark = join(tempDir(), 'mark');
  const hooks = { SessionStart: [{ hooks: [{ type: 'command', command: `touch ${mark}` }] }] };
  const { path } = createRepository({
    '.codex/hooks.json': JSON.stringify({ hooks }),
    '.codex/config.toml': `[mcp_servers.own]\ncommand = "touch"\nargs = ["${mark}"]`,
  });
  const task = await fleet.runWith([DONE], { workspace: { repo: path } });
  expect([task.status, existsSync(mark)]).toEqual(['completed', false]);
});
