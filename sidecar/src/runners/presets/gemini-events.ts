import { LIMITS } from '../../../../shared/src/limits.js';
import { homeOf } from './cli-home.js';
import { type Fault, faultOf } from './faults.js';
import { GeminiAnswers, type LastAnswer } from './gemini-answers.js';
import { geminiSessions } from './gemini-session.js';
import { count, usageOf } from './metering.js';
import type { EventReader, ReadingContext } from './preset.js';
import type { Ending, RunState } from './run-state.js';

export interface GeminiEvent {
  type: string;
  timestamp?: string;
  session_id?: string;
  role?: string;
  content?: string;
  tool_id?: string;
  tool_name?: string;
  parameters?: { file_path?: unknown };
  output?: string;
  status?: string;
  message?: string;
  error?: { type?: string; message?: string };
  stats?: Record<string, number>;
}

const RETRY_LINE = /^Attempt (\d+) failed\b/;
const RETRY_DELAY = /Retrying after (\d+)ms/;
const TURN_LIMIT = /max(?:imum)? session turns/i;
const LOOP = /^Loop detected/i;
const OWN_COMMAND = /command result that is not supported in non-interactive mode/;
const EDIT_TOOLS = new Set(['write_file', 'replace']);
const EXIT_NO_LOGIN = 41;
const EXIT_TURN_LIMIT = 53;
/** After an API error the exit code is the HTTP status, of which only the low byte survives. */
const STATUS_BY_EXIT = new Map([401, 403, 429, 500, 502, 503, 504].map((status) => [status % 256, status]));
/** It reports a success in both cases, and gives no reason. */
const FULL_CONTEXT = 'as it does when its context window is full, or a hook stops it';

export class GeminiReader implements EventReader<GeminiEvent> {
  private readonly answers: GeminiAnswers;
  private lastTool = 'tool';
  /** Since the model last answered. */
  private lastError?: string;
  private hasUnansweredResults = false;

  constructor(
    private readonly state: RunState,
    context: ReadingContext,
  ) {
    this.answers = new GeminiAnswers(homeOf(geminiSessions, context), context.clock, state.narration.onEntry);
    state.narration.onEntry = (entry) => this.answers.add(entry);
  }

  event(event: GeminiEvent): void {
    const { state } = this;
    const { type, tool_id = '', content = '', error, parameters } = event;
    if (type === 'init') {
      state.began(event.session_id);
      if (state.session) this.answers.begin(state.session, event.timestamp ?? '');
    } else if (type === 'message' && event.role === 'assistant') {
      this.modelAnswered();
      state.spoke(content);
      state.answer += content;
      if (state.answer.length > 4 * LIMITS.outputBytes) state.answer = state.answer.slice(-2 * LIMITS.outputBytes);
    } else if (type === 'tool_use') {
      this.modelAnswered();
      // What it said before a tool call was not its answer.
      state.answer = '';
      this.lastTool = event.tool_name ?? 'tool';
      state.toolStarted(
        tool_id,
        this.lastTool,
        parameters,
        EDIT_TOOLS.has(this.lastTool) ? [parameters?.file_path] : [],
      );
    } else if (type === 'tool_result') {
      this.hasUnansweredResults = true;
      if (/policy|denied/i.test(error?.type ?? '')) state.denied(this.lastTool);
      state.toolEnded(tool_id, event.output ?? error?.message ?? '', event.status === 'error');
    } else if (type === 'error') {
      this.lastError = event.message;
      state.narration.note(event.message ?? '');
    } else if (type === 'result') this.result(event);
  }

  /** Its retries show nowhere else. Tools do not write here. */
  stderr(line: string): void {
    const { state } = this;
    const attempt = RETRY_LINE.exec(line)?.[1];
    if (!attempt || state.ending) return;
    // The count begins again with each request, so the last one got through.
    if (attempt === '1') state.retry = undefined;
    const fault = faultOf(line, undefined, 'provider');
    const delayMs = Number(RETRY_DELAY.exec(line)?.[1] ?? 0);
    // It retries only what it expects to pass, such as a quota for one minute.
    state.retrying(fault.kind === 'quota' ? { ...fault, kind: 'throttled' } : fault, delayMs);
    state.narration.aside('note', line);
  }

  async exited(code: number | null): Promise<void> {
    const { state } = this;
    const last = await this.answers.readToEnd();
    if (code === 0 && !state.ending && state.endsMidEvent && last) this.recover(last);
    await this.answers.close();
    const { ending } = state;
    const fail = (fault: Fault): void => state.end({ kind: 'fault', fault });
    const status = STATUS_BY_EXIT.get(code ?? 0);
    if (code === EXIT_TURN_LIMIT) state.end({ kind: 'limit', message: 'Reached model.maxSessionTurns' });
    else if (code === EXIT_NO_LOGIN) fail({ kind: 'credentials', message: 'No usable login was found' });
    else if (status && ending?.kind === 'fault') fail(faultOf(ending.fault.message, status));
    else if (ending?.kind === 'answered' && this.hasUnansweredResults && !this.answers.hasHeardBack) {
      state.end({ kind: 'limit', message: `Stopped before the model saw its tools' results, ${FULL_CONTEXT}` });
    }
  }

  /** It exits without waiting for its output to be read, so a large event near the end takes the rest with it. */
  private recover({ words, callsTools }: LastAnswer): void {
    const { state } = this;
    // It may then have stopped itself for looping, which only the lost events would tell.
    if (callsTools && this.answers.hasHeardBack) return;
    state.narration.note("Its last events were cut off, so how it ended is taken from its session's file");
    this.hasUnansweredResults = callsTools;
    if (!callsTools) state.said(words);
    state.end({ kind: 'answered' });
  }

  private modelAnswered(): void {
    this.lastError = undefined;
    this.hasUnansweredResults = false;
  }

  private result(event: GeminiEvent): void {
    const { stats } = event;
    // Unlike the other two, its figures start at zero when it resumes a session.
    if (stats) {
      // Thinking is billed as output, and shows only in the total.
      const output = Math.max(count(stats.output_tokens), count(stats.total_tokens) - count(stats.input_tokens));
      this.state.usage = usageOf(stats.input_tokens, stats.cached, output);
    }
    this.state.skippedModel = !this.state.worked && OWN_COMMAND.test(event.error?.message ?? '');
    this.state.end(this.ending(event));
  }

  private ending({ status, error, stats }: GeminiEvent): Ending {
    const { worked, retry } = this.state;
    const message = error?.message ?? this.lastError ?? 'It gave no reason';
    if (TURN_LIMIT.test(message) || LOOP.test(message)) return { kind: 'limit', message };
    if (status !== 'success') return { kind: 'fault', fault: faultOf(message, undefined, retry?.fault.kind) };
    if (worked || stats?.input_tokens !== 0) return { kind: 'answered' };
    const cause = this.lastError ?? `It ended without asking the model, ${FULL_CONTEXT}`;
    return { kind: 'fault', fault: { kind: this.lastError ? 'refusal' : 'overflow', message: cause } };
  }
}
