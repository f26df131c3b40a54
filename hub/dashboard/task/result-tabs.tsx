import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { Task, TaskResult } from '../../../shared/client/index.js';
import { formatBytes, LIMITS } from '../../../shared/src/limits.js';
import { commandText } from '../../../shared/src/shell.js';
import { plural } from '../controls/format.js';
import { Empty, Panel } from '../controls/layout.js';
import { Status } from '../controls/status.js';
import { normalize, withoutColours } from '../log/terminal-text.js';

/** More than this takes a browser long enough to lay out that the page stutters. */
const CHARS_A_STEP = 100_000;

function Text({ text }: { text: string }): VNode {
  const [limit, setLimit] = useState(CHARS_A_STEP);
  return (
    <>
      <pre>{text.slice(0, limit)}</pre>
      {text.length > limit && (
        <button type="button" class="more" onClick={() => setLimit(limit + CHARS_A_STEP)}>
          Show more ({plural(text.length - limit, 'character')} left)
        </button>
      )}
    </>
  );
}

function Output({ text }: { text: string }): VNode {
  return <Text text={useMemo(() => withoutColours(normalize(text)), [text])} />;
}

function Json({ title, value }: { title: string; value: unknown }): VNode {
  return (
    <Panel title={title}>
      <Text text={JSON.stringify(value, null, 2)} />
    </Panel>
  );
}

export function ResultTab({ result }: { result: TaskResult | null }): VNode {
  const hasData = result?.data !== null && result?.data !== undefined;
  if (!result?.output && !hasData) {
    return (
      <Empty title="No output">
        <p>An attempt's standard output, or an agent's final answer, is here once it ends. The log has the rest.</p>
      </Empty>
    );
  }
  const cut = result.truncated && <span class="muted">Only its last {formatBytes(LIMITS.outputBytes)}</span>;
  return (
    <div class="stack">
      {result.output && (
        <Panel title="Output" aside={cut}>
          <Output text={result.output} />
        </Panel>
      )}
      {hasData && <Json title="Data" value={result.data} />}
    </div>
  );
}

export function ChecksTab({ result }: { result: TaskResult | null }): VNode {
  if (!result?.verification?.checks.length) {
    return (
      <Empty title="No checks have run">
        <p>
          The commands in a task's <code>verify</code> run once its runner has succeeded.
        </p>
      </Empty>
    );
  }
  return (
    <div class="stack">
      <p class="muted">As they stood after {plural(result.iterations, 'iteration')}.</p>
      {result.verification.checks.map(({ command, passed, exit_code, output }, index) => (
        <details key={index} class="panel fold" open={!passed}>
          <summary>
            <Status state={passed ? 'passed' : 'failed'} />
            <code>{command}</code>
            <span class="muted">{exit_code === null ? 'no exit code' : `exit ${exit_code}`}</span>
          </summary>
          {output ? <Output text={output} /> : <p class="padded muted">It printed nothing.</p>}
        </details>
      ))}
    </div>
  );
}

export function RequestTab({ task }: { task: Task }): VNode {
  const { prompt, command, ...fields } = task.spec;
  return (
    <div class="stack">
      {command !== undefined && (
        <Panel title="Command">
          <Text text={commandText(command)} />
        </Panel>
      )}
      {prompt && (
        <Panel title="Prompt">
          <Text text={prompt} />
        </Panel>
      )}
      <Json title="Fields" value={fields} />
    </div>
  );
}
