import type { VNode } from 'preact';
import type { Task } from '../../../shared/client/index.js';
import { unsavedWork } from '../../../shared/client/saved-work.js';
import { href, taskHref } from '../app/route.js';
import { cost, count, plural, runnersOf, shortId, words } from '../controls/format.js';
import { Facts, Notice } from '../controls/layout.js';
import { Status, Tag } from '../controls/status.js';
import { Ago, Elapsed } from '../controls/time.js';

function taskLinks(ids: string[] | undefined): VNode | undefined {
  if (!ids?.length) return undefined;
  return (
    <span class="actions">
      {ids.map((id) => (
        <a key={id} href={taskHref(id)}>
          {shortId(id)}
        </a>
      ))}
    </span>
  );
}

function tokensOf({ usage }: Task): string | undefined {
  if (usage.input_tokens + usage.output_tokens === 0) return undefined;
  const cached = usage.cached_input_tokens > 0 ? ` (${count(usage.cached_input_tokens)} cached)` : '';
  return `${count(usage.input_tokens)} in${cached}, ${count(usage.output_tokens)} out`;
}

export function TaskSummary({ task }: { task: Task }): VNode {
  const { spec, result } = task;
  const labels = Object.entries(spec.labels ?? {}).map(([name, value]) => `${name}:${value}`);
  const facts = {
    Status: <Status state={task.status} />,
    Runner: runnersOf(task),
    Model: spec.model,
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
    Batch: task.batch_id && <a href={href('/tasks', { batch_id: task.batch_id })}>{shortId(task.batch_id)}</a>,
    Follows: taskLinks(spec.follow_up_of ? [spec.follow_up_of] : []),
    'Starts from': taskLinks(spec.starts_from),
    'Depends on': taskLinks(spec.depends_on),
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

/** Why it waits, or why it did not complete. The timeline has the failures of a task that is being retried. */
export function TaskNotices({ task: { id, waiting, failure, status, result } }: { task: Task }): VNode {
  const checks = result?.verification?.checks ?? [];
  const failing = checks.filter((check) => !check.passed).length;
  const failed = status === 'failed' || status === 'dead_letter' || status === 'cancelled';
  return (
    <>
      {waiting && (
        <Notice state="queued" title={`Waiting: ${waiting.reason.replaceAll('_', ' ')}`}>
          <p>{waiting.message}</p>
        </Notice>
      )}
      {failed && failure && (
        <Notice state={status} title={failure.code}>
          <p>{failure.message}</p>
        </Notice>
      )}
      {status === 'partial_pass' && (
        <Notice state="partial_pass" title={`Stopped short after ${plural(result?.iterations ?? 1, 'iteration')}`}>
          {result?.warnings.map(({ code, message }) => (
            <p key={code + message}>{message}</p>
          ))}
          <p>
            {unsavedWork({ result }) ? 'The hub lacks some of its work.' : 'Its work so far is saved.'}{' '}
            {failing > 0 && (
              <a href={taskHref(id, { tab: 'checks' })}>
                {failing} of {plural(checks.length, 'check')} did not pass.
              </a>
            )}
          </p>
        </Notice>
      )}
      {status !== 'partial_pass' &&
        result?.warnings.map(({ code, message }) => (
          <Notice key={code + message} state="warning" title={words(code)}>
            <p>{message}</p>
          </Notice>
        ))}
    </>
  );
}
