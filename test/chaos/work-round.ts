// One round of tasks with workspaces. Each kill waits until a sidecar says that an attempt has reached its phase.
import { rmSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import { HubError } from '../../shared/client/index.js';
import { hashOf } from '../store/manifest.js';
import type { TestHub } from '../support/index.js';
import type { History } from './audit.js';
import { type Fleet, hastyTimers, startFleet } from './fleet.js';
import { Observer } from './observer.js';
import { RepositoryWork } from './repository-work.js';
import { type Listener, startTap } from './tap.js';
import { attemptName, type WorkEvidence, type WorkHistory } from './work-audit.js';
import { type PlannedKill, type PlannedWork, planKills, planWork, type WorkOptions } from './work-plan.js';

/** An attempt may leave its phase before the kill strikes. The next try has a new task, and waits half as long. */
const TRIES_PER_KILL = 8;
const CHECKPOINT_PATH = /^\/api\/attempts\/([\w-]+)\/(\d+)\/checkpoint(\/patch)?$/;

interface Sighting {
  attempt: string;
  phase: string;
  agent: string;
  hub: TestHub;
}

/** What the taps have seen. */
class Traffic {
  readonly acknowledged: WorkEvidence['acknowledged'] = [];
  readonly reported = new Set<string>();
  readonly sightings: Sighting[] = [];
  /** Called at once, since the shortest phases are over before a poll would see them. */
  onSighting?: (sighting: Sighting) => void;
  private readonly patches = new Map<string, string>();

  listenerAt(hub: TestHub): Listener {
    return {
      said: (agent, message) => {
        if (message.type !== 'task_result' && message.type !== 'task_progress') return;
        const attempt = attemptName(message.task_id, message.generation);
        if (message.type === 'task_result') this.reported.add(attempt);
        else if (message.phase) {
          const sighting = { attempt, phase: message.phase, agent, hub };
          this.sightings.push(sighting);
          this.onSighting?.(sighting);
        }
      },
      stored: (path, body, answer) => {
        const [, taskId, generation, isPatch] = CHECKPOINT_PATH.exec(path) ?? [];
        if (isPatch) this.patches.set(hashOf(String(body)), String(body));
        if (!taskId || isPatch) return;
        const { work, late } = JSON.parse(String(answer));
        const attempt = attemptName(taskId, Number(generation));
        this.acknowledged.push({ attempt, late, patch: this.patches.get(work.patch) as string });
      },
    };
  }

  isCurrent({ attempt, phase }: Sighting) {
    return !this.reported.has(attempt) && this.sightings.findLast((each) => each.attempt === attempt)?.phase === phase;
  }
}

class WorkRound {
  private readonly observer: Observer;
  private readonly plans: PlannedWork[];
  private readonly receipts: string[] = [];
  private readonly wipes: WorkEvidence['wipes'] = [];
  private readonly kills: string[] = [];
  private readonly restarts = new Map<unknown, Promise<unknown>>();

  constructor(
    private readonly options: WorkOptions,
    private readonly fleet: Fleet,
    private readonly work: RepositoryWork,
    private readonly traffic: Traffic,
  ) {
    this.observer = new Observer(fleet, options.timeLimitMs);
    this.plans = planWork(options.seed, options.kills * TRIES_PER_KILL);
  }

  async run(): Promise<WorkEvidence> {
    const { observer, work, receipts, wipes, kills } = this;
    for (const kill of planKills(this.options)) {
      for (let tries = 0; tries < TRIES_PER_KILL && !observer.isLate; tries++) {
        if (await this.aim({ ...kill, afterMs: kill.afterMs / 2 ** tries })) break;
      }
    }
    await Promise.all(this.restarts.values());
    const { histories: plain, ...rest } = await observer.settle(() => work.processes());
    const histories: WorkHistory[] = [];
    for (const history of plain) histories.push(await this.withPatches(history));
    await this.fleet.stop();
    const { acknowledged } = this.traffic;
    return { ...rest, receipts, histories, wipes, kills, acknowledged, writtenLines: work.writtenLines() };
  }

  /** Resolves to whether it struck. The task that it submits makes sure that some attempt comes to the phase. */
  private async aim(kill: PlannedKill) {
    const { observer, work, receipts, traffic } = this;
    work.moveUpstream();
    const input = work.input(this.plans[receipts.length], receipts);
    const sighted = new Promise<Sighting>((resolve) => {
      traffic.onSighting = (sighting) => sighting.phase === kill.phase && resolve(sighting);
    });
    receipts.push((await observer.ask((client) => client.submit(input), receipts.length)).id);
    const sighting = await Promise.race([sighted, observer.timeLimit]);
    if (!sighting) return false;
    const { sidecar } = this.fleet.agents.find((each) => each.sidecar.name === sighting.agent);
    await Promise.all([delay(kill.afterMs), this.restarts.get(kill.kind === 'kill_hub' ? sighting.hub : sidecar)]);
    if (!traffic.isCurrent(sighting)) return false;
    if (kill.kind === 'kill_hub') await this.strike(sighting.hub, kill, () => this.fleet.revive(sighting.hub));
    else await this.strike(sidecar, kill, () => this.restart(sidecar, kill));
    return true;
  }

  private async strike(victim: Parameters<Fleet['kill']>[0], kill: PlannedKill, restart: () => Promise<unknown>) {
    await this.fleet.kill(victim);
    this.kills.push(`${kill.kind} in ${kill.phase}`);
    this.restarts.set(victim, this.observer.watch(delay(kill.awayMs).then(restart)));
  }

  private async restart(sidecar: Fleet['agents'][number]['sidecar'], { kind }: PlannedKill) {
    if (kind === 'wipe_sidecar') {
      this.wipes.push({ agent: sidecar.name, at: Date.now(), reported: [...this.traffic.reported] });
      rmSync(sidecar.dataDir, { recursive: true, force: true, maxRetries: 10 });
    }
    sidecar.launch();
  }

  private async withPatches(history: History): Promise<WorkHistory> {
    const { task, attempts } = history;
    const download = (generation?: number) =>
      this.observer
        .ask(async (client) => (await client.artifact(task.id, 'changes.patch', { generation })).text())
        .catch((error) => (error instanceof HubError && error.status === 404 ? undefined : Promise.reject(error)));
    const patches: WorkHistory['patches'] = {};
    for (const { generation } of attempts) patches[generation] = await download(generation);
    return { ...history, patches, result: this.work.linesWith(task.result?.base_commit, await download()) };
  }
}

export async function runWorkRound(options: WorkOptions) {
  const [work, traffic] = [new RepositoryWork(), new Traffic()];
  const fleet = await startFleet(options.store, hastyTimers(options), {
    settings: work.sidecarSettings,
    wayTo: (hub) => startTap(hub, traffic.listenerAt(hub)),
  });
  return new WorkRound(options, fleet, work, traffic).run();
}
