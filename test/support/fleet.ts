import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Client, createClient, type TaskInput, type TaskStatus } from '../../shared/client/index.js';
import { ADMIN_TOKEN_FILE } from '../../shared/src/node/paths.js';
import { runCli, startCli } from './cli.js';
import { Daemon, type DaemonOptions, type Settings } from './daemon.js';
import { freePort } from './ports.js';
import type { ProcessOptions } from './processes.js';
import { until } from './until.js';

/** Every test hub's, so that hubs on one database agree. With `admin_token: undefined` a hub makes its own. */
const ADMIN_TOKEN = 'test-admin-token-0123456789abcdef';

export class TestHub extends Daemon {
  private made?: { token: string; client: Client };

  get port() {
    return this.settings.port as number;
  }

  get url() {
    return `${this.settings.tls_cert ? 'https' : 'http'}://127.0.0.1:${this.port}`;
  }

  /** The admin token. */
  get token() {
    return (this.settings.admin_token as string) ?? readFileSync(join(this.dataDir, ADMIN_TOKEN_FILE), 'utf8').trim();
  }

  /** With the admin token. */
  get client() {
    const { token } = this;
    if (this.made?.token !== token) this.made = { token, client: createClient({ hub: this.url, token }) };
    return this.made.client;
  }

  /** Plain `fetch` of a path, with the admin token unless the headers hold another. */
  fetch(path: string, init: RequestInit & { headers?: Record<string, string> } = {}) {
    return fetch(this.url + path, { ...init, headers: { authorization: `Bearer ${this.token}`, ...init.headers } });
  }

  /** Submits a task and waits for its end. */
  async run(task: TaskInput, timeoutMs = 40_000) {
    const { id } = await this.client.submit(task);
    return this.client.wait(id, { signal: AbortSignal.timeout(timeoutMs) });
  }

  untilStatus(id: string, status: TaskStatus, timeoutMs?: number) {
    return until(async () => {
      const task = await this.client.task(id);
      if (task.status !== status) throw new Error(`it is ${task.status}, not ${status}: ${JSON.stringify(task)}`);
      return task;
    }, timeoutMs);
  }

  /** Runs the CLI against this hub. */
  cli(args: string[], options?: ProcessOptions) {
    return runCli(args, this.pointedHere(options));
  }

  startCli(args: string[], options?: ProcessOptions) {
    return startCli(args, this.pointedHere(options));
  }

  private pointedHere(options?: ProcessOptions) {
    return { ...options, env: { MUSTER_HUB: this.url, MUSTER_TOKEN: this.token, ...options?.env } };
  }
}

/** A real hub on a port of its own, which it keeps across restarts. `settings` are as in a settings file. */
export async function startHub(settings: Settings = {}, options: DaemonOptions = {}) {
  const hub = new TestHub('hub', { port: await freePort(), admin_token: ADMIN_TOKEN, ...settings }, options);
  await hub.start();
  return hub;
}

export class TestSidecar extends Daemon {
  get name() {
    return this.settings.name as string;
  }
}

let sidecars = 0;

/**
 * A real sidecar with two slots that allows commands. Pass `hub` in `settings` to go through a proxy, and
 * `connect: false` to return without waiting for its connection.
 */
export async function startSidecar(
  hub: { url: string; token: string },
  settings: Settings = {},
  options: DaemonOptions & { connect?: boolean } = {},
) {
  const defaults = { hub: hub.url, name: `sidecar-${++sidecars}`, slots: 2, allow_commands: true };
  const token = settings.token_file ? undefined : hub.token;
  const sidecar = new TestSidecar('sidecar', { ...defaults, token, ...settings }, options);
  if (options.connect === false) sidecar.launch();
  else await sidecar.start();
  return sidecar;
}
