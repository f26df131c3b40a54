import { Gateway } from '../../../hub/src/gateway/gateway.js';
import { Scheduler } from '../../../hub/src/scheduling/scheduler.js';
import { loadHubSettings } from '../../../hub/src/settings.js';
import type { Announcement, Database } from '../../../hub/src/store/db/sql.js';
import { createStore } from '../../../hub/src/store/open.js';
import { createRecords, type Records } from '../../../hub/src/store/records.js';
import type { Store } from '../../../hub/src/store/store.js';
import { type Step, TIMES } from '../scenario.js';
import { type AccessHost, DatabaseAccess, type Trip } from './database-access.js';
import type { Link, Listener } from './link.js';
import { loggerFor, type Stage } from './stage.js';
import { Life } from './timeline.js';

const SETTINGS = loadHubSettings({
  env: {},
  flags: {
    wake_timeout: `${TIMES.wakeMs}ms`,
    heartbeat_interval: `${TIMES.heartbeatMs}ms`,
    stuck_after: `${TIMES.stuckMs}ms`,
    circuit_reset: `${TIMES.circuitMs}ms`,
    simple_timeout: `${TIMES.deadlineMs}ms`,
    agentic_timeout: `${TIMES.deadlineMs}ms`,
  },
});

/** What the hubs have in common. */
export interface Site {
  database: Database;
  hubs: HubHost[];
  links: Link[];
  newId(): string;
}

/** What a hub's routes call. */
export interface Served {
  store: Store;
  records: Records;
}

interface Running extends Listener, Served {
  scheduler: Scheduler;
  access: DatabaseAccess;
  isListening: boolean;
}

/** A host that runs the real store, scheduler and gateway, and starts them again whenever they have gone. */
export class HubHost implements AccessHost {
  storeLostUntil = 0;
  trip?: Trip;
  private running?: Running;

  constructor(
    private readonly stage: Stage,
    readonly name: string,
    private readonly site: Site,
  ) {}

  get isShared(): boolean {
    return this.site.hubs.length > 1;
  }

  get listener(): (Listener & Served) | undefined {
    return this.running?.isListening ? this.running : undefined;
  }

  start(): void {
    const { stage, name, site } = this;
    const life = new Life(stage.timeline);
    const logger = loggerFor(stage, name);
    const access = new DatabaseAccess(stage, site.database, life, this);
    const store = createStore(access, SETTINGS, life, site.newId);
    const gateway = new Gateway(store, SETTINGS, life, logger);
    const scheduler = new Scheduler(store, gateway, SETTINGS, life, logger);
    const records = createRecords(access, store, life);
    const running = { name, life, access, store, records, gateway, scheduler, isListening: false };
    this.running = running;
    stage.tell(name, 'starts');
    void scheduler.start().then(() => {
      running.isListening = true;
    });
  }

  announce(kind: Announcement): void {
    const { chance } = this.stage;
    for (const { running } of this.site.hubs) {
      if (!running || running === this.running || chance.oneIn(4)) continue;
      running.life.after(chance.below(10), () => running.access.hear?.(kind));
    }
  }

  suffer(fault: Extract<Step, { kind: 'hub' }>['fault'], forMs: number): void {
    const { running, stage } = this;
    if (!running) return;
    if (fault === 'freeze') running.life.freeze(forMs);
    else if (fault === 'lose store') this.storeLostUntil = stage.timeline.now + forMs;
    else if (fault === 'crash') this.end(running, forMs);
    else running.life.enter(() => void this.shutDown(running, forMs));
  }

  private async shutDown(running: Running, awayMs: number): Promise<void> {
    if (!running.isListening) return;
    running.isListening = false;
    await running.gateway.stop();
    await running.scheduler.stop();
    await running.store.settle();
    this.end(running, awayMs);
  }

  private end(running: Running, awayMs: number): void {
    const { stage } = this;
    running.life.isAlive = false;
    this.running = undefined;
    const told = stage.chance.oneIn(4) ? 'neither' : 'sidecar';
    for (const link of this.site.links) link.cut(told, running.life);
    stage.tell(this.name, 'is gone');
    stage.timeline.after(awayMs, () => this.start());
  }
}
