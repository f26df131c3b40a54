import type { ComponentChildren, VNode } from 'preact';
import { assessmentText } from '../../../shared/client/attempt-text.js';
import type { LocalChanges, Task, TaskResult } from '../../../shared/client/index.js';
import { shortId } from '../../../shared/client/short-id.js';
import { LINK_FIELDS, linksIn } from '../../../shared/src/chains.js';
import { href, taskHref } from '../app/route.js';
import { ChangeTotals } from '../controls/changes.js';
import { cost, count, runnersOf, words } from '../controls/format.js';
import { Facts } from '../controls/layout.js';
import { Mark, Status, Tag } from '../controls/status.js';
import { Ago, Elapsed } from '../controls/time.js';
import { landingFacts } from '../landing/landing-state.js';
import { never, useQuery } from '../live/query.js';
import { batchName } from '../tasks/batch-summary.js';
import { type KnownTasks, titleOf, useLinkedTasks } from './linked-tasks.js';

const LINKS_SHOWN = 20;

function taskLinks(ids: string[] | undefined, linked: KnownTasks): VNode | undefined {
  if (!ids?.length) return undefined;
  return (
    <span class="actions">
      {ids.slice(0, LINKS_SHOWN).map((id) => {
        const status = linked.get(id)?.status;
        return (
          <a key={id} class="status" href={taskHref(id)} title={status && words(status)}>
            {status && <Mark state={status} />}
            <span class="clip linked">{titleOf(id, linked)}</span>
          </a>
        );
      })}
      {ids.length > LINKS_SHOWN && <span class="muted">and {count(ids.length - LINKS_SHOWN)} more</span>}
    </span>
  );
}

function BatchLink({ id }: { id: string }): VNode {
  const { data: batch } = useQuery(id, (client) => client.batch(id), never);
  return <a href={href('/tasks', { batch_id: id })}>{batch ? batchName(batch) : shortId(id)}</a>;
}

function AttentionTags({ task }: { task: Task }): VNode {
  return (
    <span class="actions">
      {task.attention.map((reason) => (
        <Tag key={reason} tone="warn">
          {words(reason)}
        </Tag>
      ))}
    </span>
  );
}

function tokensOf({ usage }: Task): string | undefined {
  if (usage.input_tokens + usage.output_tokens === 0) return undefined;
  const cached = usage.cached_input_tokens > 0 ? ` (${count(usage.cached_input_tokens)} cached)` : '';
  return `${count(usage.input_tokens)} in${cached}, ${count(usage.output_tokens)} out`;
}

function localChangesFact({ base_commit, commit }: LocalChanges): VNode {
  return (
    <span title={`${base_commit}..${commit}`}>
      On <code>{base_commit.slice(0, 8)}</code>, and not in the patch
    </span>
  );
}

/** What the work is, and what it started from. */
export function workFacts(task: Task, result: TaskResult | null): Record<string, ComponentChildren> {
  const { local_changes, catch_up, workspace } = task.spec;
  return {
    'Needs attention': task.attention.length > 0 && <AttentionTags task={task} />,
    Changes: result?.changes && <ChangeTotals changes={result.changes} />,
    'Its own part': result?.own_changes && <ChangeTotals changes={result.own_changes} />,
    ...landingFacts(task),
    'Local changes': local_changes && localChangesFact(local_changes),
    'Catches up with':
      catch_up && `${workspace?.ref ?? 'HEAD'}${result?.iterations === 0 ? ', with no run needed' : ''}`,
  };
}

/** `result` is the latest attempt's. */
export function TaskSummary({ task, result }: { task: Task; result: TaskResult | null }): VNode {
  const { spec } = task;
  const linked = useLinkedTasks(
    LINK_FIELDS.flatMap((field) => linksIn(spec, field).slice(0, LINKS_SHOWN)),
    { live: true },
  );
  const labels = Object.entries(spec.labels ?? {}).map(([name, value]) => `${name}:${value}`);
  const facts = {
    Status: <Status state={task.status} />,
    ...workFacts(task, result),
    Runner: runnersOf(task),
    Model: spec.model,
    Tier: assessmentText(task),
    Sidecar: task.agent && <a href={href('/agents', { q: task.agent })}>{task.agent}</a>,
    Submitted: (
      <>
        <Ago time={task.created_at} /> by {task.submitted_by}
      </>
    ),
    Time: task.started_at && <Elapsed from={task.started_at} to={task.finished_at} />,
    Retries: `${task.retry_count} of ${spec.max_retries}`,
    'Exit code': result?.exit_code,
    Cost: task.usage.cost_usd === null ? tokensOf(task) && 'Unknown' : cost(task.usage),
    Tokens: tokensOf(task),
    Branch: result?.branch,
    Batch: task.batch_id && <BatchLink id={task.batch_id} />,
    Follows: taskLinks(spec.follow_up_of ? [spec.follow_up_of] : [], linked),
    'Starts from': taskLinks(spec.starts_from, linked),
    'Depends on': taskLinks(spec.depends_on, linked),
    Labels: labels.length > 0 && (
      <span class="actions">
        {labels.map((label) => (
          <a key={label} href={href('/tasks', { label })}>
            <Tag>{label}</Tag>
          </a>
        ))}
      </span>
    ),
  };
  return (
    <section class="panel" aria-label="Summary">
      <Facts facts={facts} />
    </section>
  );
}
