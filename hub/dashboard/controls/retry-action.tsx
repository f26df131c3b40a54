import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Client, RetryChoices, RetryOutcome, TaskSpec } from '../../../shared/client/index.js';
import { messageOf } from '../../../shared/src/problem.js';
import { useSession } from '../live/session.js';
import { ActionButton } from './action.js';
import { DialogForm, type Objection, openDialog } from './dialog.js';
import { count, plural } from './format.js';
import { announce } from './toast.js';

export interface RetryProps {
  label: string;
  question: string;
  /** The limits as they are, for one task. */
  present?: TaskSpec;
  suggestedCostUsd?: number;
  /** Offers to retry as well the tasks that were cancelled because of these. */
  dependents?: { label: string; isChecked: boolean };
  run(client: Client, choices: RetryChoices): Promise<RetryOutcome>;
  /** Called once something was queued, and nothing refused. */
  onQueued?(): void;
}

export const ANY_DEPENDENTS = 'Also retry any tasks that were cancelled because they depend on these';
const UNCHANGED = 'Unchanged';

function choicesOf(form: FormData): RetryChoices {
  const text = (name: string): string | undefined => String(form.get(name)).trim() || undefined;
  const number = (name: string): number | undefined => (text(name) === undefined ? undefined : Number(text(name)));
  return {
    fresh: form.has('fresh') || undefined,
    dependents: form.has('dependents') || undefined,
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

export function passedOverText(tasks: number): string {
  return `${plural(tasks, 'task with a verdict is', 'tasks with a verdict are')} passed over`;
}

function queuedText({ retried, passed_over, dependents_left }: RetryOutcome): string {
  const queued = retried === 0 ? 'No task was queued' : `${plural(retried, 'task was', 'tasks were')} queued again`;
  const left =
    dependents_left && `, and ${plural(dependents_left, 'dependent task stays', 'dependent tasks stay')} cancelled`;
  return queued + (left || '') + (passed_over ? `. ${passedOverText(passed_over)}` : '');
}

function objectionTo(outcome: RetryOutcome): Objection | undefined {
  const { refused = 0, refusals = [] } = outcome;
  if (refused === 0) return undefined;
  const more = refused > refusals.length ? [`And ${count(refused - refusals.length)} more.`] : [];
  return { title: `${queuedText(outcome)}. ${count(refused)} could not be queued:`, lines: [...refusals, ...more] };
}

/** It stays open after a refusal, so that the limit can be raised there and then, for the refused tasks alone. */
function RetryForm({ close, ...props }: RetryProps & { close(): void }): VNode {
  const { client, feed } = useSession();
  const { label, present, dependents } = props;
  const [refusedIds, setRefusedIds] = useState<string[]>();
  const question = refusedIds
    ? `Try again with only the ${plural(refusedIds.length, 'task')} that could not be queued?`
    : props.question;
  const submit = async (form: FormData): Promise<Objection | undefined> => {
    try {
      const choices = choicesOf(form);
      const outcome = await (refusedIds ? client.retryTasks(refusedIds, choices) : props.run(client, choices));
      if (outcome.refused_ids) setRefusedIds(outcome.refused_ids);
      const objection = objectionTo(outcome);
      if (!objection) announce(queuedText(outcome), outcome.retried > 0 ? 'completed' : 'warning');
      if (!objection && outcome.retried > 0) props.onQueued?.();
      return objection;
    } catch (error) {
      return { title: 'The retry was not confirmed', lines: [messageOf(error)] };
    } finally {
      feed.hint('action');
    }
  };
  return (
    <DialogForm question={question} confirmLabel={label} isCostly={!present} onSubmit={submit} close={close}>
      {dependents && (
        <label class="field check">
          <input name="dependents" type="checkbox" defaultChecked={dependents.isChecked} />
          {dependents.label}
        </label>
      )}
      <Fields present={present} suggestedCostUsd={props.suggestedCostUsd} />
    </DialogForm>
  );
}

/** Asks before it retries, and offers to change the limits. */
export function askToRetry(props: RetryProps): void {
  openDialog((close) => <RetryForm {...props} close={close} />);
}

export function RetryAction(props: RetryProps): VNode {
  return <ActionButton label={props.label} needs="submit" onPress={() => askToRetry(props)} />;
}
