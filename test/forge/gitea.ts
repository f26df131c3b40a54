import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync } from 'node:fs';
import { promisify } from 'node:util';
import { openRepository } from '../e2e/fixtures/repository.js';
import { freePort, onCleanup, tempDir, tempFile, until } from '../support/index.js';
import { unprivileged } from '../support/postgres.js';

/** It lies under a path, as behind many a reverse proxy. */
const SUB_PATH = '/git';

const settingsFor = (folder: string, port: number) => `
WORK_PATH = ${folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${port}
ROOT_URL = http://127.0.0.1:${port}${SUB_PATH}/
LOCAL_ROOT_URL = http://127.0.0.1:${port}${SUB_PATH}/
USE_SUB_URL_PATH = true
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[api]
MAX_RESPONSE_ITEMS = 2
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[log]
LEVEL = error
`;

/** A real Gitea on loopback. Muster acts as `bot`, and `owner` is the person who has the repositories. */
export async function startGitea(program: string, others: string[] = []) {
  const folder = tempDir();
  const port = await freePort();
  const config = tempFile('app.ini', settingsFor(folder, port), folder);
  const account = unprivileged();
  if (account) for (const path of [folder, config]) chownSync(path, account.uid, account.gid);
  const options = { ...account, cwd: folder, env: { HOME: folder, PATH: '/usr/bin:/bin', USER: 'gitea' } };
  const command = async (...args: string[]) =>
    (await promisify(execFile)(program, ['--config', config, ...args], options)).stdout;
  await command('migrate');
  await command(
    'admin',
    'user',
    'create',
    '--admin',
    '--username=owner',
    '--password=password',
    '--email=o@localhost.test',
    '--must-change-password=false',
  );
  const server = spawn(program, ['--config', config, 'web'], { ...options, stdio: 'ignore' });
  const exited = once(server, 'exit');
  onCleanup(() => server.kill('SIGKILL') && exited);
  const url = `http://127.0.0.1:${port}${SUB_PATH}`;
  await until(async () => (await fetch(`${url}/api/healthz`)).ok, 50_000);

  async function send(authorization: string, method: string, path: string, body?: object) {
    const headers = { authorization, 'content-type': 'application/json' };
    const answer = await fetch(`${url}/api/v1/${path}`, { method, headers, body: body && JSON.stringify(body) });
    const text = await answer.text();
    if (!answer.ok) throw new Error(`${method} ${path}: ${answer.status} ${text}`);
    return text && JSON.parse(text);
  }

  async function tokenOf(user: string, ...scopes: string[]): Promise<string> {
    const login = `Basic ${btoa(`${user}:password`)}`;
    return (await send(login, 'POST', `users/${user}/tokens`, { name: crypto.randomUUID(), scopes })).sha1;
  }

  const ownersToken = await tokenOf('owner', 'all');
  const api = (method: string, path: string, body?: object) => send(`token ${ownersToken}`, method, path, body);
  for (const username of ['bot', ...others]) {
    const email = `${username}@localhost.test`;
    await api('POST', 'admin/users', { username, email, password: 'password', must_change_password: false });
  }
  const withLogin = (address: string, token: string) => address.replace('//', `//git:${token}@`);
  let repositories = 0;

  /** With `files` on `main`. `clone` is the owner's. */
  async function createRepository(files: Record<string, string>) {
    const name = `app-${++repositories}`;
    await api('POST', 'user/repos', { name, default_branch: 'main' });
    const at = (method: string, path: string, body?: object) => api(method, `repos/owner/${name}${path}`, body);
    await at('PUT', '/collaborators/bot', { permission: 'write' });
    const repo = `${url}/owner/${name}.git`;
    const clone = openRepository(tempDir());
    clone.git('init', '--initial-branch', 'main');
    clone.git('remote', 'add', 'origin', withLogin(repo, ownersToken));
    clone.commit(files);
    clone.git('push', 'origin', 'main');
    await until(async () => !(await at('GET', '')).empty);
    return {
      repo,
      clone,
      api: at,
      /** The latest two, newest first. */
      pulls: () => at('GET', '/pulls?state=all'),
      /** Gitea refuses while it is still testing whether the branch merges. */
      merge: (number: number, how: object) => until(() => at('POST', `/pulls/${number}/merge`, how).then(() => true)),
      /** The output of a git command, after a fetch. */
      fetched(...args: string[]) {
        clone.git('fetch', '--prune', 'origin');
        return clone.git(...args);
      },
    };
  }

  return {
    url,
    port,
    api,
    tokenOf,
    createRepository,
    /** The two differ, as the docs advise. */
    forgeToken: await tokenOf('bot', 'write:repository'),
    gitLogin: withLogin(`http://127.0.0.1:${port}`, await tokenOf('bot', 'write:repository')),
    notificationsOf: (user: string) => api('GET', `notifications?all=true&sudo=${user}`),
  };
}

export type Gitea = Awaited<ReturnType<typeof startGitea>>;
