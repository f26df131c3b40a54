import type { VNode } from 'preact';
import { correctionText } from '../../../shared/client/attempt-text.js';
import type { Attempt } from '../../../shared/client/index.js';
import { isFreeRunner } from '../../../shared/src/statuses.js';
import { followInPlace } from '../app/route.js';
import { AmountAction } from '../controls/amount-action.js';
import { cost, dateTime, duration } from '../controls/format.js';
import { Panel } from '../controls/layout.js';
import { type State, Status, Tag, toneOf } from '../controls/status.js';
import { Elapsed, useNow } from '../controls/time.js';
import { briefFailure } from './failure-text.js';

function stateOf({ outcome, started_at, question_id }: Attempt): State {
  if (question_id) return 'asked';
  return outcome ?? (started_at ? 'running' : 'assigned');
}

function noteOf(attempt: Attempt): string | undefined {
  const { outcome, stale, failure, phase, iteration, phases, question_id } = attempt;
  if (stale) return 'Its result came too late to count';
  if (question_id) return `It ended with question ${question_id}, which used no retry`;
  if (attempt.paused) return "It paused for its batch's cap, which used no retry";
  if (attempt.escalated) return 'It ran out of time or iterations as simple, so the task went on as agentic';
  if (failure) return briefFailure(failure);
  if (outcome === null) return phase ? `Phase: ${phase}${iteration > 1 ? `, iteration ${iteration}` : ''}` : undefined;
  if (phases.length < 2) return undefined;
  const byName = new Map<string, number>();
  for (const { name, duration_ms } of phases) byName.set(name, (byName.get(name) ?? 0) + duration_ms);
  return [...byName].map(([name, ms]) => `${name} ${duration(ms)}`).join(' · ');
}

function Span({ attempt, left, width }: { attempt: Attempt; left: number; width: number }): VNode {
  return (
    <span class={`span ${toneOf(stateOf(attempt))}`} style={{ left: `min(${left}%, 100% - 3px)`, width: `${width}%` }}>
      {attempt.phases.length === 0 && <span class="run" />}
      {attempt.phases.map(({ name, duration_ms }, index) => (
        <span
          key={index}
          class={name === 'run' ? 'run' : ''}
          style={{ flexGrow: duration_ms + 1 }}
          title={`${name}: ${duration(duration_ms)}`}
        />
      ))}
    </span>
  );
}

function CorrectCost({ taskId, attempt: { generation, usage } }: { taskId: string; attempt: Attempt }): VNode {
  return (
    <AmountAction
      label="Correct cost"
      needs="admin"
      question={`What did attempt ${generation} really cost? The sums of its task, its batch and its month change with it.`}
      field="Cost in dollars"
      present={usage.cost_usd}
      run={(client, usd) => client.correctCost(taskId, { generation, cost_usd: usd as number })}
      done="The cost is corrected"
    />
  );
}

interface TimelineProps {
  taskId: string;
  attempts: Attempt[];
  selected: Attempt;
  addressOf(attempt: Attempt): string;
}

/** All attempts on one time scale, from the first assignment on, so the gaps are the waits between them. */
export function Timeline({ taskId, attempts, selected, addressOf }: TimelineProps): VNode {
  const now = useNow(attempts.some((attempt) => attempt.finished_at === null));
  const startOf = (attempt: Attempt): number => Date.parse(attempt.assigned_at);
  const endOf = (attempt: Attempt): number => (attempt.finished_at ? Date.parse(attempt.finished_at) : now);
  const start = Math.min(...attempts.map(startOf));
  const length = Math.max(1, Math.max(...attempts.map(endOf)) - start);
  const percent = (ms: number): number => (100 * Math.max(0, ms)) / length;
  const aside = (
    <>
      <span class="muted">
        {duration(length)} from {dateTime(start)}
      </span>
      {selected.outcome !== null && (selected.usage.cost_usd !== null || !isFreeRunner(selected.runner)) && (
        <CorrectCost taskId={taskId} attempt={selected} />
      )}
    </>
  );
  return (
    <Panel title="Attempts" aside={aside}>
      <ol>
        {attempts.map((attempt) => (
          <li key={attempt.generation}>
            <a class="attempt" href={addressOf(attempt)} onClick={followInPlace} aria-current={attempt === selected}>
              <span class="actions">
                <span class="muted">{attempt.generation}</span>
                <Status state={stateOf(attempt)} />
              </span>
              <span class="attempt-place">
                <span class="clip">
                  {attempt.runner} <span class="muted">on {attempt.agent}</span>
                </span>
                {attempt.sandbox && <Tag>Sandboxed</Tag>}
              </span>
              <span class="track">
                <Span
                  attempt={attempt}
                  left={percent(startOf(attempt) - start)}
                  width={percent(endOf(attempt) - startOf(attempt))}
                />
              </span>
              <span class="number">
                <Elapsed from={attempt.assigned_at} to={attempt.finished_at} />
              </span>
              <span class="number" title={correctionText(attempt)}>
                {cost(attempt.usage)}
              </span>
              {noteOf(attempt) && <span class="attempt-note">{noteOf(attempt)}</span>}
            </a>
          </li>
        ))}
      </ol>
    </Panel>
  );
}
