import type { Usage as Reported } from '@agentclientprotocol/sdk/unstable';
import { count, type Metered, tokensIn, usageOf, withCacheWrites } from '../presets/metering.js';

/**
 * Undefined if the agent named no tokens. Agents differ in whether their input includes the cache, and their output the
 * thinking, but the total tells.
 */
export function usageIn(reported: Partial<Reported> | null | undefined): Metered | undefined {
  const [input, output] = [count(reported?.inputTokens), count(reported?.outputTokens)];
  const [read, written] = [count(reported?.cachedReadTokens), count(reported?.cachedWriteTokens)];
  const beyond = count(reported?.totalTokens) - input - output;
  const cacheApart = beyond >= read + written || read + written > input ? read + written : 0;
  const thought = count(reported?.thoughtTokens);
  const thoughtApart = beyond - cacheApart >= thought ? thought : 0;
  const usage = withCacheWrites(usageOf(input + cacheApart, read, output + thoughtApart), written);
  return tokensIn(usage) > 0 ? usage : undefined;
}
