import type { ComponentChildren, VNode } from 'preact';
import type { Agent, AgentRunner } from '../../../shared/client/index.js';
import { count, duration } from '../controls/format.js';
import { Tag } from '../controls/status.js';
import { Ago } from '../controls/time.js';
import { runnerState } from './runner-state.js';

type Figure = [title: string, width: 'short' | 'medium', show: (runner: AgentRunner) => ComponentChildren];

function failuresOf({ health }: AgentRunner): ComponentChildren {
  if (health.failures === 0) return 0;
  return Object.entries(health.failures_by_code).map(([code, times]) => <p key={code}>{`${count(times)} ${code}`}</p>);
}

const FIGURES: Figure[] = [
  ['Running', 'short', ({ running, slots }) => (slots === null ? running : `${running} of ${slots}`)],
  ['Succeeded', 'short', ({ health }) => count(health.successes)],
  ['Failed', 'medium', failuresOf],
  ['Stopped early', 'medium', ({ health }) => count(health.early_terminations)],
  ['Time to detect', 'medium', ({ health }) => duration(health.mean_time_to_detect_ms)],
  ['Time to recover', 'medium', ({ health }) => duration(health.mean_time_to_recover_ms)],
];

/** A runner with no fault of its own is ready only while its sidecar takes work. */
function stateOn({ status, reason }: Agent, runner: AgentRunner): ReturnType<typeof runnerState> {
  const own = runnerState(runner);
  if (own.tone !== 'good') return own;
  if (status === 'offline') return { tone: 'quiet', label: 'Offline' };
  return status === 'draining' || reason !== null ? { tone: 'warn', label: 'Takes no new work' } : own;
}

function RunnerRow({ agent, runner }: { agent: Agent; runner: AgentRunner }): VNode {
  const { tone, label, reason } = stateOn(agent, runner);
  const { name, circuit } = runner;
  return (
    <tr>
      <td>
        <b>{name}</b>
      </td>
      <td>
        <Tag tone={tone}>{label}</Tag>{' '}
        {runner.sandbox && (
          <>
            <Tag>Sandboxed</Tag>{' '}
          </>
        )}
        {agent.status !== 'offline' && circuit?.state === 'open' && circuit.retry_at && (
          <span class="muted">
            next trial <Ago time={circuit.retry_at} />
          </span>
        )}
        {reason && (
          <p class="muted clamp" title={reason}>
            {reason}
          </p>
        )}
      </td>
      {FIGURES.map(([title, , show]) => (
        <td key={title} class="number" data-title={title}>
          {show(runner)}
        </td>
      ))}
    </tr>
  );
}

export function RunnerTable({ agent }: { agent: Agent }): VNode {
  return (
    <table class="runner-table">
      <thead>
        <tr>
          <th class="medium">Runner</th>
          <th>State</th>
          {FIGURES.map(([title, width]) => (
            <th key={title} class={`number ${width}`}>
              {title}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {agent.runners.map((runner) => (
          <RunnerRow key={runner.name} agent={agent} runner={runner} />
        ))}
      </tbody>
    </table>
  );
}
