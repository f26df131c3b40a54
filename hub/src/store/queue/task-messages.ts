import type { MessageInput, TaskMessage } from '../../../../shared/src/dialogue.js';
import { tell } from '../../core/dialogue.js';
import type { MessageRecord, TaskRecord } from '../../core/model.js';
import { messageView } from '../../core/views.js';
import type { UnitOfWork } from '../commit/unit-of-work.js';

async function messagesOf(unit: UnitOfWork, { seq, state }: TaskRecord): Promise<MessageRecord[]> {
  if (!state.dialogue) return [];
  await unit.flush();
  const rows = await unit.sql.all<{ body: string }>('SELECT body FROM messages WHERE task_seq = ? ORDER BY id', seq);
  return rows.map(({ body }) => JSON.parse(body));
}

export async function listMessages(unit: UnitOfWork, id: string): Promise<TaskMessage[]> {
  const task = await unit.requireTask(id);
  return (await messagesOf(unit, task)).map((message) => messageView(task, message));
}

export async function storeMessage(
  unit: UnitOfWork,
  id: string,
  input: MessageInput & { by: string },
): Promise<{ message: TaskMessage; created: boolean }> {
  const task = await unit.requireTask(id);
  const earlier = input.question_id ? await messagesOf(unit, task) : [];
  const { message, created } = tell(unit.change, task, input, earlier);
  return { message: messageView(task, message), created };
}
