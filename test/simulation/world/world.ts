import type { Database } from '../../../hub/src/store/db/sql.js';
import type { Scenario, Step } from '../scenario.js';
import { pick } from './chance.js';
import { HubHost, type Site } from './hub-host.js';
import { Machine } from './machine.js';
import { Operator } from './operator.js';
import type { Stage } from './stage.js';

/** Long enough for a hub to learn of a cut, and too short for the sidecar to be back. */
const NOTICED_AFTER_MS = 50;

/** The hubs, the machines and the user of one scenario. Each fault ends by itself after its `forMs`. */
export class World {
  readonly machines: Machine[];
  private readonly hubs: HubHost[] = [];
  private readonly operator: Operator;

  constructor(
    private readonly stage: Stage,
    scenario: Scenario,
    database: Database,
  ) {
    const { hubs } = this;
    let ids = 0;
    const newId = (): string => `00000000-0000-7000-8000-${String(++ids).padStart(12, '0')}`;
    const site: Site = { database, hubs, links: [], newId };
    while (hubs.length < scenario.hubs) hubs.push(new HubHost(stage, `hub${hubs.length}`, site));
    this.machines = scenario.machines.map((plan, index) => {
      const ownFirst = [...hubs.slice(index % hubs.length), ...hubs.slice(0, index % hubs.length)];
      return new Machine(stage, `m${index}`, plan, ownFirst);
    });
    site.links = this.machines.map((machine) => machine.link);
    this.operator = new Operator(stage, hubs);
    for (const each of [...hubs, ...this.machines]) stage.timeline.after(0, () => each.start());
  }

  take(step: Step): void {
    const { operator, stage } = this;
    const machine = pick(this.machines, 'machine' in step ? step.machine : 0) as Machine;
    const hub = pick(this.hubs, 'hub' in step ? step.hub : 0) as HubHost;
    const until = stage.timeline.now + ('forMs' in step ? step.forMs : 0);
    const target = 'hub' in step ? hub.name : machine.name;
    stage.tell('step', JSON.stringify({ ...step, ...(('hub' in step || 'machine' in step) && { target }) }));
    switch (step.kind) {
      case 'submit':
        operator.submit(step.task);
        break;
      case 'batch':
        operator.submitBatch(step);
        break;
      case 'cancel':
        operator.cancel(step.task, step.followUp);
        break;
      case 'tell':
        stage.timeline.after(step.laterMs, () => operator.tell(step.task, step.namesQuestion));
        break;
      case 'replay':
        operator.replay(step.task);
        break;
      case 'review':
        operator.review(step.task, step.verdict);
        break;
      case 'control batch':
        operator.controlBatch(step.batch, step.action);
        break;
      case 'hold back':
        operator.ask(({ fleet }) => (step.what === 'queue' ? fleet.setPaused(true) : fleet.control(target, 'drain')));
        stage.timeline.at(until, () => this.liftHolds());
        break;
      case 'control agent':
        if (step.action === 'remove') this.removeAgent(machine);
        else operator.ask(({ fleet }) => fleet.control(target, 'reset-circuits'));
        break;
      case 'break runner':
        machine.breakages.set(step.runner, { fault: step.fault, until });
        break;
      case 'cut':
        machine.link.cut(step.told);
        break;
      case 'weather':
        machine.link.bring(step.weather, step.forMs);
        break;
      case 'sidecar':
        machine.suffer(step.fault, step.forMs);
        break;
      case 'fill disk':
        machine.disk.fullUntil = until;
        break;
      case 'hub':
        hub.suffer(step.fault, step.forMs);
        break;
      case 'trip write':
        hub.trip = { when: step.when, crash: step.how === 'crash' ? () => hub.suffer('crash', step.forMs) : undefined };
        break;
    }
  }

  /** Resumes the queue and each agent, if the user had held them back. */
  liftHolds(): void {
    const { rows } = this.stage.oracle;
    if (rows.paused) this.operator.ask(({ fleet }) => fleet.setPaused(false));
    for (const { name, drained } of rows.agents.values()) {
      if (drained) this.operator.ask(({ fleet }) => fleet.control(name, 'resume'));
    }
  }

  /** Only an offline agent can be removed, so its link goes first. */
  private removeAgent({ link, name }: Machine): void {
    link.cut('both');
    this.stage.timeline.after(NOTICED_AFTER_MS, () => this.operator.ask(({ fleet }) => fleet.removeAgent(name)));
  }
}
