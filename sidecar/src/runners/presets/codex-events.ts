import { type CodexTokens, fromTokens } from './codex-session.js';
import { faultOf } from './faults.js';
import type { EventReader } from './preset.js';
import type { RunState } from './run-state.js';

interface Item {
  id: string;
  type: string;
  status?: string;
  text?: string;
  message?: string;
  command?: string;
  aggregated_output?: string;
  changes?: { path: string; kind: string }[];
  server?: string;
  tool?: string;
  arguments?: unknown;
  prompt?: string;
  result?: { content?: { text?: string }[] } | null;
  agents_states?: unknown;
  error?: { message?: string } | null;
  query?: string;
  items?: { text: string; completed: boolean }[];
}

export interface CodexEvent {
  type: string;
  thread_id?: string;
  item?: Item;
  message?: string;
  error?: { message?: string };
  usage?: CodexTokens;
}

const ABOUT_WEBSOCKET = /websocket|\bwss?:\/\//i;
const WEBSOCKET_FAILED = /\bERROR\b.{0,200}responses_websocket/;
const FALLING_BACK = /^Falling back from WebSockets/i;
const FIRST_RETRY = /^Reconnecting\.* 1\//;

function toolCall(item: Item): [name: string, input: unknown] | undefined {
  const { type, command, changes, server, tool = 'tool', query } = item;
  if (type === 'command_execution') return ['shell', command];
  if (type === 'file_change') return ['edit', changes?.map(({ kind, path }) => `${kind} ${path}`).join(', ')];
  if (type === 'web_search') return ['search', query];
  if (!type.endsWith('_tool_call')) return undefined;
  return [server ? `${server}.${tool}` : tool, item.arguments ?? item.prompt];
}

function toolOutput({ aggregated_output, error, result, agents_states }: Item): string {
  const texts = result?.content?.flatMap(({ text }) => text ?? []).join('\n');
  return aggregated_output ?? error?.message ?? (texts || (JSON.stringify(result ?? agents_states) ?? ''));
}

export class CodexReader implements EventReader<CodexEvent> {
  /** Where WebSockets are blocked it retries a few times, and then uses HTTPS. */
  private willFallBack = false;

  constructor(private readonly state: RunState) {}

  event({ type, thread_id, item, message = '', error, usage }: CodexEvent): void {
    const { state } = this;
    if (item) this.item(item, type === 'item.completed');
    else if (type === 'thread.started') state.began(thread_id);
    else if (type === 'error') this.error(message);
    else if (type === 'turn.failed') state.end({ kind: 'fault', fault: faultOf(error?.message ?? '') });
    else if (type === 'turn.completed') {
      if (usage) state.sessionTotals = fromTokens(usage);
      state.skippedModel = !state.worked && usage?.input_tokens === 0;
      state.end({ kind: 'answered' });
    }
  }

  stderr(line: string): void {
    if (WEBSOCKET_FAILED.test(line)) this.willFallBack = true;
  }

  /** Runs that recover have these too. Only `turn.failed` ends one. */
  private error(message: string): void {
    const { state } = this;
    state.narration.note(message);
    // A proxy refuses a WebSocket with any status but this one, which is the provider's word on the login.
    if ((this.willFallBack || ABOUT_WEBSOCKET.test(message)) && !/\bstatus:? 401\b/.test(message)) return;
    // The count begins again with each request, so the last one got through.
    if (FIRST_RETRY.test(message)) state.retry = undefined;
    state.retrying(faultOf(message, undefined, 'provider'));
  }

  private item(item: Item, completed: boolean): void {
    const { state } = this;
    const { type, text = '', message = '' } = item;
    const call = toolCall(item);
    if (call) this.tool(item, call, completed);
    else if (type === 'error') {
      state.narration.note(message);
      if (FALLING_BACK.test(message)) [this.willFallBack, state.retry] = [false, undefined];
    } else if (type === 'agent_message' && completed) state.said(text);
    else if (type === 'reasoning' && completed) state.thought(text);
    else {
      state.progressed();
      const steps = item.items?.map((step) => `[${step.completed ? 'x' : ' '}] ${step.text}`);
      if (steps && !completed) state.narration.aside('note', steps.join('\n'));
    }
  }

  private tool(item: Item, [name, input]: [string, unknown], completed: boolean): void {
    const { state } = this;
    const { id, status, changes = [] } = item;
    // A search names its query only when it has ended.
    if (item.type === 'web_search' && !completed) {
      state.progressed();
      return;
    }
    const written = changes.filter(({ kind }) => kind !== 'delete').map(({ path }) => path);
    state.toolStarted(id, name, input, written);
    if (status === 'declined') state.denied(name);
    if (!completed) return;
    const failed = status === 'failed' || status === 'declined';
    state.toolEnded(id, toolOutput(item), failed);
    for (const { kind, path } of failed ? [] : changes) if (kind === 'delete') state.editedFiles.delete(path);
  }
}
