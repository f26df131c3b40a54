import { setTimeout as delay } from 'node:timers/promises';
import { startHub, startPostgres, startProxy, startSidecar, type TestHub, type TestSidecar } from '../support/index.js';
import type { ChaosOptions } from './plan.js';

const SIDECARS = 3;
const SLOTS = 6;
const ERROR_LEVEL = 50;
const EXPECTED_ERRORS = new Set(['the store is unavailable']);

/** The faults must outlast some of these for every kind of recovery to happen. */
export function hastyTimers({ longestFaultMs }: Pick<ChaosOptions, 'longestFaultMs'>) {
  const part = (share: number) => `${Math.round(longestFaultMs * share)}ms`;
  return { heartbeat_interval: '500ms', sweep_interval: '250ms', wake_timeout: part(0.5), stuck_after: part(0.25) };
}

interface Sidecars {
  settings?: object;
  /** What their links lead to in place of the hub. */
  wayTo?(hub: TestHub): Promise<{ port: number }>;
}

/** Hubs and sidecars as processes, with a proxy on every link between them and to the database. */
export async function startFleet(
  store: ChaosOptions['store'],
  settings: Record<string, unknown>,
  sidecars: Sidecars = {},
) {
  const postgres = store === 'postgres' ? await startPostgres() : undefined;
  const database = await postgres?.createDatabase();
  const databaseLinks = postgres ? [await startProxy(postgres), await startProxy(postgres)] : [];
  const urls = databaseLinks.map(({ port }) => Object.assign(new URL(database as string), { port }).href);
  const hubs = await Promise.all(
    postgres ? urls.map((database_url) => startHub({ ...settings, database_url })) : [startHub(settings)],
  );
  const ways = await Promise.all(hubs.map((hub) => sidecars.wayTo?.(hub) ?? hub));
  const agents = await Promise.all(
    Array.from({ length: SIDECARS }, async (_, index) => {
      const links = await Promise.all(hubs.map((_, turn) => startProxy(ways[(index + turn) % hubs.length])));
      const own = { hub: links.map(({ url }) => url), slots: SLOTS, ...sidecars.settings };
      return { links, sidecar: await startSidecar(hubs[0], own) };
    }),
  );
  /** What no fault explains. */
  const complaints: string[] = [];

  function inspect(daemon: TestHub | TestSidecar) {
    const errors = daemon.logs.filter((line) => line.level >= ERROR_LEVEL && !EXPECTED_ERRORS.has(line.msg));
    complaints.push(...errors.map((line) => `logged ${JSON.stringify(line)}`));
    if (!daemon.process.running) complaints.push(`a daemon ended by itself: ${daemon.process.stderr}`);
  }

  return {
    postgres,
    databaseLinks,
    hubs,
    agents,
    complaints,
    async kill(daemon: TestHub | TestSidecar) {
      inspect(daemon);
      await daemon.kill();
    },
    /** As a service manager would: a hub does not start while its database is away. */
    async revive(hub: TestHub) {
      for (let tries = 1; ; tries++) {
        try {
          return await hub.start();
        } catch (error) {
          if (!hub.process.stderr.includes('database_url') || tries === 60) throw error;
          await delay(500);
        }
      }
    },
    async stop() {
      for (const daemons of [agents.map(({ sidecar }) => sidecar), hubs]) {
        daemons.forEach(inspect);
        const exits = Promise.all(daemons.map((daemon) => daemon.stop()));
        const ended = await Promise.race([exits, delay(30_000, undefined, { ref: false })]);
        if (!ended?.every(({ code }) => code === 0)) complaints.push(`SIGTERM gave ${JSON.stringify(ended)}`);
      }
    },
  };
}

export type Fleet = Awaited<ReturnType<typeof startFleet>>;
