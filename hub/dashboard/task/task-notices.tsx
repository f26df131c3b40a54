import type { VNode } from 'preact';
import type { Failure, Task, TaskResult } from '../../../shared/client/index.js';
import { isAsking } from '../../../shared/client/questions.js';
import { offlineText } from '../../../shared/client/result-text.js';
import { unsavedWork } from '../../../shared/client/saved-work.js';
import { followInPlace, taskHref } from '../app/route.js';
import { plural, words } from '../controls/format.js';
import { Notice } from '../controls/layout.js';
import type { State } from '../controls/status.js';
import { LandingNotices } from '../landing/landing-state.js';
import { causeOfEnd, plainMessage } from './failure-text.js';
import { CancelledDependents, isRetriable } from './retry-task.js';
import { ReviewNotice } from './review.js';

function FailureNotice({ state, failure }: { state: State; failure: Failure }): VNode {
  return (
    <Notice state={state} title={failure.code}>
      <p class="from-end">
        <span>{plainMessage(failure)}</span>
      </p>
    </Notice>
  );
}

function PartialPassNotice({ id, result }: { id: string; result: TaskResult | null }): VNode {
  const checks = result?.verification?.checks ?? [];
  const failing = checks.filter((check) => !check.passed).length;
  return (
    <Notice state="partial_pass" title={`Stopped short after ${plural(result?.iterations ?? 1, 'iteration')}`}>
      {result?.warnings.map(({ code, message }) => (
        <p key={code + message}>{message}</p>
      ))}
      <p>
        {unsavedWork({ result }) ? 'The hub lacks some of its work.' : 'Its work so far is saved.'}{' '}
        {failing > 0 && (
          <a href={taskHref(id, { tab: 'checks' })} onClick={followInPlace}>
            {failing} of {plural(checks.length, 'check')} did not pass.
          </a>
        )}
      </p>
    </Notice>
  );
}

/** Why it waits, unless for an answer, or why it did not complete. `result` is the latest attempt's, and the timeline has the others. */
export function TaskNotices({ task, result }: { task: Task; result: TaskResult | null }): VNode {
  const { id, waiting, status, review } = task;
  const cause = causeOfEnd(task);
  return (
    <>
      <LandingNotices task={task} />
      {review && <ReviewNotice review={review} isOfLanding={!!task.spec.land} />}
      {waiting && !isAsking(task) && (
        <Notice state="queued" title={`Waiting: ${waiting.reason.replaceAll('_', ' ')}`}>
          <p>{waiting.message}</p>
        </Notice>
      )}
      {task.agent_offline && (
        <Notice state="warning" title={offlineText(task)}>
          <p>What follows is the last that was heard. If the sidecar stays away, the attempt counts as lost.</p>
        </Notice>
      )}
      {cause && <FailureNotice state={status} failure={cause} />}
      {status === 'cancelled' && !cause && <Notice state="cancelled" title="Cancelled on request" />}
      {status === 'partial_pass' && <PartialPassNotice id={id} result={result} />}
      {status !== 'partial_pass' &&
        result?.warnings.map(({ code, message }) => (
          <Notice key={code + message} state="warning" title={words(code)}>
            <p>{message}</p>
          </Notice>
        ))}
      {!isRetriable(task) && <CancelledDependents task={task} />}
    </>
  );
}
