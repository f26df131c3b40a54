import type { VNode } from 'preact';
import type { Attempt, Task } from '../../../shared/client/index.js';
import { formatBytes, LIMITS } from '../../../shared/src/limits.js';
import { commandText } from '../../../shared/src/shell.js';
import { Empty, Panel } from '../controls/layout.js';
import { Output, Text } from '../controls/text.js';

function Json({ title, value }: { title: string; value: unknown }): VNode {
  return (
    <Panel title={title}>
      <Text text={JSON.stringify(value, null, 2)} />
    </Panel>
  );
}

export function ResultTab({ attempt: { result, outcome } }: { attempt: Attempt }): VNode {
  const hasData = result?.data !== null && result?.data !== undefined;
  if (!result?.output && !hasData) {
    return (
      <Empty title={outcome === null ? 'This attempt is still running' : 'No output'}>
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
