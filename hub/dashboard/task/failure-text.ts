import { type Failure, isEnded, type Task } from '../../../shared/client/index.js';
import { failureOf } from '../../../shared/client/result-text.js';
import { plainText } from '../log/terminal-text.js';

const HEAD_CHARS = 50;
const TAIL_CHARS = 170;
const ID_AFTER_NAME = /(?<=") \([0-9a-f-]{36}\)/;

export function plainMessage({ message }: Failure): string {
  return plainText(message).trim();
}

/** One line. A message begins with what happened and ends with the program's own error, so the middle is left out. */
export function briefFailure(failure: Failure): string {
  const line = plainMessage(failure).replace(ID_AFTER_NAME, '').replace(/\s+/g, ' ');
  const isShort = line.length <= HEAD_CHARS + TAIL_CHARS;
  return `${failure.code}: ${isShort ? line : `${line.slice(0, HEAD_CHARS)} … ${line.slice(-TAIL_CHARS)}`}`;
}

/** The failure of a task that is open again is an earlier attempt's. */
export function causeOfEnd(task: Task): Failure | null {
  return isEnded(task.status) ? failureOf(task) : null;
}
