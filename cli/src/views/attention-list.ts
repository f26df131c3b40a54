import type { Task } from '../../../shared/client/index.js';
import { isAsking } from '../../../shared/client/questions.js';
import { abridged, explainAttention } from '../../../shared/client/result-text.js';
import { taskTitle } from '../../../shared/src/task-rules.js';
import { paint } from '../output/terminal.js';
import { counted, oneLine, shorten } from '../output/text.js';
import { answerCommand } from './dialogue-lines.js';
import { shortId } from './values.js';

export const TASKS_EXPLAINED = 10;
const TITLE_WIDTH = 60;

/** `cut` shortens a message. */
export function reasonLines(task: Task, cut: (message: string) => string = abridged): string[] {
  return explainAttention(task).map(
    ({ reason, message }) => `${paint('yellow', oneLine(reason))}: ${oneLine(cut(message))}`,
  );
}

/** The same on one line. */
export function reasonsText(task: Task): string {
  return explainAttention(task)
    .map(({ reason, message }) => `${reason} (${abridged(message)})`)
    .join('; ');
}

/** The first few of `total` tasks that need a person, each with its reasons. `lister` is the command that lists all. */
export function attentionLines(tasks: readonly Task[], total: number, lister: string): string[] {
  const shown = tasks.slice(0, TASKS_EXPLAINED);
  const lines = shown.flatMap((task) => [
    `${oneLine(shortId(task.id))}  ${shorten(oneLine(taskTitle(task.spec)), TITLE_WIDTH)}`,
    ...reasonLines(task).map((line) => `  ${line}`),
    ...(isAsking(task) ? [`  To answer: ${answerCommand(task)}`] : []),
  ]);
  if (total > shown.length) lines.push(`and ${counted(total - shown.length, 'more task')}; see ${oneLine(lister)}`);
  return lines;
}
