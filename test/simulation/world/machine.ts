import type { Attempt, Pipeline } from '../../../sidecar/src/attempt/attempt.js';
import { SidecarProtocol } from '../../../sidecar/src/attempt/protocol.js';
import { Secrets } from '../../../sidecar/src/output/secrets.js';
import type { Execution } from '../oracle/facts.js';
import type { Conduct, MachinePlan, Step } from '../scenario.js';
import { pick } from './chance.js';
import { Checkout } from './checkout.js';
import { Disk } from './disk.js';
import type { HubHost } from './hub-host.js';
import { Link } from './link.js';
import { Requests } from './requests.js';
import { loggerFor, type Stage } from './stage.js';
import { Talk } from './talk.js';
import { Life } from './timeline.js';
import { type Breakage, createPipeline } from './work.js';

const KILL_GRACE_MS = 3_000;
/** How long after its end a result must be in the journal, and then how long until it must be on the disk. */
const WRITTEN_AFTER_MS = 1;
const SYNCED_AFTER_MS = 100;

interface Running {
  life: Life;
  core: SidecarProtocol;
  isOld: boolean;
  diskHasHeld(): boolean;
  /** How long the machine stays without a sidecar once this one has left. */
  awayMs: number;
}

/** A machine that runs the sidecar's real side of the protocol, and starts it again whenever it has gone. */
export class Machine {
  readonly link: Link;
  readonly disk: Disk;
  readonly breakages = new Map<string, Breakage>();
  private readonly executions: Execution[] = [];
  /** The attempts' folders, which outlive the sidecar. */
  private readonly checkouts = new Set<Checkout>();
  private isUpgraded = false;
  private running?: Running;
  private starts = 0;

  constructor(
    private readonly stage: Stage,
    readonly name: string,
    private readonly plan: MachinePlan,
    private readonly hubs: readonly HubHost[],
  ) {
    this.link = new Link(stage, name);
    this.disk = new Disk(stage);
  }

  get isLinked(): boolean {
    return this.running?.core.isLinked === true;
  }

  start(): void {
    const { stage, name, plan, hubs, disk } = this;
    const life = new Life(stage.timeline);
    const failedBefore = disk.failedWrites;
    const diskHasHeld = (): boolean => disk.failedWrites === failedBefore;
    const runners = [
      { name: 'claude', slots: plan.claudeSlots },
      { name: 'codex', circuit: plan.codexHasCircuit },
    ];
    const isOld = plan.isOld === true && !this.isUpgraded;
    const offer = {
      slots: plan.slots,
      runners,
      allow_commands: true,
      capabilities: isOld ? [] : ['checkpoints', 'messages'],
    };
    const core = new SidecarProtocol({
      identity: { name, instance_id: `${name}-${++this.starts}`, ...offer },
      unfinished: [...this.checkouts].map(({ assignment }) => assignment),
      addresses: hubs.map((hub) => hub.name),
      dial: (address, events) => this.link.dial(life, hubs.find((hub) => hub.name === address)?.listener, events),
      storage: disk,
      createPipeline: (attempt) =>
        attempt.isResumed ? this.resume(attempt, life) : this.createPipeline(attempt, life, isOld, diskHasHeld),
      secrets: new Secrets([]),
      killGraceMs: KILL_GRACE_MS,
      clock: life,
      random: () => stage.chance.fraction(),
      logger: loggerFor(stage, name),
      onClosed: (refusal) => (refusal ? stage.oracle.fail(refusal.message) : this.end()),
    });
    this.running = { life, core, isOld, diskHasHeld, awayMs: 0 };
    stage.tell(name, 'starts');
    core.start();
  }

  upgrade(): void {
    this.isUpgraded = true;
    if (!this.running?.isOld) return;
    this.stage.oracle.reach('a task waits for an upgrade');
    this.suffer('drain', 0);
  }

  suffer(fault: Extract<Step, { kind: 'sidecar' }>['fault'], forMs: number): void {
    const { running } = this;
    if (!running) return;
    const { life, core } = running;
    running.awayMs = forMs / 2;
    if (fault === 'freeze') life.freeze(forMs);
    else if (fault === 'drain') life.enter(() => core.drain(forMs));
    else if (fault === 'stop') life.enter(() => core.stop());
    else if (fault === 'crash') {
      this.link.cut('hub');
      this.end();
    } else if (fault === 'wipe') {
      this.link.cut('hub');
      this.disk.wipe();
      this.checkouts.clear();
      for (const execution of this.executions) execution.isLost = true;
      this.end();
    } else {
      this.link.cut('neither');
      this.disk.losePower();
      for (const execution of this.executions) if (execution.saved !== 'synced') execution.isLost = true;
      this.end();
    }
  }

  private end(): void {
    if (!this.running) return;
    const { life, diskHasHeld, awayMs } = this.running;
    this.running = undefined;
    life.isAlive = false;
    for (const execution of this.executions) {
      execution.state = 'finished';
      execution.outlivedItsSidecar = true;
      if (!execution.saved) execution.isLost = true;
      // The journal may lack the end of its delivery, and no folder is left to deliver from again.
      if (execution.isCleanedUp && !diskHasHeld()) execution.isUndelivered = true;
    }
    this.stage.tell(this.name, 'is gone');
    this.stage.timeline.after(awayMs, () => this.start());
  }

  private requestsOf(life: Life): Requests {
    return new Requests(this.stage, life, this.link, this.hubs);
  }

  private resume({ assignment }: Attempt, life: Life): Pipeline {
    this.stage.oracle.reach('a delivery resumes');
    const checkout = [...this.checkouts].find((each) => each.assignment === assignment) as Checkout;
    return checkout.resumed(this.requestsOf(life));
  }

  private createPipeline(attempt: Attempt, life: Life, isOld: boolean, diskHasHeld: () => boolean): Pipeline {
    const { generation, runner, task } = attempt.assignment;
    const { name: agent, stage } = this;
    const execution: Execution = {
      task: task.name as string,
      generation,
      agent,
      runner,
      isOld,
      state: 'running',
      log: '',
    };
    stage.tell(agent, `runs ${execution.task}/${generation} on ${runner}`);
    stage.oracle.workBegins(execution);
    this.executions.push(execution);
    const breakage = this.breakages.get(runner);
    // These follow from the time alone, so that a journal which keeps nothing cannot excuse itself.
    const save = (level: Execution['saved']): void => {
      if (diskHasHeld()) execution.saved = level;
    };
    const conduct = pick(task.input as Conduct[], generation - 1) as Conduct;
    const talk = new Talk(attempt, execution, this.requestsOf(life));
    const pipeline = createPipeline(attempt, life, execution, {
      conduct,
      talk,
      breakage: breakage && life.now() < breakage.until ? breakage : undefined,
      onFinish: () =>
        life.after(WRITTEN_AFTER_MS, () => {
          save('written');
          life.after(SYNCED_AFTER_MS, () => save('synced'));
        }),
    });
    if (!task.workspace) {
      void talk.begin(undefined);
      return pipeline;
    }
    const checkout = new Checkout(stage.oracle, attempt.assignment, execution, conduct, talk, this.checkouts);
    return checkout.around(pipeline, attempt, life, this.requestsOf(life));
  }
}
