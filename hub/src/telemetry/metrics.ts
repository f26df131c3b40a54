import { setImmediate as nextTurn } from 'node:timers/promises';
import { Counter, Gauge, Registry } from 'prom-client';
import { type AgentRunner, agentSchema } from '../../../shared/src/agent.js';
import { VERSION } from '../../../shared/src/node/version.js';
import { ISSUE_CONDITIONS } from '../../../shared/src/operations.js';
import { TASK_STATUSES } from '../../../shared/src/statuses.js';
import type { Overview } from '../store/store.js';

const SAMPLES_IN_ONE_TURN = 1_000;

type Sample = [labels: Record<string, string>, value: number];
/** A name that ends in `_total` is a counter. */
type Metric = [name: string, help: string, samples: number | Sample[]];

function countBy<Item>(
  label: string,
  values: readonly string[],
  items: Item[],
  read: (item: Item) => string,
): Sample[] {
  return values.map((value) => [{ [label]: value }, items.filter((item) => read(item) === value).length]);
}

function queueMetrics({ now, meta, issues }: Overview, readySince: number | undefined): Metric[] {
  const { totals } = meta;
  const waitedMs = Math.max(0, now - (readySince ?? now));
  return [
    ['muster_tasks', 'Stored tasks by status.', TASK_STATUSES.map((status) => [{ status }, meta.counts[status]])],
    ['muster_tasks_needing_attention', 'Tasks that need a person.', meta.attention.tasks],
    ['muster_queue_paused', '1 while assignment is paused.', Number(meta.paused)],
    ['muster_oldest_waiting_seconds', 'The longest wait of a task that is ready to run.', waitedMs / 1000],
    ['muster_attempts_started_total', 'Attempts assigned.', totals.started],
    ['muster_queue_wait_seconds_total', 'Time from ready to assigned, over all attempts.', totals.waitMs / 1000],
    ['muster_tasks_completed_total', 'Tasks that ended as completed or partial_pass.', totals.completed],
    ['muster_tasks_failed_total', 'Tasks that ended as failed or dead_letter.', totals.failed],
    // These three are gauges: they fall when a lost attempt comes back, a verdict changes, or a final cost is lower.
    [
      'muster_wasted_seconds',
      'Time spent in failed, lost, stale, cancelled and rejected attempts.',
      totals.wastedMs / 1000,
    ],
    ['muster_wasted_usd', 'Cost of failed, lost, stale, cancelled and rejected attempts.', totals.wastedUsd],
    ['muster_cost_usd', 'Cost of all attempts.', totals.costUsd],
    ['muster_issues', 'Open monitor issues.', countBy('condition', ISSUE_CONDITIONS, issues, (each) => each.condition)],
  ];
}

function budgetMetrics({ budget }: Overview): Metric[] {
  return [
    ['muster_budget_consumed_usd', 'Spend in this UTC month.', budget.consumed_usd],
    ['muster_budget_limit_usd', 'The monthly budget, if one is set.', budget.limit_usd ?? []],
  ];
}

function fleetMetrics({ agents }: Overview): Metric[] {
  const online = agents.filter(({ status }) => status === 'online');
  const byRunner = (read: (runner: AgentRunner) => Sample[]): Sample[] =>
    agents.flatMap((agent) =>
      agent.runners.flatMap((runner) =>
        read(runner).map(([labels, value]): Sample => [{ agent: agent.name, runner: runner.name, ...labels }, value]),
      ),
    );
  return [
    [
      'muster_agents',
      'Sidecars by status.',
      countBy('status', agentSchema.shape.status.options, agents, (each) => each.status),
    ],
    ['muster_slots', 'Slots of online sidecars.', online.reduce((total, { slots }) => total + slots, 0)],
    ['muster_open_attempts', 'Attempts that sidecars hold.', agents.reduce((total, { running }) => total + running, 0)],
    [
      'muster_runner_available',
      '1 if the runner passes its probe.',
      byRunner((each) => [[{}, Number(each.available)]]),
    ],
    [
      'muster_circuit_open',
      '1 while the circuit is open or half open.',
      byRunner(({ circuit }) => (circuit ? [[{}, Number(circuit.state !== 'closed')]] : [])),
    ],
    ['muster_runner_successes_total', 'Attempts that succeeded.', byRunner(({ health }) => [[{}, health.successes]])],
    [
      'muster_runner_failures_total',
      'Attempts that failed, by code.',
      byRunner(({ health }) => Object.entries(health.failures_by_code).map(([code, count]) => [{ code }, count])),
    ],
    [
      'muster_runner_early_terminations_total',
      'Attempts stopped by early failure detection.',
      byRunner(({ health }) => [[{}, health.early_terminations]]),
    ],
  ];
}

function processMetrics(): Metric[] {
  const { user, system } = process.cpuUsage();
  return [
    ['muster_build_info', "This hub's version.", [[{ version: VERSION }, 1]]],
    ['process_cpu_seconds_total', "This hub's user and system CPU time.", (user + system) / 1e6],
    ['process_resident_memory_bytes', "This hub's resident memory.", process.memoryUsage.rss()],
    ['process_start_time_seconds', 'When this hub started, since the epoch.', performance.timeOrigin / 1000],
  ];
}

function render(name: string, help: string, samples: readonly Sample[]): Promise<string> {
  const registry = new Registry();
  const options = { name, help, labelNames: Object.keys(samples[0]?.[0] ?? {}), registers: [registry] };
  const metric = name.endsWith('_total') ? new Counter(options) : new Gauge(options);
  for (const [labels, value] of samples) metric.inc(labels, value);
  return registry.metrics();
}

/** Prometheus text. The figures come from the store, so they survive a restart and every hub gives the same. */
export async function renderMetrics(overview: Overview, readySince: number | undefined): Promise<string> {
  const metrics = [
    queueMetrics(overview, readySince),
    budgetMetrics(overview),
    fleetMetrics(overview),
    processMetrics(),
  ];
  const texts: string[] = [];
  for (const [name, help, given] of metrics.flat()) {
    const samples: Sample[] = typeof given === 'number' ? [[{}, given]] : given;
    if (samples.length > 0) texts.push(await render(name, help, samples));
    if (samples.length > SAMPLES_IN_ONE_TURN) await nextTurn();
  }
  return texts.join('\n');
}
