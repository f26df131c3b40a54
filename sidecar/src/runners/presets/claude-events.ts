import type { Usage } from '../../../../shared/src/result.js';
import { addUsage, NO_USAGE } from '../../../../shared/src/usage.js';
import {
  fromModels,
  fromTokens,
  MAX_MESSAGES,
  MessageTally,
  type MeteredMessage,
  type ModelUsage,
  type Tokens,
} from './claude-usage.js';
import { type Fault, type FaultKind, faultOf } from './faults.js';
import { usageOf } from './metering.js';
import type { EventReader } from './preset.js';
import type { Ending, Transcript } from './transcript.js';

interface Block {
  type: string;
  id?: string;
  name?: string;
  input?: unknown;
  text?: string;
  tool_use_id?: string;
  content?: string | Block[];
  is_error?: boolean;
}

interface Message extends MeteredMessage {
  content?: string | Block[];
}

export interface ClaudeEvent {
  type: string;
  subtype?: string;
  session_id?: string;
  parent_tool_use_id?: string | null;
  message?: Message;
  event?: { type: string; message?: Message; usage?: Tokens };
  content?: string;
  error?: string;
  error_status?: number | null;
  rate_limit_info?: { status?: string; resetsAt?: number; isUsingOverage?: boolean };
  is_error?: boolean;
  api_error_status?: number | null;
  errors?: string[];
  result?: string;
  structured_output?: unknown;
  permission_denials?: { tool_name: string }[];
  total_cost_usd?: number;
  usage?: Tokens;
  modelUsage?: ModelUsage;
  model_usage_since_last_result?: ModelUsage;
}

const ERROR_KINDS = new Map<string | undefined, FaultKind>([
  ['authentication_failed', 'credentials'],
  ['model_not_found', 'model'],
  ['billing_error', 'quota'],
  ['rate_limit', 'throttled'],
  ['overloaded', 'provider'],
  ['server_error', 'provider'],
]);
const OWN_LIMITS = new Set(['error_max_turns', 'error_max_budget_usd']);

const blocksOf = (content: Message['content']): Block[] =>
  typeof content === 'string' ? [{ type: 'text', text: content }] : (content ?? []);
const textOf = (content: Message['content']): string =>
  blocksOf(content)
    .flatMap(({ text }) => text ?? [])
    .join('\n');

export class ClaudeReader implements EventReader<ClaudeEvent> {
  /** What the results so far account for. A run has several when background work wakes the agent. */
  private settled: Usage = NO_USAGE;
  /** The messages since then. */
  private messages = new MessageTally();
  private readonly streaming = new Map<string | null | undefined, Message>();
  private lastError?: string;
  private limitResetsAt?: number;

  constructor(private readonly transcript: Transcript) {}

  event(event: ClaudeEvent): void {
    this.transcript.began(event.session_id);
    if (event.type === 'system') this.system(event);
    else if (event.type === 'stream_event') this.streamed(event);
    else if (event.type === 'assistant') this.assistant(event);
    else if (event.type === 'user') this.toolResults(event);
    else if (event.type === 'result') this.result(event);
    else if (event.type === 'rate_limit_event') {
      // It only informs, even when `rejected`: the run may go on with paid extra usage or another model.
      const { status, resetsAt, isUsingOverage } = event.rate_limit_info ?? {};
      this.limitResetsAt = status === 'rejected' && !isUsingOverage && resetsAt ? resetsAt * 1_000 : undefined;
    }
  }

  private system({ subtype, error, error_status, content }: ClaudeEvent): void {
    if (subtype === 'model_fallback' && content) this.transcript.note(content);
    if (subtype !== 'api_retry') return;
    const text = error_status ? `HTTP ${error_status} (${error})` : 'The connection to the provider failed';
    this.transcript.note(`${text}; retrying`);
    this.transcript.retrying(this.fault(text, error, error_status, 'provider'));
  }

  private streamed({ event, parent_tool_use_id: thread }: ClaudeEvent): void {
    this.transcript.progressed();
    if (event?.type === 'message_start' && event.message) {
      if (this.streaming.size >= MAX_MESSAGES) this.streaming.clear();
      this.streaming.set(thread, event.message);
      this.meter(event.message);
    } else if (event?.type === 'message_delta') {
      const message = this.streaming.get(thread);
      this.streaming.delete(thread);
      this.meter({ id: message?.id, usage: { ...message?.usage, output_tokens: event.usage?.output_tokens } });
    }
  }

  private assistant({ message = {}, error }: ClaudeEvent): void {
    this.lastError = error;
    if (error) {
      this.transcript.note(textOf(message.content));
      return;
    }
    this.meter(message);
    for (const { type, id = '', name = '', input, text = '' } of blocksOf(message.content)) {
      if (type === 'text') this.transcript.said(text);
      else if (type === 'tool_use') this.transcript.toolStarted(id, name, input);
    }
  }

  private toolResults({ message }: ClaudeEvent): void {
    for (const { type, tool_use_id = '', content, is_error = false } of blocksOf(message?.content)) {
      if (type === 'tool_result') this.transcript.toolEnded(tool_use_id, textOf(content), is_error);
    }
  }

  private meter(message: Message): void {
    const added = this.messages.add(message);
    if (added) this.transcript.usage = addUsage(this.transcript.usage ?? NO_USAGE, added);
  }

  private result(event: ClaudeEvent): void {
    const { transcript } = this;
    const { modelUsage, model_usage_since_last_result: recent, total_cost_usd: cost } = event;
    const hasModels = modelUsage && Object.keys(modelUsage).length > 0;
    const totals = hasModels ? fromModels(modelUsage) : fromTokens(event.usage ?? {});
    transcript.sessionTotals = usageOf(totals.input_tokens, totals.cached_input_tokens, totals.output_tokens, cost);
    // Versions without `recent` leave this run's share to be worked out from the totals.
    if (recent) this.settled = addUsage(this.settled, fromModels(recent));
    transcript.usage = recent ? this.settled : undefined;
    this.messages = new MessageTally();
    for (const { tool_name } of event.permission_denials ?? []) transcript.denied(tool_name);
    if (!event.is_error && typeof event.result === 'string') transcript.answer = event.result;
    transcript.structured = event.structured_output;
    transcript.end(this.ending(event));
  }

  private ending({ subtype = 'success', is_error, result, errors, api_error_status }: ClaudeEvent): Ending {
    const message = errors?.join('; ') || result || subtype;
    if (OWN_LIMITS.has(subtype)) return { kind: 'limit', message };
    if (subtype === 'success' && !is_error) return { kind: 'answered' };
    const fault: Fault =
      subtype === 'error_max_structured_output_retries'
        ? { kind: 'schema_unmet', message }
        : this.fault(message, this.lastError, api_error_status, 'other');
    return { kind: 'fault', fault };
  }

  private fault(
    text: string,
    error: string | undefined,
    status: number | null | undefined,
    otherwise: FaultKind,
  ): Fault {
    const byText = faultOf(text, status, otherwise);
    const kind = byText.kind === 'quota' ? 'quota' : (ERROR_KINDS.get(error) ?? byText.kind);
    const usedUp = this.limitResetsAt !== undefined && (kind === 'quota' || kind === 'throttled' || kind === 'other');
    return usedUp ? { ...byText, kind: 'quota', resetsAt: this.limitResetsAt } : { ...byText, kind };
  }
}
