import type { Usage } from '../../../../shared/src/result.js';
import { NO_USAGE } from '../../../../shared/src/usage.js';
import { type BackgroundTask, ClaudeBackground, SCHEDULING_TOOLS, type Scheduled } from './claude-background.js';
import { SavedOutputs } from './claude-saved-output.js';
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
import { addMetered, count, tokensIn, usageOf } from './metering.js';
import type { EventReader, ReadingContext } from './preset.js';
import type { Ending, RunState } from './run-state.js';

interface Block {
  type: string;
  id?: string;
  name?: string;
  input?: { file_path?: unknown; notebook_path?: unknown };
  text?: string;
  thinking?: string;
  tool_use_id?: string;
  content?: string | Block[];
  is_error?: boolean;
}

interface Message extends MeteredMessage {
  model?: string;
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
  retry_delay_ms?: number;
  tasks?: BackgroundTask[];
  task_id?: string;
  patch?: { status?: string };
  summary?: string;
  scheduled_for?: number;
  tool_use_result?: (Scheduled & { persistedOutputPath?: string }) | null;
  stop_reason?: string | null;
  terminal_reason?: string;
  num_turns?: number;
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
const EDIT_TOOLS = new Set(['Write', 'Edit', 'MultiEdit', 'NotebookEdit']);
/** The model named in a message that the CLI made up itself. */
const NO_MODEL = '<synthetic>';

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

  private readonly background: ClaudeBackground;
  private readonly savedOutputs: SavedOutputs;
  /** The open calls of `SCHEDULING_TOOLS`. */
  private readonly scheduling = new Set<string>();

  constructor(
    private readonly state: RunState,
    private readonly context: ReadingContext,
  ) {
    this.savedOutputs = new SavedOutputs(context);
    this.background = new ClaudeBackground((text) => state.narration.masker.mask(text));
  }

  event(event: ClaudeEvent): void {
    this.state.began(event.session_id);
    if (event.type === 'system') this.system(event);
    else if (event.type === 'stream_event') this.streamed(event);
    else if (event.type === 'assistant') this.assistant(event);
    else if (event.type === 'user') this.user(event);
    else if (event.type === 'command_lifecycle') this.background.woke(event.scheduled_for ?? 0);
    else if (event.type === 'result') this.result(event);
    else if (event.type === 'rate_limit_event') {
      // It only informs, even when `rejected`: the run may go on with paid extra usage or another model.
      const { status, resetsAt, isUsingOverage } = event.rate_limit_info ?? {};
      this.limitResetsAt = status === 'rejected' && !isUsingOverage && resetsAt ? resetsAt * 1_000 : undefined;
    }
    this.state.pending = this.background.pending;
  }

  private system(event: ClaudeEvent): void {
    const { state } = this;
    const { subtype, content } = event;
    if (subtype === 'api_retry') this.retrying(event);
    else if (subtype === 'background_tasks_changed') this.background.tasksChanged(event.tasks ?? []);
    // While a tool is open, it is the agent that stops a task.
    else if (event.patch?.status === 'killed' && !state.inTool) this.background.taskCutOff(event.task_id);
    else if (subtype === 'model_fallback' && content) state.narration.note(content);
    else if (subtype === 'compact_boundary') state.narration.aside('note', 'The conversation was compacted');
    else if (subtype === 'init') {
      // Each turn begins with this, well before the model's first word.
      state.ending = undefined;
      this.background.woke(this.context.clock.now());
    } else state.narration.aside('note', (subtype === 'task_notification' ? event.summary : content) ?? '');
  }

  private retrying({ error, error_status, retry_delay_ms }: ClaudeEvent): void {
    const text = error_status ? `HTTP ${error_status} (${error})` : 'The connection to the provider failed';
    this.state.narration.note(`${text}; retrying`);
    this.state.retrying(this.fault(text, error, error_status, 'provider'), count(retry_delay_ms));
  }

  private streamed({ event, parent_tool_use_id: thread }: ClaudeEvent): void {
    this.state.progressed();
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

  private assistant({ message = {}, error, parent_tool_use_id: parent }: ClaudeEvent): void {
    const { state } = this;
    this.lastError = error;
    if (error || message.model === NO_MODEL) {
      state.narration.note(textOf(message.content));
      return;
    }
    this.meter(message);
    if (!parent) this.background.modelAnswered();
    for (const { type, id = '', name = '', input, text = '', thinking = '' } of blocksOf(message.content)) {
      if (type === 'tool_use') {
        state.toolStarted(id, name, input, EDIT_TOOLS.has(name) ? [input?.file_path ?? input?.notebook_path] : []);
        if (SCHEDULING_TOOLS.has(name) && this.scheduling.size < MAX_MESSAGES) this.scheduling.add(id);
      } else if (parent) {
        const words = text || thinking;
        state.progressed();
        if (words) state.narration.aside(type === 'text' ? 'message' : 'thinking', `(subagent) ${words}`);
      } else if (type === 'text') state.said(text);
      else if (type === 'thinking') state.thought(thinking);
    }
  }

  private user({ message, tool_use_result: details }: ClaudeEvent): void {
    for (const { type, tool_use_id: id = '', content, text = '', is_error = false } of blocksOf(message?.content)) {
      if (type === 'text') this.state.narration.aside('note', text);
      if (type !== 'tool_result') continue;
      this.state.toolEnded(id, textOf(content), is_error, this.savedOutputs.read(details?.persistedOutputPath));
      if (this.scheduling.delete(id) && !is_error && details) this.background.toolEnded(details);
    }
  }

  private meter(message: Message): void {
    const added = this.messages.add(message);
    if (added) this.state.usage = addMetered(this.state.usage ?? NO_USAGE, added);
  }

  private result(event: ClaudeEvent): void {
    const { state } = this;
    const { modelUsage, model_usage_since_last_result: recent, total_cost_usd: cost } = event;
    const hasModels = modelUsage && Object.keys(modelUsage).length > 0;
    const totals = hasModels ? fromModels(modelUsage) : fromTokens(event.usage ?? {});
    state.sessionTotals = { ...totals, cost_usd: usageOf(0, 0, 0, cost).cost_usd };
    // Versions without `recent` leave this run's share to be worked out from the totals.
    if (recent) this.settled = addMetered(this.settled, fromModels(recent));
    state.usage = recent ? this.settled : undefined;
    this.messages = new MessageTally();
    for (const { tool_name } of event.permission_denials ?? []) state.denied(tool_name);
    if (!event.is_error && typeof event.result === 'string') state.answer = event.result;
    // A turn that background work began need not repeat the structured answer.
    state.structured = event.structured_output ?? state.structured;
    state.skippedModel = !state.worked && event.num_turns === 0 && tokensIn(state.usage) === 0;
    state.end(this.ending(event));
  }

  private ending(event: ClaudeEvent): Ending {
    const { subtype = 'success', is_error, result, errors, api_error_status } = event;
    const message = errors?.join('; ') || result || subtype;
    if (OWN_LIMITS.has(subtype)) return { kind: 'limit', message };
    if (event.stop_reason === 'refusal') return { kind: 'fault', fault: { kind: 'refusal', message } };
    if (event.terminal_reason === 'prompt_too_long') return { kind: 'fault', fault: { kind: 'overflow', message } };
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
