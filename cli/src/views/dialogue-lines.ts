// A task's questions and messages. Their text is indented, so that none of it can pass for Muster's own words.
import type { TaskMessage } from '../../../shared/client/index.js';
import { deliveryText, messageTitle } from '../../../shared/client/message-text.js';
import type { AskingTask } from '../../../shared/client/questions.js';
import { formatDuration } from '../../../shared/src/duration.js';
import { paint } from '../output/terminal.js';
import { oneLine, safeLines } from '../output/text.js';
import { head } from './excerpt.js';
import { ago, shortId } from './values.js';

const indented = (lines: readonly string[]): string[] => lines.map((line) => line && `  ${line}`);

export function answerCommand({ id, question_id }: AskingTask): string {
  return oneLine(`muster tell ${shortId(id)} --question ${question_id} "ANSWER"`);
}

/** Such as `2d23h`. */
function timeToAnswer({ question_expires_at }: AskingTask): string {
  const leftMs = Date.parse(question_expires_at) - Date.now();
  return formatDuration(Math.max(1, Math.ceil(leftMs / 1_000)) * 1_000, 2);
}

/** The whole question, and how to answer it. */
export function questionLines(task: AskingTask): string[] {
  return [...indented(safeLines(task.question)), `To answer within ${timeToAnswer(task)}: ${answerCommand(task)}`];
}

export function messageLines(messages: readonly TaskMessage[]): string[] {
  return messages.flatMap((message) => {
    const heading = [messageTitle(message), ago(message.at), deliveryText(message)].filter(Boolean).join(', ');
    const style = message.by !== null && message.delivery === 'too_late' ? 'yellow' : 'dim';
    return [paint(style, oneLine(heading)), ...indented(head(message.text))];
  });
}
