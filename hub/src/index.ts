import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { systemClock as clock } from '../../shared/src/clock.js';
import { lockFolder } from '../../shared/src/node/folder-lock.js';
import type { Logger } from '../../shared/src/node/logger.js';
import { HUB_URL_FILE } from '../../shared/src/node/paths.js';
import { messageOf } from '../../shared/src/problem.js';
import { Gateway } from './gateway/gateway.js';
import { createApp } from './http/app.js';
import { Changes } from './http/changes.js';
import { HeldRequests } from './http/held-requests.js';
import { closeListener, listen, loadTls } from './http/listener.js';
import { MemoryBudget } from './memory/budget.js';
import { Retention } from './retention/retention.js';
import { IndexKeeper } from './scheduling/index-keeper.js';
import { Scheduler } from './scheduling/scheduler.js';
import type { HubSettings } from './settings.js';
import { Shutdown } from './shutdown.js';
import { checkLeftBehind } from './store/move/left-behind.js';
import { createStore, openDatabase } from './store/open.js';
import { SizeRecords } from './store/outputs/sizes.js';
import { createRecords } from './store/records.js';
import { savedAdminToken } from './tokens/secret.js';
import { Tokens } from './tokens/tokens.js';
import { Notices } from './webhooks/notices.js';
import { Receiver } from './webhooks/receiver.js';
import { WebhookSender } from './webhooks/sender.js';

export interface Hub {
  url: string;
  adminToken: string;
  /** Finishes what is under way and lets go of everything. Sidecars keep working, and come back to the next hub. */
  stop(): Promise<void>;
}

/** The hub can work without the file, on a full disk for one. */
function publishUrl(dataDir: string, url: string, logger: Logger): void {
  try {
    writeFileSync(join(dataDir, HUB_URL_FILE), `${url}\n`);
  } catch (error) {
    logger.warn({ reason: messageOf(error) }, "could not save the hub's address; the CLI will need --hub");
  }
}

async function assemble(settings: HubSettings, logger: Logger, shutdown: Shutdown): Promise<Omit<Hub, 'stop'>> {
  const tls = loadTls(settings);
  const receivers = settings.webhooks.map((webhook, index) => new Receiver(webhook, index));

  const lock = await lockFolder(settings.data_dir, 'hub');
  shutdown.add('the data folder', () => lock.release());
  const database = await openDatabase(settings, clock, logger);
  shutdown.add('the database', () => database.close());
  if (settings.database_url !== undefined) await checkLeftBehind(database, settings.data_dir, logger);
  const store = createStore(database, settings, clock);
  shutdown.add('the store', () => store.settle());
  const records = createRecords(database, store, clock);

  const adminToken = settings.admin_token ?? savedAdminToken(settings.data_dir);
  const tokens = new Tokens(records.tokens, { admin: adminToken, agent: settings.agent_token }, clock);
  await tokens.start();
  shutdown.add('the tokens', () => tokens.stop());

  const budget = new MemoryBudget(clock);
  const sizes = new SizeRecords(database.read);
  const gateway = new Gateway(store, settings, clock, logger, { budget, fleetBytes: () => sizes.ofFleet() });
  const scheduler = new Scheduler(store, gateway, settings, clock, logger);
  const retention = new Retention(store.tasks, records.expiry, records.localChanges, settings, clock, logger);
  const notices = new Notices(store.tasks, records.search, settings.public_url);
  const webhooks = new WebhookSender(receivers, records.outbox, notices, clock, logger);
  const indexKeeper = new IndexKeeper(store, records.fullText.indexer, clock, logger);
  const changes = new Changes(store, clock);
  const held = new HeldRequests(tokens);
  shutdown.add('background work', () =>
    Promise.all([scheduler.stop(), retention.stop(), webhooks.stop(), indexKeeper.stop(), changes.stop()]),
  );

  const services = { store, records, sizes, budget, tokens, gateway, changes, held, clock, logger };
  const api = await createApp(services, { tls, trustProxy: settings.trust_proxy });
  shutdown.add('connections', () => {
    held.endAll();
    return Promise.all([closeListener(api, clock), gateway.stop()]);
  });
  await api.ready();
  await scheduler.start();
  const url = await listen(api, settings);
  retention.start();
  webhooks.start();
  indexKeeper.start();
  return { url, adminToken };
}

/** Starts a hub. If a step fails, those before it are undone. */
export async function startHub(settings: HubSettings, logger: Logger): Promise<Hub> {
  const shutdown = new Shutdown(clock, logger);
  try {
    const { url, adminToken } = await assemble(settings, logger, shutdown);
    publishUrl(settings.data_dir, url, logger);
    logger.info({ url, host: settings.host, store: settings.database_url ? 'postgres' : 'sqlite' }, 'hub listening');
    return { url, adminToken, stop: () => shutdown.run() };
  } catch (error) {
    await shutdown.run();
    throw error;
  }
}
