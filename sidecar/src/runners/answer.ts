import { isObject } from '../../../shared/src/json-object.js';
import { messageOf, summarizeErrors } from '../../../shared/src/problem.js';
import { usageSchema, type Warning } from '../../../shared/src/result.js';
import { fillUsage } from '../../../shared/src/usage.js';
import { check } from '../../../shared/src/validation.js';
import { encodeData } from '../attempt/data-limits.js';
import { TOO_LARGE } from './bounded-json.js';
import type { RunResult } from './runner.js';

const partialUsage = usageSchema.partial();
const KEYS = ['output', 'data', 'usage', 'question'];

export const COST_IN_ANSWER = 'It can set "usage.cost_usd".';

export function answerWarning(source: string, fault: string): Warning {
  return { code: 'invalid_result', message: `${source} ${fault}. It should be {"output", "data", "usage"}.` };
}

/** A copy of `data` that is plain JSON, or else the limit that it is past. Throws if JSON cannot hold it. */
export function readData(data: unknown): Pick<RunResult, 'data' | 'dataPast'> {
  if (data === TOO_LARGE) return { dataPast: 'size' };
  const encoded = encodeData(data);
  return encoded.passed ? { dataPast: encoded.passed } : { data: JSON.parse(encoded.json) };
}

/**
 * Reads the `{output, data, usage, question}` of a function or a result file. The work is done by now, so a part that is wrong
 * costs a warning, not the result.
 */
export function readAnswer(answer: unknown, source: string): Partial<RunResult> {
  if (!isObject(answer)) return { warnings: [answerWarning(source, 'is not an object')] };
  const { output, data, usage, question } = answer;
  const read: Partial<RunResult> = {};
  const warn = (fault: string): void => {
    read.warnings = [...(read.warnings ?? []), answerWarning(source, fault)];
  };
  if (typeof output === 'string' && output !== TOO_LARGE) read.output = output;
  else if (output !== undefined && output !== null) warn('has an "output" that is not text');
  try {
    if (data !== undefined) Object.assign(read, readData(data));
  } catch (error) {
    warn(`has "data" that is not JSON (${messageOf(error).split('\n')[0]})`);
  }
  if (usage !== undefined && usage !== null) {
    const checked = check(partialUsage, usage);
    if (checked.errors) warn(`has a wrong "usage" (${summarizeErrors(checked.errors)})`);
    else read.usage = fillUsage(checked.value);
  }
  if (typeof question === 'string' && question !== TOO_LARGE) read.question = question.trim() || undefined;
  else if (question !== undefined && question !== null) warn('has a "question" that is not text');
  const unknownKey = Object.keys(answer).find((key) => !KEYS.includes(key));
  if (unknownKey !== undefined) warn(`has the unknown key ${JSON.stringify(unknownKey.slice(0, 64))}`);
  return read;
}

export function emptyOutputWarning(): Warning {
  return { code: 'empty_output', message: 'The runner succeeded, but gave no output and no result.' };
}

export function isEmpty(run: RunResult): boolean {
  return !run.failure && !run.question && run.data === undefined && !run.dataPast && run.output.trim() === '';
}
