// Where an attempt must start, worked out afresh from the documented rules when it is assigned. Its sidecar must get
// just that, however much later it asks.
import { attemptName, type Evidence, type Execution, ensure, hasEnded, type Order } from './facts.js';
import type { AttemptRow, TaskRow } from './rows.js';

/** What a sidecar got, as hashes, source by source. */
export interface Fetched {
  patches?: (string | undefined)[];
  sessions?: (string | undefined)[];
  ontoRef?: boolean;
  /** The attempt's state when the hub answered. */
  standing?: 'open' | 'revivable' | 'over';
}

interface Work {
  task: string;
  attempt: AttemptRow;
}

interface Due {
  works: Work[];
  /** The one of `works` whose session goes on. */
  continued?: Work;
  /** The tasks that were looked at for it. */
  sources: TaskRow[];
  ontoRef: boolean;
  isRich: boolean;
  situation?: string;
}

interface Heir {
  generation: number;
  isShell: boolean;
  isNew: boolean;
}

const ALWAYS_CARRIED = ['rate_limited', 'provider_error', 'timeout', 'released'];
const CARRIED_BY_AGENTS = ['agent_lost', 'wake_timeout', 'stalled', 'partial_pass'];

const patchOf = ({ checkpoint, lateCheckpoint, files }: AttemptRow): string | undefined =>
  checkpoint || lateCheckpoint ? checkpoint?.work.patch : files?.['changes.patch'];
const hasCommits = (work: Work | undefined): boolean => Boolean(work?.attempt.checkpoint?.work.bundle);
const hasSucceeded = ({ outcome, stale }: AttemptRow): boolean =>
  (outcome === 'completed' || outcome === 'partial_pass') && !stale;
const hasOwnRef = ({ plan, follows, startsFrom }: Order): boolean =>
  Boolean(plan.hasWorkspace && plan.hasOwnRef && (follows || startsFrom.length > 0));

function whyCarried({ outcome, failure, iteration = 1, checkpoint }: AttemptRow, heir: Heir): string | undefined {
  const reason = (outcome === 'failed' ? failure?.code : outcome) ?? 'open';
  if (ALWAYS_CARRIED.includes(reason)) return 'an interruption';
  if (heir.isShell || !(heir.isNew || checkpoint)) return undefined;
  if (CARRIED_BY_AGENTS.includes(reason)) return reason;
  return outcome === 'failed' && iteration > 1 ? 'a failure in a later iteration' : undefined;
}

function ownStart({ rows, replays }: Evidence, { name, plan }: Order, heir: Heir): Due | undefined {
  const forgotten = plan.replaysAfresh ? (replays.get(name)?.at(-1) ?? 0) : 0;
  for (const attempt of (rows.tasks.get(name) as TaskRow).attempts.slice(forgotten, heir.generation - 1).reverse()) {
    const reason = whyCarried(attempt, heir);
    if (!reason && hasSucceeded(attempt)) break;
    if (!reason || !patchOf(attempt)) continue;
    const continued = { task: name, attempt };
    const situation = `carrying on after ${reason}`;
    return { works: [continued], continued, sources: [], ontoRef: false, isRich: hasCommits(continued), situation };
  }
  return undefined;
}

/** A task that left no work stands for those that it would have started from. */
function inheritedStart({ rows }: Evidence, order: Order): Due {
  const workOf = ({ name }: Order): Work | undefined => {
    const attempt = rows.tasks.get(name)?.attempts.findLast((each) => patchOf(each) || hasSucceeded(each));
    return attempt && { task: name, attempt };
  };
  const line: Order[] = [];
  for (let next = order.follows; next; next = workOf(next) ? undefined : next.follows) line.push(next);
  const heirs = [order, ...line.filter((each) => !workOf(each))];
  const others = new Set(heirs.flatMap(({ startsFrom }) => startsFrom));
  for (const other of others) {
    if (!workOf(other)) for (const each of [other.follows ?? [], other.startsFrom].flat()) others.add(each);
  }
  for (const each of line) others.delete(each);
  const continued = line.map(workOf).at(-1);
  const merged = [...others].flatMap((each) => workOf(each) ?? []);
  const works = [continued ?? [], merged].flat();
  const ontoRef = heirs.some(hasOwnRef);
  const situations = { 'a merge': works.length > 1, 'a start through a task with no work': heirs.length > 1 };
  return {
    works,
    continued,
    sources: [...line, ...others].map(({ name }) => rows.tasks.get(name) as TaskRow),
    ontoRef,
    isRich: merged.length > 0 || hasCommits(continued) || (ontoRef && works.some(({ attempt }) => patchOf(attempt))),
    situation: Object.entries(situations).find(([, isReached]) => isReached)?.[0] ?? `a follow-up`,
  };
}

const dueStart = (evidence: Evidence, order: Order, heir: Heir): Due =>
  ownStart(evidence, order, heir) ?? inheritedStart(evidence, order);

const isStopping = ({ status, attempts }: TaskRow): boolean =>
  status !== 'completed' && attempts.some(({ outcome }) => outcome === undefined);

export class Starts {
  private readonly promised = new Map<string, Due>();
  /** For each task, its newest attempt that another task has started from. */
  private readonly inherited = new Map<string, number>();

  check(evidence: Evidence): void {
    for (const { type, task, generation, agent, runner } of evidence.rows.events) {
      if (type !== 'assigned' || !task) continue;
      const isNew = evidence.rows.agents.get(agent)?.capabilities?.includes('checkpoints') === true;
      this.promise(evidence, task, { generation, isShell: runner === 'shell', isNew });
    }
  }

  isInherited(task: string, generation: number): boolean {
    return generation <= (this.inherited.get(task) ?? 0);
  }

  checkFetched({ reach }: Evidence, { task, generation }: Execution, fetched: Fetched): void {
    const name = attemptName(task, generation);
    const { works, continued, ontoRef, situation } = this.promised.get(name) as Due;
    const patches = works.flatMap(({ attempt }) => patchOf(attempt) ?? []);
    const names = works.map((work) => attemptName(work.task, work.attempt.generation)).join(' and ') || 'nothing';
    const got = (hashes: Fetched['patches'] = []): string => hashes.filter(Boolean).join();
    ensure(got(fetched.patches) === patches.join(), () => `${name} did not start from ${names}`);
    const session = fetched.standing === 'over' ? undefined : continued?.attempt.checkpoint?.session?.sha256;
    ensure(got(fetched.sessions) === (session ?? ''), () => `${name} did not get just the session that it continues`);
    if (session && fetched.standing === 'revivable') reach('a swept attempt gets its session');
    if (patches.length === 0) return;
    ensure((fetched.ontoRef ?? false) === ontoRef, () => `${name} must${ontoRef ? '' : ' not'} merge onto its ref`);
    if (situation) reach(situation);
  }

  /** Only then are old sidecars upgraded, so a task that waits for one with no cause waits for ever. */
  anyNeedsNewSidecar(evidence: Evidence): boolean {
    return [...evidence.orders.values()].some((order) => {
      const task = evidence.rows.tasks.get(order.name);
      if (task?.status !== 'queued') return false;
      const heir = { generation: task.generation + 1, isShell: order.plan.route === 'shell', isNew: false };
      if (order.plan.mayAsk || task.messages.length > 0) return true;
      return order.startsFrom.length > 0 || hasOwnRef(order) || dueStart(evidence, order, heir).isRich;
    });
  }

  private promise(evidence: Evidence, task: TaskRow, heir: Heir): void {
    const order = evidence.orders.get(task.name) as Order;
    if (!order.plan.hasWorkspace) return;
    const name = attemptName(task.name, heir.generation);
    const due = dueStart(evidence, order, heir);
    this.promised.set(name, due);
    ensure(heir.isNew || !due.isRich, () => `${name} starts from more than one patch, and went to an old sidecar`);
    for (const source of due.sources) {
      ensure(
        hasEnded(source.status) && !isStopping(source),
        () => `${name} did not wait for the work of ${source.name}`,
      );
      if (source.attempts.at(-1)?.cancelReason) evidence.reach('a follow-up of cancelled work');
    }
    for (const { task: source, attempt } of due.works) {
      if (source !== task.name && !this.isInherited(source, attempt.generation)) {
        this.inherited.set(source, attempt.generation);
      }
    }
  }
}
