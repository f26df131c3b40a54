// What was asked and answered in each step of a thread.
import type { ComponentChildren, VNode } from 'preact';
import { isEnded, type Task, type TaskResult } from '../../../shared/client/index.js';
import { commandText } from '../../../shared/src/shell.js';
import { taskHref } from '../app/route.js';
import { Fold } from '../controls/fold.js';
import { InSteps } from '../controls/layout.js';
import { Output, Text } from '../controls/text.js';
import { mayConcern } from '../live/feed.js';
import { useQuery } from '../live/query.js';
import { catchUpText } from '../task/thread.js';

const FIRST_CHARS = 3_000;
const STEPS_AT_FIRST = 10;

function Said({ label, children }: { label: ComponentChildren; children: ComponentChildren }): VNode {
  return (
    <div class="said">
      <h3>{label}</h3>
      <div>{children}</div>
    </div>
  );
}

function Ask({ task: { spec }, label }: { task: Task; label: ComponentChildren }): VNode {
  const command = spec.command === undefined ? undefined : `$ ${commandText(spec.command)}`;
  const text = spec.catch_up ? catchUpText(spec) : (command ?? spec.prompt ?? 'It has no prompt.');
  return (
    <Said label={label}>
      <Text text={text} firstChars={FIRST_CHARS} />
    </Said>
  );
}

function Answer({ task, result }: { task: Task; result: TaskResult | null }): VNode {
  if (result?.output) return <Output text={result.output} firstChars={FIRST_CHARS} />;
  const wasNotCalled = task.spec.catch_up && result?.iterations === 0;
  return <p class="muted">{wasNotCalled ? 'The runner was not called.' : 'There is none.'}</p>;
}

/** `brief` serves until the whole task has come. */
function EarlierStep({ brief, number }: { brief: Task; number: number }): VNode {
  const { id } = brief;
  const { data: task = brief } = useQuery(
    id,
    (client) => client.task(id),
    (hint) => typeof hint === 'object' && mayConcern(hint, id),
  );
  return (
    <>
      <Ask task={task} label={<a href={taskHref(id)}>Step {number}</a>} />
      {task.result?.output && (
        <Fold class="earlier-answer" summary="Its answer">
          <Answer task={task} result={task.result} />
        </Fold>
      )}
    </>
  );
}

interface ConversationProps {
  earlier: Task[];
  task: Task;
  result: TaskResult | null;
}

export function Conversation({ earlier, task, result }: ConversationProps): VNode {
  return (
    <section class="panel conversation" aria-label="Ask and answer">
      <InSteps items={earlier} step={STEPS_AT_FIRST} noun="steps">
        {(shown) => shown.map((step, index) => <EarlierStep key={step.id} brief={step} number={index + 1} />)}
      </InSteps>
      <Ask task={task} label={earlier.length > 0 ? `Step ${earlier.length + 1}` : 'Ask'} />
      {isEnded(task.status) && (
        <Said label={task.spec.command === undefined ? 'Answer' : 'Output'}>
          <Answer task={task} result={result} />
        </Said>
      )}
    </section>
  );
}
