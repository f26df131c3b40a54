import type { VNode } from 'preact';
import type { Task } from '../../../shared/client/index.js';

const AS_BEFORE = 'As before';

function Line({ name, label, example }: { name: string; label: string; example?: string }): VNode {
  return (
    <label class="field">
      {label}
      <input name={name} placeholder={example} autocapitalize="off" spellcheck={false} />
    </label>
  );
}

function Lines(props: { name: string; label: string; example: string; main?: boolean; start?: string }): VNode {
  return (
    <label class="field">
      {props.label}
      <textarea
        name={props.name}
        placeholder={props.example}
        rows={props.main ? 6 : 2}
        required={props.main}
        defaultValue={props.start}
        autocapitalize="off"
        spellcheck={false}
      />
    </label>
  );
}

/** The values are JSON. With an `earlier` task, leaving a field out is not the same as turning it off. */
function Switch(props: { name: string; label: string; choices: Record<string, string>; earlier?: Task }): VNode {
  const off = props.earlier ? { '': AS_BEFORE, false: 'No' } : { '': 'No' };
  return (
    <label class="field">
      {props.label}
      <select name={props.name}>
        {Object.entries({ ...off, ...props.choices }).map(([value, label]) => (
          <option key={value} value={value}>
            {label}
          </option>
        ))}
      </select>
    </label>
  );
}

function PromptFields({ runners, earlier, prompt }: Omit<FieldsProps, 'isPrompt'>): VNode {
  // With no runner, the follow-up of a command would run that command again.
  const needsRunner = earlier?.spec.command !== undefined;
  const inherits = earlier !== undefined && !needsRunner;
  return (
    <>
      <Lines
        main
        name="prompt"
        label="Prompt"
        example="Find out why the parser's tests fail, and mend it."
        start={prompt}
      />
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

const COMMIT_ID = /^[0-9a-f]{40,64}$/;

export function CatchUpFields({ earlier: { spec }, onto }: { earlier: Task; onto?: string }): VNode {
  const ref = onto ?? spec.workspace?.ref;
  // A commit never moves, so there is nothing to catch up with.
  const suggested = ref && !COMMIT_ID.test(ref) ? ref : 'HEAD';
  return (
    <>
      <label class="field">
        Merge the work onto
        <input name="onto" required defaultValue={suggested} autocapitalize="off" spellcheck={false} />
      </label>
      <p class="muted">
        A branch or a commit; HEAD is the default branch. The checks run on the merged work, and the{' '}
        {spec.command === undefined ? 'agent is called' : 'command runs again'} only for a conflict or a check that
        fails.
      </p>
    </>
  );
}

interface FieldsProps {
  isPrompt: boolean;
  runners: string[];
  earlier?: Task;
  /** What the prompt is at first. */
  prompt?: string;
}

export function SubmitFields({ isPrompt, runners, earlier, prompt }: FieldsProps): VNode {
  const blank = (example: string): string => (earlier ? AS_BEFORE : example);
  return (
    <>
      {/* The other kind's fields keep what was typed in them. Being disabled, they are not sent. */}
      <fieldset class="stack" hidden={!isPrompt} disabled={!isPrompt}>
        <PromptFields runners={runners} earlier={earlier} prompt={prompt} />
      </fieldset>
      <fieldset hidden={isPrompt} disabled={isPrompt}>
        <Lines main name="command" label="Command" example="npm test" />
      </fieldset>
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
      <div class="field-row">
        <Line name="branch" label="Push the work to" example={blank('Optional, such as muster/dates')} />
        <Switch name="pull_request" label="Open a pull request" choices={{ true: 'Yes' }} earlier={earlier} />
      </div>
      <div class="field-row">
        <Lines name="setup" label="Setup, one step on each line" example={blank('npm ci')} />
        <Lines name="verify" label="Checks, one on each line" example={blank('npm test')} />
      </div>
      <div class="field-row">
        <Switch
          name="verify_first"
          label="Verify before the work too"
          choices={{ true: 'Yes', '"must_pass"': 'Yes, and stop if one fails' }}
          earlier={earlier}
        />
        <Switch name="must_change" label="Must change something" choices={{ true: 'Yes' }} earlier={earlier} />
      </div>
      <Line
        name="wait_for_answer"
        label="Let it ask questions, and wait this long for each answer"
        example={blank('Such as 3d. If blank, it cannot ask')}
      />
      <Line
        name="recall"
        label="Give it this many accepted results of similar tasks"
        example={blank('Such as 3. It needs a repository')}
      />
      <Lines name="protect" label="Protected files, one glob on each line" example={blank('test/**')} />
      <Lines name="other" label="Other fields, as JSON" example='{"priority": 10, "labels": {"team": "web"}}' />
    </>
  );
}
