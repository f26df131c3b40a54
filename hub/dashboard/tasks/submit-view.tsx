import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { type Agent, isEnded, type Task } from '../../../shared/client/index.js';
import { messageOf } from '../../../shared/src/problem.js';
import { isFreeRunner } from '../../../shared/src/statuses.js';
import { taskTitle } from '../../../shared/src/task-rules.js';
import { followInPlace, href, navigate, type Params, taskHref } from '../app/route.js';
import { Empty, Notice, PageHead, Pending } from '../controls/layout.js';
import { announce } from '../controls/toast.js';
import { discardMessageDraft, useMessageDraft } from '../dialogue/message-draft.js';
import { mayConcern } from '../live/feed.js';
import { useQuery } from '../live/query.js';
import { useSession } from '../live/session.js';
import { CatchUpFields, SubmitFields } from './submit-fields.js';
import { runnerNames } from './task-filters.js';
import { catchUpOfForm, earlierSubmission, newKey, taskOfForm } from './task-form.js';

const KINDS = [
  ['prompt', 'Send a prompt'],
  ['command', 'Run a command'],
  ['catch_up', 'Bring up to date'],
] as const;

export function SubmitLink(): VNode | null {
  if (!useSession().may('submit')) return null;
  return (
    <a class="button primary" href="#/submit">
      Submit a task
    </a>
  );
}

function FollowUpNote({ earlier: { id, spec, status } }: { earlier: Task }): VNode {
  return (
    <p class="follows">
      This task carries on from <a href={taskHref(id)}>{taskTitle(spec)}</a>, with its settings, work and session.
      {!isEnded(status) && ' It waits for that task, and is cancelled unless that one completes.'}
    </p>
  );
}

interface SubmitProps {
  agents: Agent[];
  params: Params;
}

function SubmitProblem({ error, onSubmitAnother }: { error: unknown; onSubmitAnother(): void }): VNode {
  const first = earlierSubmission(error);
  if (!first) {
    return (
      <Notice state="critical" title="The task was not confirmed">
        <p>{messageOf(error)}</p>
      </Notice>
    );
  }
  return (
    <Notice state="warning" title="The first submission did arrive">
      <p>It made a task, which lacks your later edits. No second task has been made.</p>
      <div class="actions">
        <a class="button" href={taskHref(first)}>
          Open the first task
        </a>
        <button type="submit" onClick={onSubmitAnother}>
          Send this as a second task
        </button>
      </div>
    </Notice>
  );
}

function SubmitForm({ agents, params, earlier }: SubmitProps & { earlier?: Task }): VNode {
  const { client, may } = useSession();
  const [busy, setBusy] = useState(false);
  const [failure, setFailure] = useState<{ error: unknown }>();
  // One for the life of the form, so that whatever is lost, refused or edited, it makes one task unless told otherwise.
  const key = useRef(newKey());
  const alert = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => void alert.current?.scrollIntoView({ block: 'nearest' }), [failure]);
  const [runners] = useState(() => runnerNames(agents).filter((name) => !isFreeRunner(name)));
  const takesPrompt = earlier ? earlier.spec.command === undefined : runners.length > 0;
  const kinds = KINDS.filter(([name]) => name !== 'catch_up' || earlier?.spec.workspace);
  const kind = kinds.find(([name]) => name === params.kind)?.[0] ?? (takesPrompt ? 'prompt' : 'command');
  const { text: unsent } = useMessageDraft(earlier?.id ?? '');
  const prompt = params.from === 'message' ? unsent : undefined;
  const behind = kind === 'catch_up' ? earlier : undefined;

  if (!may('submit')) {
    return (
      <Empty title="This token can only read">
        <p>Sign in with a token that has the role submit, maintain or admin.</p>
      </Empty>
    );
  }

  const submit = async (event: Event): Promise<void> => {
    event.preventDefault();
    if (busy) return;
    const form = event.currentTarget as HTMLFormElement;
    setBusy(true);
    try {
      const task = behind ? catchUpOfForm(new FormData(form), behind) : taskOfForm(new FormData(form), earlier);
      const { id } = await client.submit({ idempotency_key: key.current, ...task });
      if (earlier && prompt && kind === 'prompt') discardMessageDraft(earlier.id, prompt);
      if (form.isConnected) navigate(taskHref(id));
      else announce('The task is submitted');
    } catch (error) {
      if (!form.isConnected) announce(`The task was not confirmed: ${messageOf(error)}`, 'failed');
      setFailure({ error });
      setBusy(false);
    }
  };
  const renewKey = (): void => {
    if (!busy) key.current = newKey();
  };

  return (
    <>
      <PageHead title={earlier ? 'Follow up a task' : 'Submit a task'} />
      <form class="panel form stack" onSubmit={submit}>
        {earlier && <FollowUpNote earlier={earlier} />}
        <nav class="segments" aria-label="Kind of task">
          {kinds.map(([name, label]) => (
            <a
              key={name}
              href={href('/submit', { ...params, kind: name })}
              aria-current={name === kind}
              onClick={followInPlace}
            >
              {label}
            </a>
          ))}
        </nav>
        {behind && <CatchUpFields earlier={behind} />}
        <fieldset class="stack" hidden={!!behind} disabled={!!behind}>
          <SubmitFields isPrompt={kind === 'prompt'} runners={runners} earlier={earlier} prompt={prompt} />
        </fieldset>
        {/* It comes before the notice, since Enter in a field presses the form's first button. */}
        <div class="actions">
          <button type="submit" class={busy ? 'primary busy-button' : 'primary'} aria-disabled={busy}>
            Submit
          </button>
        </div>
        {failure && (
          <div role="alert" ref={alert}>
            <SubmitProblem error={failure.error} onSubmitAnother={renewKey} />
          </div>
        )}
      </form>
    </>
  );
}

function FollowUpForm({ id, ...props }: SubmitProps & { id: string }): VNode {
  const { data: earlier, error } = useQuery(
    id,
    async (client) => {
      const task = await client.task(id);
      // The hub follows up a landing's work, so that says whether a prompt or a command is meant.
      if (!task.spec.land) return task;
      const { spec } = await client.task(task.spec.land.task_id);
      return { ...task, spec: { ...spec, workspace: task.spec.workspace } };
    },
    (hint) => mayConcern(hint, id),
  );
  return earlier ? <SubmitForm {...props} earlier={earlier} /> : <Pending error={error} />;
}

export function SubmitView(props: SubmitProps): VNode {
  const id = props.params.follow_up_of;
  return id ? <FollowUpForm key={id} id={id} {...props} /> : <SubmitForm {...props} />;
}
