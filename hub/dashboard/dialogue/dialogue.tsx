import type { VNode } from 'preact';
import type { Task } from '../../../shared/client/index.js';
import { type AskingTask, isAsking } from '../../../shared/client/questions.js';
import { Mark } from '../controls/status.js';
import { Output } from '../controls/text.js';
import { Ago } from '../controls/time.js';
import { useSession } from '../live/session.js';
import { MessageBox } from './message-box.js';
import { takesMessage, useMessageDraft } from './message-draft.js';
import { MessageList } from './message-list.js';

function Question({ task }: { task: AskingTask }): VNode {
  return (
    <div class="question">
      <header class="section-head">
        <h2>
          <Mark state="question" /> Question {task.question_id} waits for an answer
        </h2>
        <span class="muted">
          Without one, the task goes on <Ago time={task.question_expires_at} units={2} />
        </span>
      </header>
      <Output text={task.question} />
    </div>
  );
}

/** What a task has asked and been told, and the box to tell it more. */
export function Dialogue({ task, onAnswered }: { task: Task; onAnswered?(): void }): VNode | null {
  const draft = useMessageDraft(task.id);
  const hasBox = useSession().may('submit') && (takesMessage(task) || draft.text !== '');
  const { messages = 0 } = task;
  if (!hasBox && messages === 0) return null;
  return (
    <section
      class={isAsking(task) ? 'panel dialogue warn asking' : 'panel dialogue'}
      aria-label="Questions and messages"
    >
      {messages > (isAsking(task) ? 1 : 0) && <MessageList task={task} />}
      {isAsking(task) && <Question task={task} />}
      {hasBox && <MessageBox key="box" task={task} draft={draft} onAnswered={onAnswered} />}
    </section>
  );
}
