import type { ComponentChildren, VNode } from 'preact';
import type { AgentRunner } from '../../../shared/client/index.js';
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

function RunnerRow({ runner }: { runner: AgentRunner }): VNode {
  const { tone, label, reason } = runnerState(runner);
  const { name, circuit } = runner;
  return (
    <tr>
      <td>
        <b>{name}</b>
      </td>
      <td>
        <Tag tone={tone}>{label}</Tag>{' '}
        {circuit?.state === 'open' && circuit.retry_at && (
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

export function RunnerTable({ runners }: { runners: AgentRunner[] }): VNode {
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
        {runners.map((runner) => (
          <RunnerRow key={runner.name} runner={runner} />
        ))}
      </tbody>
    </table>
  );
}
