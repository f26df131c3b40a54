import type { VNode } from 'preact';
import type { Client } from '../../../shared/client/index.js';
import { messageOf } from '../../../shared/src/problem.js';
import { type ActingRole, useSession } from '../live/session.js';
import { ActionButton } from './action.js';
import { DialogForm, type Objection, openDialog } from './dialog.js';
import { announce } from './toast.js';

interface AmountProps {
  label: string;
  needs: ActingRole;
  question: string;
  field: string;
  present: number | null;
  /** What an empty field means. Without it, an amount is required. */
  whenEmpty?: string;
  run(client: Client, usd: number | null): Promise<unknown>;
  done: string;
}

/** A button that asks for dollars, and makes one call with them. */
export function AmountAction({ label, needs, question, field, present, whenEmpty, run, done }: AmountProps): VNode {
  const { client, feed } = useSession();
  const submit = async (form: FormData): Promise<Objection | undefined> => {
    const typed = form.get('usd');
    try {
      await run(client, typed ? Number(typed) : null);
    } catch (error) {
      return { title: 'Nothing was changed', lines: [messageOf(error)] };
    }
    announce(done);
    feed.hint('action');
    return undefined;
  };
  const ask = (): void =>
    openDialog((close) => (
      <DialogForm question={question} confirmLabel="Save" onSubmit={submit} close={close}>
        <label class="field">
          {field}
          <input
            name="usd"
            type="number"
            min={0}
            step="any"
            required={!whenEmpty}
            defaultValue={present?.toString()}
            placeholder={whenEmpty}
          />
        </label>
      </DialogForm>
    ));
  return <ActionButton label={label} needs={needs} onPress={ask} />;
}
