import { readFileSync, realpathSync, statSync } from 'node:fs';
import { join, relative } from 'node:path';
import type { Usage } from '../../../../shared/src/result.js';
import { NO_USAGE } from '../../../../shared/src/usage.js';
import { fromModels, MessageTally, type MeteredMessage, type ModelUsage } from './claude-usage.js';
import { addMetered, usageSince } from './metering.js';
import type { SessionFormat, SessionMeter } from './preset.js';
import { entryWith } from './session-file.js';

interface Entry {
  type?: string;
  message?: MeteredMessage;
  modelUsage?: ModelUsage;
}

const MARKS = ['"usage"', '"cost-state"'];
const SAVED_OUTPUT = /^[^/]+\/[^/]+\/tool-results\/[^/]+$/;
const LARGEST_SAVED_OUTPUT_BYTES = 8 * 1024 * 1024;

/** Claude Code writes its totals as it exits. Those of a run that was killed show only in the messages. */
class ClaudeMeter implements SessionMeter {
  totals?: Usage;
  private readonly messages = new MessageTally();
  private sinceTotals?: Usage;

  constructor(private readonly before: Usage | undefined) {}

  get used(): Usage | undefined {
    const settled = this.totals && usageSince(this.before, this.totals);
    return settled && this.sinceTotals ? addMetered(settled, this.sinceTotals) : (settled ?? this.sinceTotals);
  }

  read(line: Buffer): void {
    const { type, message, modelUsage } = entryWith<Entry>(line, MARKS) ?? {};
    if (type === 'cost-state' && modelUsage) {
      this.totals = fromModels(modelUsage);
      this.sinceTotals = undefined;
    } else if (type === 'assistant' && message) {
      const added = this.messages.add(message);
      if (added) this.sinceTotals = addMetered(this.sinceTotals ?? NO_USAGE, added);
    }
  }
}

export const claudeSessions: SessionFormat = {
  home: (env) => env.CLAUDE_CONFIG_DIR || (env.HOME && join(env.HOME, '.claude')),
  pattern: (id) => `projects/*/${id}.jsonl`,
  // It finds a session in any project's folder, and goes on writing there.
  nameFor: (id) => `projects/muster/${id}.jsonl`,
  meter: (before) => new ClaudeMeter(before),
};

/**
 * Of a long output Claude Code prints only the beginning, and names a file with all of it. It is read only where the
 * CLI keeps such files: the sidecar may see files that a CLI in a container, or with few tools, must not.
 */
export function savedOutput(path: string | undefined, env: Record<string, string>): string | undefined {
  const home = claudeSessions.home(env);
  if (!path || !home) return undefined;
  try {
    const file = realpathSync(path);
    const name = relative(realpathSync(join(home, 'projects')), file);
    if (name.startsWith('../') || !SAVED_OUTPUT.test(name)) return undefined;
    const stats = statSync(file);
    return stats.isFile() && stats.size <= LARGEST_SAVED_OUTPUT_BYTES ? readFileSync(file, 'utf8') : undefined;
  } catch {
    // The CLI may run in a container, or on another machine.
    return undefined;
  }
}
