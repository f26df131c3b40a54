import { messageOf } from '../../../shared/src/problem.js';
import type { Attempt } from '../attempt/attempt.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import { readData } from '../runners/answer.js';
import type { RunResult } from '../runners/runner.js';
import { callBounded } from '../workspace/bounded-call.js';
import type { Conversation, Turn } from './conversation.js';
import { type Judgement, judgeLeftOut } from './judgement.js';
import { withNote } from './prompts.js';

type FallbackReason = 'unknown_structured_keys' | 'schema_rejected' | 'invalid_output';

const DEFAULT_SCHEMA = {
  type: 'object',
  properties: { final: { type: 'string' }, summary: { type: 'string' } },
  required: ['final', 'summary'],
};
const JUDGE = new URL('./judge-answer.js', import.meta.url).href;
const JUDGE_LIMIT_MS = 5_000;
const KEYS_IN_MESSAGE = 20;
/** The end of an output in which an answer is looked for. Only a function's can be longer. */
const SEARCHED_LENGTH = 32 * 1024 * 1024;

const listed = (keys: string[]): string => keys.slice(0, KEYS_IN_MESSAGE).join(', ').slice(0, 2_000);

/** Gets answers that fit a task's `output_schema`. It is tolerant of unknown keys, and loud about them. */
export class StructuredOutput {
  /** Why the schema is no longer handed to the CLI. */
  fallbackReason?: FallbackReason;
  /** From the first answer that had some. */
  unknown?: { unknown_keys: string[]; answer: unknown };
  private readonly schema: Record<string, unknown>;

  constructor(
    private readonly attempt: Pick<Attempt, 'logbook' | 'signal'>,
    schema: true | Record<string, unknown>,
    private readonly mayAskAgain: boolean,
  ) {
    this.schema = schema === true ? DEFAULT_SCHEMA : schema;
  }

  /** Before anything is paid for. */
  async checkSchema(): Promise<void> {
    if (this.schema === DEFAULT_SCHEMA) return;
    await this.call('checkSchema', []).catch((error) => {
      throw new AttemptFailure('invalid_task', `"output_schema" is not a usable JSON Schema: ${messageOf(error)}`);
    });
  }

  /** One turn of the conversation, and one more if the answer's form calls for it. */
  async ask(conversation: Conversation, turn: Turn): Promise<RunResult> {
    const run = await this.askUntilFit(conversation, turn);
    conversation.adopt(run);
    return run;
  }

  private async askUntilFit(conversation: Conversation, turn: Turn): Promise<RunResult> {
    const { schema } = this;
    const withholdSchema = this.fallbackReason !== undefined;
    const first = await conversation.ask({ ...turn, schema, withholdSchema });
    const judged = await this.judge(first);
    const reason = this.reasonToRerun(first, judged);
    if (!reason || !this.mayAskAgain) return this.settle(first, judged);
    const usable = reason === 'unknown_structured_keys';
    const spent = conversation.budget.spent();
    if (spent) return usable ? this.settle(first, judged) : { ...first, failure: undefined, limitReached: spent };

    this.fallbackReason ??= reason;
    const flaw = usable
      ? `it has keys that the schema does not name: ${listed(judged?.unknownKeys ?? [])}`
      : judged?.problem;
    this.attempt.logbook.say(`Running once more, without handing over the schema: ${flaw ?? first.failure?.message}`);
    const again = flaw ? askAgain(turn, flaw) : turn;
    const second = await conversation.ask({ ...again, schema, withholdSchema: true });
    const rejudged = await this.judge(second).catch((error) => (usable ? undefined : Promise.reject(error)));
    const secondIsValid = rejudged !== undefined && rejudged.problem === undefined;
    const goesOnLater = second.question || second.pause;
    return usable && !secondIsValid && !goesOnLater ? this.settle(first, judged) : this.settle(second, rejudged);
  }

  private reasonToRerun(run: RunResult, judged: Judgement | undefined): FallbackReason | undefined {
    if (run.fault === 'schema_rejected') return this.fallbackReason ? undefined : 'schema_rejected';
    if (run.fault === 'schema_unmet' || judged?.problem) return 'invalid_output';
    return judged?.unknownKeys.length && !this.fallbackReason ? 'unknown_structured_keys' : undefined;
  }

  private async judge(run: RunResult): Promise<Judgement | undefined> {
    if (run.failure || run.limitReached || run.question || run.pause || this.attempt.signal.aborted) return undefined;
    // A preset's data has not been measured yet, and must be before it is copied to another thread.
    const { data, dataPast } = run.data === undefined ? run : readData(run.data);
    if (dataPast) return judgeLeftOut(dataPast);
    const answer = [data, run.output.slice(-SEARCHED_LENGTH)];
    const judged = await this.call<Judgement>('judgeAnswer', answer).catch((error) => {
      const cause = `${messageOf(error)}. A "pattern" with nested repeats can do that`;
      throw new AttemptFailure('invalid_output', `The answer cannot be checked against "output_schema": ${cause}.`);
    });
    if (judged.unknownKeys.length > 0) {
      this.unknown ??= { unknown_keys: judged.unknownKeys, answer: judged.data };
      const message = `The answer has keys that "output_schema" does not name: ${listed(judged.unknownKeys)}.`;
      this.attempt.logbook.warn('structured_output_unknown_keys', message);
    }
    return judged;
  }

  private settle(run: RunResult, judged: Judgement | undefined): RunResult {
    if (!judged) return run;
    if (!judged.problem) return { ...run, data: judged.data, dataPast: judged.dataPast };
    const message = `The answer breaks "output_schema": ${judged.problem}.`;
    return { ...run, data: undefined, dataPast: undefined, failure: { code: 'invalid_output', message } };
  }

  private call<T>(name: string, args: unknown[]): Promise<T> {
    return callBounded({ module: JUDGE, name, args: [this.schema, ...args] }, JUDGE_LIMIT_MS, this.attempt.signal);
  }
}

function askAgain(turn: Turn, flaw: string): Turn {
  const note = `Your answer does not fit the output schema: ${flaw}. Keep the work that is done, and give the answer again as JSON that fits.`;
  return { iteration: turn.iteration, prompt: withNote(turn.prompt, note), resumePrompt: note };
}
