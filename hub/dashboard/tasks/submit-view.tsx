import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import type { Agent } from '../../../shared/client/index.js';
import { messageOf } from '../../../shared/src/problem.js';
import { SHELL_RUNNER } from '../../../shared/src/statuses.js';
import { href, navigate, type Params, taskHref } from '../app/route.js';
import { Empty, Notice, PageHead } from '../controls/layout.js';
import { announce } from '../controls/toast.js';
import { isOutage, useSession } from '../live/session.js';
import { runnerNames } from './task-filters.js';
import { taskOfForm } from './task-form.js';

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

function PromptFields({ runners }: { runners: string[] }): VNode {
  return (
    <>
      <Lines main name="prompt" label="Prompt" example="Find out why the parser's tests fail, and mend it." />
      <div class="field-row">
        <label class="field">
          Runner
          <input name="runner" list="runners" defaultValue={runners[0]} placeholder="default" autocapitalize="off" />
          <datalist id="runners">
            {runners.map((name) => (
              <option key={name} value={name} />
            ))}
          </datalist>
        </label>
        <Line name="model" label="Model" example="The runner's own" />
      </div>
    </>
  );
}

export function SubmitView({ agents, params }: { agents: Agent[]; params: Params }): VNode {
  const { client, may } = useSession();
  const [busy, setBusy] = useState(false);
  const [problem, setProblem] = useState<string>();
  // Kept after a lost answer, so that pressing Submit again cannot make a second task.
  const key = useRef<string | undefined>(undefined);
  const [runners] = useState(() => runnerNames(agents).filter((name) => name !== SHELL_RUNNER));
  const kind = params.kind ?? (runners.length > 0 ? 'prompt' : 'command');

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
      const task = taskOfForm(new FormData(form));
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
      <PageHead title="Submit a task" />
      <form class="panel form stack" onSubmit={submit}>
        <nav class="segments" aria-label="Kind of task">
          <a href={href('/submit', { kind: 'prompt' })} aria-current={kind === 'prompt'}>
            Send a prompt
          </a>
          <a href={href('/submit', { kind: 'command' })} aria-current={kind !== 'prompt'}>
            Run a command
          </a>
        </nav>
        {/* Without keys, the command would take over the box of the checks, with what was typed in it. */}
        {kind === 'prompt' ? (
          <PromptFields key="prompt" runners={runners} />
        ) : (
          <Lines key="command" main name="command" label="Command" example="npm test" />
        )}
        <div class="field-row">
          <Line name="name" label="Name" example="Optional" />
          <Line name="timeout" label="Timeout" example="Such as 90s or 1h30m" />
          <label class="field">
            Retries
            <input name="max_retries" type="number" min={0} max={100} placeholder="The hub's default" />
          </label>
        </div>
        <div class="field-row">
          <Line name="repo" label="Repository" example="A git URL, to get a patch back" />
          <Line name="ref" label="Branch or commit" example="Its default branch" />
        </div>
        <Lines name="verify" label="Checks, one on each line" example="npm test" />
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
