import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { glob } from 'tinyglobby';
import type { Usage } from '../../../../shared/src/result.js';
import { usageOf } from './metering.js';

const TAIL_BYTES = 4 * 1024 * 1024;

/** Codex prints usage only when a turn completes, but writes it to the session's file after each request. */
export async function savedTotals(session: string, env: Record<string, string>): Promise<Usage | undefined> {
  const home = env.CODEX_HOME ?? (env.HOME && join(env.HOME, '.codex'));
  if (!home) return undefined;
  try {
    const [file] = await glob(`*/*/*/rollout-*-${session}.jsonl`, { cwd: join(home, 'sessions'), absolute: true });
    if (!file) return undefined;
    const tail = await text(createReadStream(file, { start: Math.max(0, (await stat(file)).size - TAIL_BYTES) }));
    const whole = tail.split('\n').slice(0, -1);
    const last = whole.findLast((line) => line.includes('"total_token_usage":{'));
    const totals = last && JSON.parse(last).payload.info.total_token_usage;
    return totals && usageOf(totals.input_tokens, totals.cached_input_tokens, totals.output_tokens);
  } catch {
    // The file's format is Codex's own affair, and may change.
    return undefined;
  }
}
