import type { VNode } from 'preact';
import type { Task, TaskMessage } from '../../../shared/client/index.js';
import { deliveryText, messageTitle } from '../../../shared/client/message-text.js';
import { Fold } from '../controls/fold.js';
import { plural } from '../controls/format.js';
import { Pending } from '../controls/layout.js';
import { Tag, type Tone } from '../controls/status.js';
import { Output } from '../controls/text.js';
import { Ago } from '../controls/time.js';
import { useQuery } from '../live/query.js';

const UNFOLDED = 3;
const FIRST_CHARS = 1_000;
const TONES: Record<NonNullable<TaskMessage['delivery']>, Tone> = {
  pending: 'busy',
  delivered: 'good',
  too_late: 'warn',
};

function Messages({ messages }: { messages: TaskMessage[] }): VNode {
  return (
    <ol class="messages">
      {messages.map((message) => (
        <li key={message.id}>
          <header class="actions muted">
            <b>{messageTitle(message)}</b>
            <Ago time={message.at} />
            {message.delivery && deliveryText(message) && (
              <Tag tone={TONES[message.delivery]}>{deliveryText(message)}</Tag>
            )}
          </header>
          <Output text={message.text} firstChars={FIRST_CHARS} />
        </li>
      ))}
    </ol>
  );
}

/** All but the question that waits, which must not be pushed down the page. */
export function MessageList({ task }: { task: Task }): VNode {
  const { id, status, assignment_generation, question_id } = task;
  const { data, error } = useQuery(
    `${task.messages} ${status} ${assignment_generation}`,
    (client) => client.messages(id).all(),
    // No event tells of a delivery.
    (hint, known) => hint === 'tick' && known.some(({ delivery }) => delivery === 'pending'),
  );
  if (!data) return <Pending error={error} />;
  const messages = data.filter((message) => message.id !== question_id);
  const folded = question_id ? messages : messages.slice(0, -UNFOLDED);
  return (
    <>
      {folded.length > 0 && (
        <Fold class="earlier-messages" summary={plural(folded.length, 'earlier message')}>
          <Messages messages={folded} />
        </Fold>
      )}
      {messages.length > folded.length && <Messages messages={messages.slice(folded.length)} />}
    </>
  );
}
