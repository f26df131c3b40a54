import type { Agent, AgentHealth, AgentRunner } from '../../../shared/client/index.js';
import { formatRoughly } from '../../../shared/src/duration.js';
import { facts, section, table } from '../output/table.js';
import type { Style } from '../output/terminal.js';
import { ago } from './values.js';

const AGENT_STYLES: Record<Agent['status'], Style> = { online: 'green', draining: 'yellow', offline: 'red' };

/** What keeps a runner from taking work, if anything does. */
function trouble({ available, circuit }: AgentRunner): string | undefined {
  if (!available) return 'unavailable';
  if (!circuit || circuit.state === 'closed') return undefined;
  const left = circuit.retry_at ? Date.parse(circuit.retry_at) - Date.now() : 0;
  return `circuit ${circuit.state}${left > 0 ? ` for ${formatRoughly(left)}` : ''}`;
}

function runnerNames({ runners }: Agent): string {
  return runners.map((runner) => (trouble(runner) ? `${runner.name} (${trouble(runner)})` : runner.name)).join(', ');
}

/** The runners that have a sandbox. */
function sandboxed({ runners }: Agent): string {
  const names = runners.filter(({ sandbox }) => sandbox).map(({ name }) => name);
  if (names.length === 0) return 'no';
  return names.length === runners.length ? 'yes' : `only ${names.join(', ')}`;
}

function agentDetail({ reason, offline_since, drained }: Agent): string | null {
  return offline_since ? `went offline ${ago(offline_since)}${drained ? '; drained' : ''}` : reason;
}

function failureCounts({ failures_by_code }: AgentHealth): string {
  return Object.entries(failures_by_code)
    .map(([code, count]) => `${count} ${code}`)
    .join(', ');
}

const meanTime = (ms: number | null): string | undefined => (ms === null ? undefined : formatRoughly(ms));

export function agentTable(agents: readonly Agent[]): string[] {
  return table(agents, [
    { title: 'SIDECAR', text: ({ name }) => name },
    { title: 'STATUS', text: ({ status }) => status, style: ({ status }) => AGENT_STYLES[status] },
    { title: 'BUSY', text: ({ running, slots }) => `${running}/${slots}` },
    { title: 'SUCCEEDED', text: ({ health }) => health.successes },
    { title: 'FAILED', text: ({ health }) => health.failures },
    { title: 'RUNNERS', text: runnerNames, maxWidth: 120 },
    { title: 'SANDBOX', text: sandboxed, maxWidth: 60 },
    { title: 'DETAIL', text: agentDetail, maxWidth: 200 },
  ]);
}

function runnerTable({ runners, status }: Agent): string[] {
  if (runners.length === 0) return [];
  const obstacle = (runner: AgentRunner): string | undefined => (status === 'offline' ? status : trouble(runner));
  return table(runners, [
    { title: 'RUNNER', text: ({ name }) => name },
    {
      title: 'STATE',
      text: (runner) => obstacle(runner) ?? 'ready',
      style: (runner) => (obstacle(runner) ? 'red' : 'green'),
    },
    { title: 'BUSY', text: ({ running, slots }) => (slots === null ? running : `${running}/${slots}`) },
    { title: 'SUCCEEDED', text: ({ health }) => health.successes },
    { title: 'FAILED', text: ({ health }) => failureCounts(health) || 0 },
    { title: 'SANDBOX', text: ({ sandbox }) => (sandbox ? 'yes' : 'no') },
    { title: 'DETAIL', text: ({ reason, circuit }) => reason ?? circuit?.reason, maxWidth: 400 },
  ]);
}

export function agentPage(agent: Agent): string[] {
  const { health } = agent;
  return [
    ...facts([
      ['Sidecar', agent.name],
      ['Status', agent.status, AGENT_STYLES[agent.status]],
      ['Detail', agentDetail(agent)],
      ['Busy', `${agent.running} of ${agent.slots} slots`],
      ['Tags', agent.tags.join(', ')],
      ['Commands', agent.allow_commands ? 'allowed' : 'not allowed'],
      ['Sandbox', sandboxed(agent)],
      ['Version', agent.version],
      // An older hub does not send them.
      ['Capabilities', agent.capabilities?.join(', ') || 'none'],
      ['Connected', ago(agent.connected_at)],
      ['Succeeded', health.successes],
      ['Failed', failureCounts(health) || 0],
      ['Stopped early', health.early_terminations],
      ['Time to detect', meanTime(health.mean_time_to_detect_ms)],
      ['Time to recover', meanTime(health.mean_time_to_recover_ms)],
    ]),
    ...section('Runners', runnerTable(agent)),
  ];
}
