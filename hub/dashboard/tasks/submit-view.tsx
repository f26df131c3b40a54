import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { type Agent, isEnded, type Task } from '../../../shared/client/index.js';
import { messageOf } from '../../../shared/src/problem.js';
import { SHELL_RUNNER } from '../../../shared/src/statuses.js';
import { taskTitle } from '../../../shared/src/task-rules.js';
import { href, navigate, type Params, taskHref } from '../app/route.js';
import { Empty, Notice, PageHead, Pending } from '../controls/layout.js';
import { announce } from '../controls/toast.js';
import { mayConcern } from '../live/feed.js';
import { useQuery } from '../live/query.js';
import { isOutage, useSession } from '../live/session.js';
import { runnerNames } from './task-filters.js';
import { taskOfForm } from './task-form.js';

const AS_BEFORE = 'As before';

export function SubmitLink(): VNode | null {
  if (!useSession().may('submit')) return null;
  return (
    <a class="button primary" href="#/submit">
      Submit a task
    </a>
  );
}

function Line({ name, label, example }: { name: string; label: string; example?: string }): VNode {
  return (
    <label class="field">
      {label}
      <input name={name} placeholder={example} autocapitalize="off" spellcheck={false} />
    </label>
  );
}

function Lines(props: { name: string; label: string; example: string; main?: boolean }): VNode {
  return (
    <label class="field">
      {props.label}
      <textarea
        name={props.name}
        placeholder={props.example}
        rows={props.main ? 6 : 2}
        required={props.main}
        autocapitalize="off"
        spellcheck={false}
      />
    </label>
  );
}

function PromptFields({ runners, earlier }: { runners: string[]; earlier?: Task }): VNode {
  // With no runner, the follow-up of a command would run that command again.
  const needsRunner = earlier?.spec.command !== undefined;
  const inherits = earlier !== undefined && !needsRunner;
  return (
    <>
      <Lines main name="prompt" label="Prompt" example="Find out why the parser's tests fail, and mend it." />
      <div class="field-row">
        <label class="field">
          Runner
          <input
            name="runner"
            list="runners"
            required={needsRunner}
            defaultValue={inherits ? undefined : runners[0]}
            placeholder={inherits ? AS_BEFORE : 'default'}
            autocapitalize="off"
          />
          <datalist id="runners">
            {runners.map((name) => (
              <option key={name} value={name} />
            ))}
          </datalist>
        </label>
        <Line name="model" label="Model" example={inherits ? AS_BEFORE : "The runner's own"} />
      </div>
    </>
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

function SubmitForm({ agents, params, earlier }: SubmitProps & { earlier?: Task }): VNode {
  const { client, may } = useSession();
  const [busy, setBusy] = useState(false);
  const [problem, setProblem] = useState<string>();
  // Kept after a lost answer, so that pressing Submit again cannot make a second task.
  const key = useRef<string | undefined>(undefined);
  const [runners] = useState(() => runnerNames(agents).filter((name) => name !== SHELL_RUNNER));
  const takesPrompt = earlier ? earlier.spec.command === undefined : runners.length > 0;
  const kind = params.kind ?? (takesPrompt ? 'prompt' : 'command');
  const blank = (example: string): string => (earlier ? AS_BEFORE : example);

  if (!may('submit')) {
    return (
      <Empty title="This token can only read">
        <p>Sign in with a token that has the role submit or admin.</p>
      </Empty>
    );
  }

  const submit = async (event: Event): Promise<void> => {
    event.preventDefault();
    const form = event.currentTarget as HTMLFormElement;
    setBusy(true);
    key.current ??= `dashboard-${crypto.getRandomValues(new BigUint64Array(2)).join('')}`;
    try {
      const task = taskOfForm(new FormData(form), earlier);
      const { id } = await client.submit({ idempotency_key: key.current, ...task });
      if (form.isConnected) navigate(taskHref(id));
      else announce('The task is submitted');
    } catch (error) {
      if (!isOutage(error)) key.current = undefined;
      if (!form.isConnected) announce(`The task was not confirmed: ${messageOf(error)}`, true);
      setProblem(messageOf(error));
      setBusy(false);
    }
  };

  return (
    <>
      <PageHead title={earlier ? 'Follow up a task' : 'Submit a task'} />
      <form class="panel form stack" onSubmit={submit}>
        {earlier && <FollowUpNote earlier={earlier} />}
        <nav class="segments" aria-label="Kind of task">
          <a href={href('/submit', { ...params, kind: 'prompt' })} aria-current={kind === 'prompt'}>
            Send a prompt
          </a>
          <a href={href('/submit', { ...params, kind: 'command' })} aria-current={kind !== 'prompt'}>
            Run a command
          </a>
        </nav>
        {/* Without keys, the command would take over the box of the checks, with what was typed in it. */}
        {kind === 'prompt' ? (
          <PromptFields key="prompt" runners={runners} earlier={earlier} />
        ) : (
          <Lines key="command" main name="command" label="Command" example="npm test" />
        )}
        <div class="field-row">
          <Line name="name" label="Name" example={blank('Optional')} />
          <Line name="timeout" label="Timeout" example={blank('Such as 90s or 1h30m')} />
          <label class="field">
            Retries
            <input name="max_retries" type="number" min={0} max={100} placeholder={blank("The hub's default")} />
          </label>
        </div>
        <div class="field-row">
          <Line name="repo" label="Repository" example={blank('A git URL, to get a patch back')} />
          <Line
            name="ref"
            label="Branch or commit"
            example={earlier ? 'One to merge the work onto' : 'Its default branch'}
          />
        </div>
        <Lines name="verify" label="Checks, one on each line" example={blank('npm test')} />
        <Lines name="other" label="Other fields, as JSON" example='{"priority": 10, "labels": {"team": "web"}}' />
        {problem && (
          <div role="alert">
            <Notice state="critical" title="The task was not confirmed">
              <p>{problem}</p>
            </Notice>
          </div>
        )}
        <div class="actions">
          <button type="submit" class="primary" disabled={busy}>
            Submit
          </button>
        </div>
      </form>
    </>
  );
}

function FollowUpForm({ id, ...props }: SubmitProps & { id: string }): VNode {
  const { data: earlier, error } = useQuery(
    id,
    (client) => client.task(id),
    (hint) => mayConcern(hint, id),
  );
  return earlier ? <SubmitForm {...props} earlier={earlier} /> : <Pending error={error} />;
}

export function SubmitView(props: SubmitProps): VNode {
  const id = props.params.follow_up_of;
  return id ? <FollowUpForm key={id} id={id} {...props} /> : <SubmitForm {...props} />;
}
