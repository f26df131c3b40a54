import fc from 'fast-check';
import { expect, it } from 'vitest';
import { TelemetryRecords } from '../../hub/src/store/outputs/telemetry.js';
import { recentActivity } from '../../hub/src/telemetry/activity.js';
import { parseDuration } from '../../shared/src/duration.js';
import { isEnded } from '../../shared/src/statuses.js';
import { describeStores } from '../support/index.js';
import { openRig, ref } from './rig.js';

const SEED = Number(process.env.SPEND_SEED ?? 1);
const WINDOWS = ['1m', '7m', '1h', '3h', '24h', '4d', '30d'];
const TASK = { command: 'work', max_retries: 1, retry_backoff: '0s', stuck_after: '2m', timeout: '365d' };

async function openBooks(kind) {
  const rig = await openRig(kind);
  const telemetry = new TelemetryRecords(rig.database);
  const recent = async (window: string) =>
    recentActivity(telemetry, await rig.store.fleet.overview(), parseDuration(window));
  return { ...rig, recent };
}

/** One attempt in the model: each cent that it has spent, as the time at which that was reported. */
class Run {
  readonly cents: number[] = [];
  isWasted = false;
  isPartial = false;
  rejectedAt?: number;

  constructor(readonly attempt) {}

  /** Moves its total by `change` cents, and returns the usage that says so. */
  spend(change: number, now: number) {
    const total = Math.max(0, this.cents.length + change);
    while (this.cents.length < total) this.cents.push(now);
    this.cents.length = total;
    this.isPartial = false;
    return { cost_usd: total / 100 };
  }
}

/** A sidecar with one task at a time. It does each thing to the store, and notes in its runs what that should mean. */
class Lane {
  readonly runs: Run[] = [];
  private agent;
  private id: string;
  private open?: Run;

  constructor(
    private readonly rig,
    private readonly name: string,
  ) {}

  async submit() {
    this.agent ??= await this.rig.connect(this.name);
    if (this.id && !(await this.hasEnded())) return;
    this.id = await this.rig.submit({ ...TASK, requires: [`agent:${this.name}`] });
  }

  async takeWork() {
    for (const attempt of this.agent.assignments()) {
      await this.agent.say({ type: 'wake_result', ...ref(attempt), status: 'success' });
      this.open = new Run(attempt);
      this.runs.push(this.open);
    }
  }

  async progress({ cents }) {
    if (!this.open) return;
    const usage = this.open.spend(Math.abs(cents), this.rig.time.now);
    await this.agent.say({ type: 'task_progress', ...ref(this.open.attempt), usage });
  }

  async finish({ cents, ending }) {
    const run = this.open;
    if (!run) return;
    const usage = run.spend(cents, this.rig.time.now);
    const fails = ending !== 'completed' && ending !== 'partial_pass';
    run.isWasted ||= fails;
    this.open = undefined;
    const how = fails ? { outcome: 'failed', failure: { code: ending, message: '' } } : { outcome: ending };
    await this.agent.finish(run.attempt, { ...how, usage });
  }

  async cancel() {
    if (await this.hasEnded()) return;
    if (this.open) this.open.isWasted = true;
    await this.rig.store.tasks.cancel(this.id);
  }

  async retry() {
    const { status } = await this.rig.task(this.id);
    if (isEnded(status) && status !== 'completed' && !this.open) await this.rig.store.tasks.retry(this.id);
  }

  /** The sidecar is away until its attempt has been given up, and then comes back with it, with its result, or without. */
  async lose({ cents, comeback }) {
    const { rig, open: run } = this;
    if (!run) return;
    this.open = undefined;
    await rig.disconnect(this.agent);
    await rig.pass('3m');
    const isRevived = comeback !== 'without' && (await rig.task(this.id)).status === 'queued';
    run.isWasted ||= !isRevived;
    run.isPartial = run.cents.length > 0;
    const entry = { ...ref(run.attempt), state: comeback };
    if (comeback === 'finished') entry.result = { outcome: 'completed', usage: run.spend(cents, rig.time.now) };
    this.agent = await rig.connect(this.name, {}, comeback === 'without' ? [] : [entry]);
    if (isRevived && comeback === 'running') this.open = run;
  }

  async review({ verdict }) {
    if (!(await this.hasEnded())) return;
    const { assignment_generation: generation } = await this.rig.store.tasks.review(this.id, { verdict }, 'lead');
    for (const run of this.runs.filter(({ attempt }) => attempt.task_id === this.id)) {
      if (verdict === 'rejected') run.rejectedAt ??= generation;
      else if (run.rejectedAt === generation) run.rejectedAt = undefined;
    }
  }

  private async hasEnded() {
    return isEnded((await this.rig.task(this.id)).status);
  }
}

const steps = fc.record({
  lane: fc.nat(1),
  after: fc.constantFrom('0s', '0s', '20s', '61s', '4m', '25m'),
  action: fc.constantFrom(
    ...'progress progress progress finish finish review review lose cancel retry submit'.split(' '),
  ),
  // A final cost may be lower than the estimates before it.
  cents: fc.integer({ min: -150, max: 400 }),
  ending: fc.constantFrom('completed', 'partial_pass', 'partial_pass', 'timeout', 'invalid_output'),
  comeback: fc.constantFrom('running', 'finished', 'without'),
  verdict: fc.constantFrom('accepted', 'rejected'),
});

function expectedIn(runs: Run[], from: number, to: number) {
  const centsOf = (some: Run[]) => some.flatMap((run) => run.cents).filter((at) => at >= from && at < to).length;
  const wasted = centsOf(runs.filter((run) => run.isWasted || run.rejectedAt !== undefined));
  const all = centsOf(runs);
  return {
    spend: { cost_usd: all / 100, useful_usd: (all - wasted) / 100, wasted_usd: wasted / 100 },
    lacksSome: centsOf(runs.filter((run) => run.isPartial)) > 0,
  };
}

describeStores('spend', (kind) => {
  const numRuns = Number(process.env.SPEND_RUNS ?? (kind.name === 'sqlite' ? 12 : 2));

  it('is useful or wasted in the bucket in which it was spent, in every window of any history', async () => {
    const history = fc.array(steps, { minLength: 1, maxLength: 60, size: 'max' });
    const holds = fc.asyncProperty(history, async (drawn) => {
      const rig = await openBooks(kind);
      const lanes = [new Lane(rig, 'left'), new Lane(rig, 'right')];
      for (const lane of lanes) await lane.submit();
      for (const step of drawn) {
        for (const lane of lanes) await lane.takeWork();
        rig.time.now += parseDuration(step.after);
        await lanes[step.lane][step.action](step);
      }
      const runs = lanes.flatMap((lane) => lane.runs);
      for (const window of WINDOWS) {
        const { points, bucket_ms } = await rig.recent(window);
        const expected = points.map(({ at }) => expectedIn(runs, Date.parse(at), Date.parse(at) + bucket_ms));
        const spend = points.map(({ cost_usd, useful_usd, wasted_usd }) => ({ cost_usd, useful_usd, wasted_usd }));
        expect(spend, window).toEqual(expected.map((each) => each.spend));
        expect(points.filter((point, at) => expected[at].lacksSome && point.cost_complete !== false)).toEqual([]);
      }
      // The points are kept within bounds when they are read, so what is stored is checked too.
      const unsound = 'SELECT * FROM activity WHERE wasted_usd < -1e-9 OR cost_usd - wasted_usd < -1e-9';
      expect(await rig.database.read.all(`${unsound} OR wasted_ms < 0 OR unpriced < 0`)).toEqual([]);
      const { consumed_usd } = (await rig.store.fleet.overview()).budget;
      expect(consumed_usd).toBe(expectedIn(runs, 0, Number.POSITIVE_INFINITY).spend.cost_usd);
    });
    await fc.assert(holds, { seed: SEED, numRuns });
  });

  async function startRun(fields = {}) {
    const rig = await openBooks(kind);
    const agent = await rig.connect('mini');
    const id = await rig.submit({ ...TASK, max_retries: 0, ...fields });
    const attempt = await agent.start();
    const report = (usage) => agent.say({ type: 'task_progress', ...ref(attempt), usage });
    const sum = async (field: string, window = '24h') =>
      (await rig.recent(window)).points.reduce((total, point) => total + point[field], 0);
    return { ...rig, agent, id, attempt, report, sum };
  }

  it('is all wasted when an attempt reports it, and times out in a later bucket', async () => {
    const { agent, attempt, report, pass, recent, sum } = await startRun();
    await report({ cost_usd: 5 });
    await pass('30m');
    await agent.finish(attempt, { outcome: 'failed', failure: { code: 'timeout', message: '' } });
    const spent = (await recent('1h')).points.filter((point) => point.cost_usd + point.wasted_usd > 0);
    expect(spent).toMatchObject([{ at: '2030-03-10T12:00:00.000Z', cost_usd: 5, useful_usd: 0, wasted_usd: 5 }]);
    expect(await sum('wasted_usd', '15m')).toBe(0);
  });

  it('counts the time of rejected work as waste, and opens no issue for it', async () => {
    const { agent, attempt, id, store, pass, sum, issues } = await startRun();
    await pass('2h');
    await agent.finish(attempt);
    await pass('1h');
    await store.tasks.review(id, { verdict: 'rejected' }, 'lead');
    await pass('5m');
    expect([await sum('wasted_seconds'), await issues()]).toEqual([7_200, []]);
    await store.tasks.review(id, { verdict: 'accepted' }, 'lead');
    expect(await sum('wasted_seconds')).toBe(0);
  });

  it('keeps rejected work as waste when the retry is accepted', async () => {
    const { agent, attempt, id, store, sum } = await startRun();
    await agent.finish(attempt, { outcome: 'partial_pass', usage: { cost_usd: 3 } });
    await store.tasks.review(id, { verdict: 'rejected' }, 'lead');
    await store.tasks.retry(id);
    await agent.finish(await agent.start(), { usage: { cost_usd: 1 } });
    for (const verdict of ['rejected', 'accepted'] as const) await store.tasks.review(id, { verdict }, 'lead');
    expect([await sum('useful_usd'), await sum('wasted_usd')]).toEqual([1, 3]);
  });

  it('keeps rejected work as waste after a retry that never ran, and takes back a rejection that came after one', async () => {
    const { agent, attempt, id, store, sum } = await startRun();
    await agent.finish(attempt, { outcome: 'partial_pass', usage: { cost_usd: 2 } });
    await store.fleet.setPaused(true);
    const usefulAfter = async (...steps) => {
      for (const step of steps) {
        if (step === 'retry') await store.tasks.retry(id).then(() => store.tasks.cancel(id));
        else await store.tasks.review(id, { verdict: step }, 'lead');
      }
      return sum('useful_usd');
    };
    expect(await usefulAfter('retry', 'rejected', 'accepted')).toBe(2);
    expect(await usefulAfter('rejected', 'retry', 'accepted')).toBe(0);
    expect(await usefulAfter('rejected', 'accepted')).toBe(0);
  });

  it.for([
    ['is partial after a runner was lost before its first report', 'paid', 'lost', false],
    ['is partial when the sidecar reports that loss itself', 'paid', 'reported', false],
    ['is whole when the lost attempt comes back and has spent nothing', 'paid', 'late', undefined],
    ['is whole after a plain command was lost', 'shell', 'lost', undefined],
  ])('%s', async ([, runner, how, isComplete]) => {
    const { connect, disconnect, submit, pass, task, store } = await openBooks(kind);
    const offer = { runners: [{ name: 'paid', circuit: false }] };
    const before = await connect('mini', offer);
    const id = await submit(runner === 'shell' ? TASK : { ...TASK, command: undefined, runner, prompt: 'work' });
    const attempt = ref(await before.start());
    await disconnect(before);
    if (how === 'late') await pass('3m');
    const result = { outcome: 'failed', failure: { code: how === 'late' ? 'exit_code' : 'agent_lost', message: 'No' } };
    const entry = how === 'lost' ? { ...attempt, state: 'lost' } : { ...attempt, state: 'finished', result };
    const after = await connect('mini', offer, [entry]);
    await pass('1m');
    await after.finish(await after.start(), { usage: { cost_usd: 4 } });
    const [{ usage }, { budget }] = [await task(id), await store.fleet.overview()];
    expect([usage.cost_usd, usage.cost_complete, budget.cost_complete]).toEqual([4, isComplete, isComplete]);
  });

  it('is marked as partial, in its buckets and its month, until the cost is known', async () => {
    const { agent, attempt, report, pass, recent, store } = await startRun();
    const marks = async () => [
      (await recent('1h')).points.filter((point) => point.cost_complete === false).length,
      (await store.fleet.overview()).budget.cost_complete,
    ];
    await report({ output_tokens: 10 });
    await pass('10m');
    await report({ output_tokens: 20 });
    expect(await marks()).toEqual([2, false]);
    await agent.finish(attempt, { usage: { output_tokens: 20, cost_usd: 1 } });
    expect(await marks()).toEqual([0, undefined]);
  });

  it('still adds up for an attempt with more minutes than it remembers', { tags: ['slow'] }, async () => {
    const { id, report, time, store, sum, attempt } = await startRun();
    for (let dollars = 1; dollars <= 400; dollars++) {
      await report({ cost_usd: dollars });
      time.now += 60_000;
    }
    await store.tasks.cancel(id);
    expect([await sum('cost_usd'), await sum('wasted_usd'), await sum('wasted_usd', '1h')]).toEqual([400, 400, 59]);
    expect((await store.tasks.attempt(attempt)).ledger.minutes).toHaveLength(360);
  });
});
