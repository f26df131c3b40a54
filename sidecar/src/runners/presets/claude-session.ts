import { join } from 'node:path';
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
