import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { HubError, type Schedule, type ScheduleChange } from '../../../shared/client/index.js';
import { messageOf, UserError } from '../../../shared/src/problem.js';
import type { ScheduleTemplate } from '../../../shared/src/schedule.js';
import { href, replaceAddress } from '../app/route.js';
import { DialogForm, type Objection, openDialog } from '../controls/dialog.js';
import { announce } from '../controls/toast.js';
import { useSession } from '../live/session.js';

const KINDS = {
  prompt: ['A prompt', 'Prompt', 'Update the dependencies, and mend what breaks.'],
  command: ['A command', 'Command', 'make backup'],
  task: ['Any task, as JSON', 'Task', '{"runner": "claude", "prompt": "…", "verify": ["npm test"]}'],
  batch: ['A batch, as JSON', 'Batch', '{"tasks": [{"command": "make backup"}]}'],
} as const;
type Kind = keyof typeof KINDS;

const TYPED_AS_IS = { autocapitalize: 'off', spellcheck: false } as const;

function templateOf(kind: Kind, field: (name: string) => string): ScheduleTemplate {
  const text = field('what');
  if (kind === 'command') return { task: { command: text } };
  if (kind === 'prompt') {
    const repo = field('repo');
    return { task: { prompt: text, runner: field('runner'), workspace: repo ? { repo } : undefined } };
  }
  try {
    return { [kind]: JSON.parse(text) };
  } catch (error) {
    throw new UserError(`The ${kind} is not JSON: ${messageOf(error)}`);
  }
}

/** What was left as it stood may have been changed by someone else since the dialog opened. */
function changedSince(stored: Schedule, settings: ScheduleChange): ScheduleChange {
  return Object.fromEntries(Object.entries(settings).filter(([key, value]) => value !== stored[key as keyof Schedule]));
}

function Line({
  label,
  name,
  start,
  example,
}: Record<'label' | 'name', string> & { start?: string; example?: string }): VNode {
  return (
    <label class="field">
      {label}
      <input name={name} defaultValue={start} placeholder={example} required={name !== 'repo'} {...TYPED_AS_IS} />
    </label>
  );
}

function ScheduleForm({ stored, close }: { stored?: Schedule; close(): void }): VNode {
  const { client, feed } = useSession();
  const storedKind = stored && (stored.batch ? 'batch' : 'task');
  const storedText = stored && JSON.stringify(stored.task ?? stored.batch, null, 2);
  const [kind, setKind] = useState<Kind>(storedKind ?? 'prompt');
  const [, label, example] = KINDS[kind];

  const save = async (form: FormData): Promise<Objection | undefined> => {
    const field = (name: string): string => String(form.get(name) ?? '').trim();
    const settings = {
      name: field('name'),
      cron: field('cron'),
      timezone: field('timezone'),
      overlap: form.has('overlap'),
    };
    try {
      const isSame = kind === storedKind && field('what') === storedText;
      const template = isSame ? {} : templateOf(kind, field);
      if (stored) await client.schedules.change(stored.id, { ...changedSince(stored, settings), ...template });
      else await client.schedules.create({ ...settings, ...template });
    } catch (error) {
      const errors = error instanceof HubError ? error.problem?.errors : undefined;
      const lines = errors?.map(({ path, message }) => (path ? `${path}: ${message}` : message));
      return { title: 'It was not saved', lines: lines ?? [messageOf(error)] };
    }
    announce(`${settings.name} is saved`);
    if (stored && location.hash === href('/schedules', { name: stored.name })) {
      replaceAddress(href('/schedules', { name: settings.name }));
    }
    feed.hint('action');
    return undefined;
  };

  const question = `${stored ? `Change ${stored.name}` : 'A new schedule'}. It will run as your token.`;
  return (
    <DialogForm question={question} confirmLabel="Save" onSubmit={save} close={close}>
      <div class="field-row schedule-form">
        <Line label="Name" name="name" start={stored?.name} example="nightly" />
        <Line label="Cron" name="cron" start={stored?.cron} example="30 2 * * *" />
        <Line
          label="Time zone"
          name="timezone"
          start={stored?.timezone ?? Intl.DateTimeFormat().resolvedOptions().timeZone}
        />
      </div>
      <p class="muted">Cron has the minute, hour, day, month and weekday. Six fields begin with the seconds.</p>
      <label class="field">
        Submits
        <select value={kind} onChange={(event) => setKind(event.currentTarget.value as Kind)}>
          {Object.entries(KINDS).map(([value, [choice]]) => (
            <option key={value} value={value}>
              {choice}
            </option>
          ))}
        </select>
      </label>
      <label class="field">
        {label}
        <textarea name="what" rows={7} required placeholder={example} defaultValue={storedText} {...TYPED_AS_IS} />
      </label>
      {kind === 'prompt' && (
        <div class="field-row">
          <Line label="Runner" name="runner" example="claude" />
          <Line label="Repository" name="repo" example="https://example.com/app.git" />
        </div>
      )}
      <label class="field check">
        <input type="checkbox" name="overlap" defaultChecked={stored?.overlap} />
        Start a run even while the last is unfinished
      </label>
    </DialogForm>
  );
}

/** Without `stored`, for a new schedule. */
export function openScheduleForm(stored?: Schedule): void {
  openDialog((close) => <ScheduleForm stored={stored} close={close} />);
}
