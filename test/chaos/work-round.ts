// One round of tasks with workspaces, questions and landings. Each fault waits until a task has reached its phase.
import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { HubError } from '../../shared/client/index.js';
import { filesIn } from '../e2e/fixtures/work.js';
import type { History } from './audit.js';
import { type Fault, faultOf } from './faults.js';
import { type Fleet, hastyTimers, startFleet } from './fleet.js';
import { Observer } from './observer.js';
import { type Origin, PEOPLES_FILE, startOrigin } from './origin.js';
import { fileOf, RepositoryWork } from './repository-work.js';
import { startTap } from './tap.js';
import { type Sighting, Traffic } from './traffic.js';
import { User } from './user.js';
import { sourcesOf, type WorkEvidence, type WorkHistory } from './work-evidence.js';
import { type AimedFault, type AimedKind, planAimedFaults, planWork, type WorkOptions } from './work-plan.js';

/** Far more than a round needs. It ends when its faults have struck. */
const TASKS_PER_FAULT = 8;
/** So many faults wait for their phases side by side. */
const FAULTS_AIMED_AT_ONCE = 3;
/** Also for those that are lost with a sidecar. A landing has no setting of its own. */
const MAX_RETRIES = 50;

const holdsNoCheckout = ({ sidecar }: Fleet['agents'][number]) =>
  readdirSync(join(sidecar.dataDir, 'attempts')).length === 0;

class WorkRound {
  private readonly observer: Observer;
  private readonly wipes: WorkEvidence['wipes'] = [];
  private readonly faults: WorkEvidence['faults'] = [];
  private readonly faultsByTarget = new Map<unknown, Promise<unknown>>();

  constructor(
    private readonly options: WorkOptions,
    private readonly fleet: Fleet,
    private readonly origin: Origin,
    private readonly work: RepositoryWork,
    private readonly traffic: Traffic,
  ) {
    this.observer = new Observer(fleet, options.timeLimitMs);
  }

  async run(onFault: (fault: AimedFault) => void): Promise<WorkEvidence> {
    const { options, observer, fleet, work, traffic, wipes, faults } = this;
    const user = new User(observer, fleet.hubs, work, traffic);
    const userLeft = observer.watch(user.run(planWork(options.seed, options.faults * TASKS_PER_FAULT)));
    const unstruck = planAimedFaults(options);
    const strikeInTurn = async () => {
      for (let fault = unstruck.shift(); fault && (await this.aim(fault, userLeft)); fault = unstruck.shift()) {
        faults.push({ kind: fault.kind, phase: fault.phase });
        onFault(fault);
      }
    };
    await Promise.all(Array.from({ length: FAULTS_AIMED_AT_ONCE }, strikeInTurn));
    user.leave();
    await Promise.all([userLeft, ...this.faultsByTarget.values()]);
    // A hub does not know that a closed attempt still has work to deliver. A stalled link delays that by a minute.
    await observer.waitFor(() => fleet.agents.every(holdsNoCheckout), 'the sidecars to deliver all work');

    const { histories: all, ...rest } = await observer.settle(() => work.processes());
    const histories: WorkHistory[] = [];
    for (const history of all) if (!history.task.spec.land) histories.push(await this.withWork(history, all));
    await fleet.stop();
    return {
      ...rest,
      histories,
      wipes,
      faults,
      receipts: user.receipts,
      landings: all.filter(({ task }) => task.spec.land),
      main: this.origin.history(),
      acknowledged: traffic.acknowledged,
      writtenLines: work.witnessed('written'),
      heardAnswers: work.witnessed('heard'),
      askers: work.witnessed('asked'),
    };
  }

  /** Resolves to whether it struck before the tasks or the time ran out. */
  private async aim(planned: AimedFault, userLeft: Promise<unknown>) {
    const { observer, traffic, faultsByTarget } = this;
    for (let { afterMs } = planned; ; ) {
      const sighting = await Promise.race([traffic.next(planned.phase), userLeft.then(() => undefined)]);
      if (!sighting) return false;
      await delay(afterMs);
      const { target, begin, end } = this.faultAt(sighting, planned.kind);
      // The phase was shorter than that, so the next try is earlier.
      if (!traffic.isCurrent(sighting)) afterMs /= 2;
      else if (!faultsByTarget.has(target)) {
        const suffer = async () => {
          await begin();
          if (planned.movesMain) this.origin.move();
          await delay(planned.awayMs);
          await end();
        };
        faultsByTarget.set(
          target,
          observer.watch(suffer()).finally(() => faultsByTarget.delete(target)),
        );
        return true;
      }
    }
  }

  private faultAt({ hub, agent: name }: Sighting, kind: AimedKind): Fault {
    const { fleet, traffic } = this;
    const agent = fleet.agents.find(({ sidecar }) => sidecar.name === name);
    if (kind !== 'kill_sidecar' && kind !== 'wipe_sidecar') return faultOf(fleet, kind, hub, agent);
    const kill = faultOf(fleet, 'kill_sidecar', hub, agent);
    const wipe = () => {
      this.wipes.push({ agent: name, at: Date.now(), reported: [...traffic.reported] });
      rmSync(agent.sidecar.dataDir, { recursive: true, force: true, maxRetries: 10 });
    };
    return {
      target: kill.target,
      begin: () => {
        traffic.agentDies(name);
        return kill.begin();
      },
      end: () => {
        if (kind === 'wipe_sidecar') wipe();
        return kill.end();
      },
    };
  }

  private async withWork(history: History, all: readonly History[]): Promise<WorkHistory> {
    const { observer, origin } = this;
    const { task, attempts } = history;
    const download = (generation?: number) =>
      observer
        .ask(async (client) => (await client.artifact(task.id, 'changes.patch', { generation })).text())
        .catch((error) => (error instanceof HubError && error.status === 404 ? undefined : Promise.reject(error)));
    const patches: WorkHistory['patches'] = {};
    for (const { generation } of attempts) patches[generation] = await download(generation);
    const lineage = new Set([task.id]);
    for (const id of lineage) {
      for (const source of sourcesOf(all.find((each) => each.task.id === id))) lineage.add(source);
    }
    const patch = await download();
    const files = new Set([...[...lineage].map(fileOf), ...filesIn(patch ?? '')]);
    files.delete(PEOPLES_FILE);
    const messages = await observer.ask((client) => client.messages(task.id).all());
    return { ...history, patches, messages, result: origin.linesWith(task.result?.base_commit, patch, [...files]) };
  }
}

export async function runWorkRound(options: WorkOptions, onFault: (fault: AimedFault) => void = () => {}) {
  const origin = await startOrigin();
  const work = new RepositoryWork(origin.url);
  const traffic = new Traffic((attempt) => work.witnessed('asked').includes(attempt));
  origin.onArrival(() => traffic.pushArrives());
  const hubSettings = { ...hastyTimers(options), max_retries: MAX_RETRIES };
  const fleet = await startFleet(options.store, hubSettings, {
    settings: work.sidecarSettings,
    wayTo: (hub) => startTap(hub, traffic.listenerAt(hub)),
  });
  return new WorkRound(options, fleet, origin, work, traffic).run(onFault);
}
