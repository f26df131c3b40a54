import type { VNode } from 'preact';
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Client, RetryOptions, RetryRefusals, TaskSpec } from '../../../shared/client/index.js';
import { messageOf } from '../../../shared/src/problem.js';
import { useSession } from '../live/session.js';
import { Notice } from './layout.js';
import { announce } from './toast.js';

interface RetryProps {
  label: string;
  confirmLabel?: string;
  question: string;
  /** The limits as they are, for one task. */
  present?: TaskSpec;
  suggestedCostUsd?: number;
  run(client: Client, options: RetryOptions): Promise<RetryRefusals>;
  done: string;
}

const UNCHANGED = 'Unchanged';

function optionsOf(form: FormData): RetryOptions {
  const text = (name: string): string | undefined => String(form.get(name)).trim() || undefined;
  const number = (name: string): number | undefined => (text(name) === undefined ? undefined : Number(text(name)));
  return {
    fresh: form.has('fresh') || undefined,
    timeout: text('timeout'),
    max_iterations: number('max_iterations'),
    max_cost_usd: number('max_cost_usd'),
  };
}

function Fields({ present, suggestedCostUsd }: Pick<RetryProps, 'present' | 'suggestedCostUsd'>): VNode {
  return (
    <>
      <label class="field">
        Cost limit in dollars, over all attempts
        <input
          name="max_cost_usd"
          type="number"
          min={0}
          step="any"
          defaultValue={suggestedCostUsd?.toString()}
          placeholder={present?.max_cost_usd?.toString() ?? UNCHANGED}
        />
      </label>
      <div class="field-row">
        <label class="field">
          Timeout
          <input name="timeout" placeholder={present?.timeout ?? UNCHANGED} autocapitalize="off" spellcheck={false} />
        </label>
        <label class="field">
          Most iterations
          <input
            name="max_iterations"
            type="number"
            min={1}
            max={100}
            placeholder={present?.max_iterations?.toString() ?? UNCHANGED}
          />
        </label>
      </div>
      <label class="field check">
        <input name="fresh" type="checkbox" />
        Start afresh, without the work of earlier attempts
      </label>
    </>
  );
}

/** It stays open after a refusal, so that the limit in question can be raised there and then. */
function RetryDialog({ onClose, ...props }: RetryProps & { onClose(): void }): VNode {
  const { client, feed } = useSession();
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  const [busy, setBusy] = useState(false);
  const [problem, setProblem] = useState<{ title: string; lines: string[] }>();
  const back = useRef<HTMLButtonElement>(null);
  const isForMany = props.present === undefined;
  useLayoutEffect(() => {
    dialog.current?.showModal();
    // A stray Enter must not pay for many tasks again.
    if (isForMany) back.current?.focus();
  }, [isForMany]);

  const refused = (title: string, lines: string[]): void => {
    if (dialog.current?.open) setProblem({ title, lines });
    else announce(`${title}: ${lines[0]}`, true);
  };
  const submit = async (event: Event): Promise<void> => {
    event.preventDefault();
    setBusy(true);
    try {
      const { refusals = [] } = await props.run(
        client,
        optionsOf(new FormData(event.currentTarget as HTMLFormElement)),
      );
      if (refusals.length > 0) refused('Some tasks were not queued', refusals);
      else {
        announce(props.done);
        dialog.current?.close();
      }
    } catch (error) {
      refused('The retry was not confirmed', [messageOf(error)]);
    }
    setBusy(false);
    feed.hint('action');
  };

  return (
    <dialog ref={dialog} class="confirm" aria-labelledby={id} onClose={onClose}>
      <form class="stack" onSubmit={submit}>
        <p id={id}>{props.question}</p>
        <Fields present={props.present} suggestedCostUsd={props.suggestedCostUsd} />
        {problem && (
          <div role="alert">
            <Notice state="critical" title={problem.title}>
              <p>{problem.lines.join('\n\n')}</p>
            </Notice>
          </div>
        )}
        <div class="actions">
          <button type="button" ref={back} onClick={() => dialog.current?.close()}>
            Go back
          </button>
          <button type="submit" class="primary" disabled={busy}>
            {props.confirmLabel ?? props.label}
          </button>
        </div>
      </form>
    </dialog>
  );
}

/** A button that asks before it retries, and offers to change the limits. */
export function RetryAction(props: RetryProps): VNode | null {
  const { may } = useSession();
  const [asking, setAsking] = useState(false);
  if (!may('submit')) return null;
  return (
    <>
      <button type="button" onClick={() => setAsking(true)}>
        {props.label}
      </button>
      {asking && <RetryDialog {...props} onClose={() => setAsking(false)} />}
    </>
  );
}
