import type { ContentBlock, SessionUpdate, ToolCallContent, ToolCallUpdate } from '@agentclientprotocol/sdk/unstable';
import { isObject } from '../../../../shared/src/json-object.js';
import { LIMITS } from '../../../../shared/src/limits.js';
import type { Fault } from '../presets/faults.js';
import type { RunState } from '../presets/run-state.js';
import type { Signs } from './acp-preset.js';
import type { Headway } from './headway.js';

/** More than a result holds, so that it is seen to be cut. */
const KEPT_LENGTH = 2 * LIMITS.outputBytes;
const MOST_OPEN_CALLS = 1_000;
const TOOL_NAME = /^[\w.-]{1,100}$/;

interface Call {
  name: string;
  isEdit: boolean;
  isTold: boolean;
}

const textIn = (block: ContentBlock): string => (block.type === 'text' ? block.text : `[${block.type}]`);

function textOfPart(part: ToolCallContent): string {
  if (part.type === 'content') return textIn(part.content);
  return part.type === 'diff' ? `Changed ${part.path}` : '';
}

function outputOf({ content, rawOutput }: ToolCallUpdate): string | undefined {
  if (content?.length) return content.map(textOfPart).join('\n');
  if (rawOutput === undefined || rawOutput === null) return undefined;
  return typeof rawOutput === 'string' ? rawOutput : JSON.stringify(rawOutput);
}

function pathsIn({ locations, content }: ToolCallUpdate): string[] {
  const changed = (content ?? []).flatMap((part) => (part.type === 'diff' ? part.path : []));
  return [...(locations ?? []).map(({ path }) => path), ...changed];
}

/** opencode announces a call while the model is still writing its input. */
function awaitsInput({ status, rawInput }: ToolCallUpdate): boolean {
  return status === 'pending' && isObject(rawInput) && Object.keys(rawInput).every((key) => key === 'cwd');
}

/** Reads the updates of one turn into its state. One in an unknown shape throws. */
export class Updates {
  /** What the whole session has cost, by the agent's latest word. */
  sessionCostUsd?: number;
  /** The latest from the model was a piece of a message. */
  endsInWords = false;
  private messageId?: string | null;
  /** By the count of `signs`: the request that the latest words answered, and the one that made the latest call. */
  private readonly requestOf = { words: 1, call: 0 };
  private thought = '';
  /** Held back, since it is the agent's report of a fault if nothing follows it. */
  private suspect?: { text: string; fault: Fault };
  private readonly calls = new Map<string, Call>();
  /** An agent need not repeat a call's output when it ends the call. Only the latest is kept. */
  private outputSoFar?: { id: string; text: string };

  constructor(
    private readonly state: RunState,
    private readonly headway: Headway,
    private readonly signs: Signs,
  ) {}

  take(update: SessionUpdate): void {
    switch (update.sessionUpdate) {
      case 'agent_message_chunk':
        this.piece(textIn(update.content), update.messageId);
        break;
      case 'agent_thought_chunk':
        this.think(textIn(update.content));
        break;
      case 'tool_call':
      case 'tool_call_update':
        this.tool(update);
        break;
      case 'usage_update':
        if (update.cost?.currency === 'USD') this.sessionCostUsd = update.cost.amount;
    }
  }

  /** Call it when the turn has ended. Returns the fault that the agent reported as if it were the model's answer. */
  finish(outputTokens: number): Fault | undefined {
    const { suspect } = this;
    // Tokens that nothing else accounts for were spent on these words.
    if (suspect && (this.state.worked || outputTokens === 0)) {
      this.suspect = undefined;
      this.state.narration.note(suspect.text);
      return suspect.fault;
    }
    this.flush();
    return undefined;
  }

  flush(): void {
    this.acquit();
    this.endThought();
  }

  private piece(text: string, messageId: string | null | undefined): void {
    if (text === '') return;
    const aside = this.signs.aside?.(text);
    if (aside === 'note') return;
    this.flush();
    if (messageId !== this.messageId) this.endsInWords = false;
    this.messageId = messageId;
    if (aside) this.suspect = { text, fault: aside };
    else this.say(text);
  }

  private acquit(): void {
    const { suspect } = this;
    this.suspect = undefined;
    if (suspect) this.say(suspect.text);
  }

  private say(text: string): void {
    const { state } = this;
    // The count comes by another pipe and may lag, but words after a call always answer a later request.
    const request = Math.max(this.signs.requests ?? 0, this.requestOf.call + 1);
    // The words of a request that failed halfway are no part of the next one's.
    if (state.retry || request !== this.requestOf.words) this.endsInWords = false;
    this.requestOf.words = request;
    if (!this.endsInWords) state.narration.endMessage();
    state.spoke(text);
    const answer = this.endsInWords ? state.answer + text : text;
    state.answer = answer.length > 2 * KEPT_LENGTH ? answer.slice(-KEPT_LENGTH) : answer;
    this.endsInWords = true;
    this.headway.progressed();
  }

  private think(text: string): void {
    this.acquit();
    this.thought += text;
    this.state.progressed();
    this.headway.progressed();
    if (this.thought.length > KEPT_LENGTH) this.endThought();
  }

  private endThought(): void {
    const { thought } = this;
    this.thought = '';
    if (thought) this.state.narration.aside('thinking', thought);
  }

  private tool(update: ToolCallUpdate & { sessionUpdate: string }): void {
    const { toolCallId: id, title, kind, status, rawInput } = update;
    const known = this.calls.get(id);
    // It speaks of a call that has ended, or of one too many.
    if (!known && update.sessionUpdate !== 'tool_call') return;
    this.flush();
    this.endsInWords = false;
    if (!known) this.requestOf.call = this.signs.requests ?? 0;
    this.headway.progressed();
    const name = [title, kind].find((each) => TOOL_NAME.test(each ?? '')) ?? 'tool';
    const call = known ?? { name, isEdit: kind === 'edit', isTold: false };
    if (!call.isTold && !awaitsInput(update)) {
      this.state.toolStarted(id, call.name, rawInput ?? title ?? '', call.isEdit ? pathsIn(update) : []);
      call.isTold = true;
    }
    const output = outputOf(update) ?? (this.outputSoFar?.id === id ? this.outputSoFar.text : '');
    if (status === 'completed' || status === 'failed') {
      this.calls.delete(id);
      this.state.toolEnded(id, output, status === 'failed');
    } else if (known || this.calls.size < MOST_OPEN_CALLS) {
      this.calls.set(id, call);
      if (output) this.outputSoFar = { id, text: output };
    }
  }
}
