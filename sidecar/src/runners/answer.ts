import { messageOf, summarizeErrors } from '../../../shared/src/problem.js';
import { usageSchema, type Warning } from '../../../shared/src/result.js';
import { fillUsage } from '../../../shared/src/usage.js';
import { check } from '../../../shared/src/validation.js';
import { isObject } from './json-object.js';
import type { RunResult } from './runner.js';

const partialUsage = usageSchema.partial();

export const COST_IN_ANSWER = 'It can set "usage.cost_usd".';

export function answerWarning(source: string, fault: string): Warning {
  return { code: 'invalid_result', message: `${source} ${fault}. It should be {"output", "data", "usage"}.` };
}

/**
 * Reads the `{output, data, usage}` of a function or a result file. The work is done by now, so a part that is wrong
 * costs a warning, not the result.
 */
export function readAnswer(answer: unknown, source: string): Partial<RunResult> {
  if (!isObject(answer)) return { warnings: [answerWarning(source, 'is not an object')] };
  const { output, data, usage, ...rest } = answer;
  const read: Partial<RunResult> = {};
  const warn = (fault: string): void => {
    read.warnings = [...(read.warnings ?? []), answerWarning(source, fault)];
  };
  if (typeof output === 'string') read.output = output;
  else if (output !== undefined && output !== null) warn('has an "output" that is not text');
  try {
    if (data !== undefined) read.data = JSON.parse(JSON.stringify(data));
  } catch (error) {
    warn(`has "data" that is not JSON (${messageOf(error).split('\n')[0]})`);
  }
  if (usage !== undefined && usage !== null) {
    const checked = check(partialUsage, usage);
    if (checked.errors) warn(`has a wrong "usage" (${summarizeErrors(checked.errors)})`);
    else read.usage = fillUsage(checked.value);
  }
  const [unknownKey] = Object.keys(rest);
  if (unknownKey !== undefined) warn(`has the unknown key ${JSON.stringify(unknownKey.slice(0, 64))}`);
  return read;
}

export function emptyOutputWarning(): Warning {
  return { code: 'empty_output', message: 'The runner succeeded, but gave no output and no result.' };
}

export function isEmpty(run: RunResult): boolean {
  return !run.failure && run.data === undefined && run.output.trim() === '';
}
