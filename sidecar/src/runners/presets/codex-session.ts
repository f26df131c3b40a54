import { join } from 'node:path';
import type { Usage } from '../../../../shared/src/result.js';
import { NO_USAGE } from '../../../../shared/src/usage.js';
import { addMetered, usageOf, usageSince, withCacheWrites } from './metering.js';
import type { SessionFormat, SessionMeter } from './preset.js';
import { entryWith } from './session-file.js';

export type CodexTokens = Record<string, number>;

interface Entry {
  type?: string;
  payload?: { usage?: CodexTokens; info?: { total_token_usage?: CodexTokens } | null; thread_settings?: unknown };
}

const MARKS = ['"token_usage_record"', '"total_token_usage"'];
const SETTINGS_MARKS = ['"session_meta"', '"thread_settings"'];
const BEGAN_AT = /rollout-((\d{4})-(\d\d)-(\d\d)T\d\d-\d\d-\d\d)-/;

export const fromTokens = (tokens: CodexTokens): Usage =>
  withCacheWrites(
    usageOf(tokens.input_tokens, tokens.cached_input_tokens, tokens.output_tokens),
    tokens.cache_write_input_tokens,
  );

/**
 * Codex records each answer's tokens at once, but adds them to its totals only when the answer's tools have ended. If it
 * is killed in between, the totals lack that answer for good.
 */
class CodexMeter implements SessionMeter {
  totals?: Usage;
  private recorded?: Usage;

  constructor(private readonly before: Usage | undefined) {}

  get used(): Usage | undefined {
    return this.recorded ?? (this.totals && usageSince(this.before, this.totals));
  }

  read(line: Buffer): void {
    const { type, payload } = entryWith<Entry>(line, MARKS) ?? {};
    const totals = payload?.info?.total_token_usage;
    if (totals) this.totals = fromTokens(totals);
    if (type === 'token_usage_record' && payload?.usage) {
      this.recorded = addMetered(this.recorded ?? NO_USAGE, fromTokens(payload.usage));
    }
  }
}

/**
 * A session names its provider and its permissions, and Codex goes on with those, or refuses if it lacks the provider.
 * In a sandbox both differ. Without them, it takes those that it has here.
 */
function withoutSettings(line: string): string {
  const entry = entryWith<Entry>(line, SETTINGS_MARKS);
  if (entry?.payload?.thread_settings) return '';
  if (entry?.type !== 'session_meta') return line;
  return `${JSON.stringify({ ...entry, payload: { ...entry.payload, model_provider: undefined } })}\n`;
}

export const codexSessions: SessionFormat = {
  home: (env) => env.CODEX_HOME || (env.HOME && join(env.HOME, '.codex')),
  pattern: (id) => `sessions/*/*/*/rollout-*-${id}.jsonl`,
  nameFor(id: string, earlierName: string): string {
    const [, time = '2000-01-01T00-00-00', year = '2000', month = '01', day = '01'] = BEGAN_AT.exec(earlierName) ?? [];
    return `sessions/${year}/${month}/${day}/rollout-${time}-${id}.jsonl`;
  },
  restoredLine: withoutSettings,
  meter: (before) => new CodexMeter(before),
  printsUsageLate: true,
};
