// Claude Code's figures, which have the same shapes in its events and in its session's file.
import type { Usage } from '../../../../shared/src/result.js';
import { NO_USAGE } from '../../../../shared/src/usage.js';
import { addMetered, count, usageOf, usageSince, withCacheWrites } from './metering.js';

export type Tokens = Partial<
  Record<`${'input' | 'cache_read_input' | 'cache_creation_input' | 'output'}_tokens`, number>
>;
export type ModelUsage = Record<string, Record<string, number>>;

export interface MeteredMessage {
  id?: string;
  usage?: Tokens;
}

export const MAX_MESSAGES = 1_000;

/** Claude counts cached input beside the rest, and Muster within it. */
export function fromTokens(tokens: Tokens): Usage {
  const cached = count(tokens.cache_read_input_tokens);
  const input = count(tokens.input_tokens) + count(tokens.cache_creation_input_tokens) + cached;
  return withCacheWrites(usageOf(input, cached, tokens.output_tokens), tokens.cache_creation_input_tokens);
}

export function fromModels(models: ModelUsage): Usage {
  return Object.values(models)
    .map((model) => {
      const input =
        count(model.inputTokens) + count(model.cacheCreationInputTokens) + count(model.cacheReadInputTokens);
      const usage = usageOf(input, model.cacheReadInputTokens, model.outputTokens, model.costUSD);
      return withCacheWrites(usage, model.cacheCreationInputTokens);
    })
    .reduce(addMetered, NO_USAGE);
}

/** Counts each message once, however often it is repeated as it grows. */
export class MessageTally {
  private readonly messages = new Map<string, Usage>();

  /** Returns what the message adds. */
  add({ id = '', usage }: MeteredMessage): Usage | undefined {
    if (!usage) return undefined;
    const now = fromTokens(usage);
    const before = this.messages.get(id);
    if (before && before.output_tokens > now.output_tokens) return undefined;
    this.messages.set(id, now);
    if (this.messages.size > MAX_MESSAGES) this.messages.delete(this.messages.keys().next().value ?? '');
    return usageSince(before, now);
  }
}
