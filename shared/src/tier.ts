// `tier: auto`. A wrong "simple" costs one cheap attempt, after which the task carries on as agentic.
import { z } from 'zod';

export const TIERS = ['simple', 'agentic'] as const;
export type Tier = (typeof TIERS)[number];

export const assessmentSchema = z.object({
  tier: z.enum(TIERS).describe('What the rules picked. spec.tier is what the task runs as now'),
  confidence: z.number().describe('From 0.5 to 0.95: how far the signs agree. It is not a measured probability'),
  reasons: z.array(z.string()),
});
export type Assessment = z.infer<typeof assessmentSchema>;

const READ_LENGTH = 4_000;
const SHORT_LENGTH = 200;
const LONG_LENGTH = 800;

const SMALL_EDIT =
  /\b(?:typos?|spelling|wording|rename|bump|reformat|whitespace|comments?|docstrings?|changelog|readme|copyright|unused imports?|one-line)\b/i;
const READING = /^\W*(?:what|where|which|how many|list|summari[sz]e|explain|count|print|show)\b/i;
const LARGE_JOB =
  /\b(?:implement|build|design|redesign|refactor|rewrite|migrate|port|integrate|optimi[sz]e|architecture|feature|add support)\b/i;
const UNKNOWN_CAUSE =
  /\b(?:debug|investigate|diagnose|why|root cause|flaky|race|deadlock|leaks?|crash(?:es)?|hangs?|regression|vulnerabilit(?:y|ies))\b/i;
const WIDE =
  /\b(?:across|throughout|everywhere|codebase|(?:all|every|each) (?:the )?(?:files?|modules?|packages?|callers?|services?))\b/i;
const STEP = /^[ \t]*(?:[-*]|\d+[.)])[ \t]/gm;

const quoted =
  (pattern: RegExp, what: string) =>
  (text: string): string | undefined => {
    const found = pattern.exec(text)?.[0].replace(/^\W+/, '');
    return found && `${what} ("${found}")`;
  };

/** A weight above zero speaks for agentic. */
const SIGNS: [weight: number, find: (text: string) => string | false | undefined][] = [
  [-2, quoted(SMALL_EDIT, 'it names a small edit')],
  [-2, quoted(READING, 'it asks for an answer')],
  [-1, (text) => text.length <= SHORT_LENGTH && 'the prompt is short'],
  [3, quoted(LARGE_JOB, 'it names a large job')],
  [3, quoted(UNKNOWN_CAUSE, 'a cause must be found')],
  [3, quoted(WIDE, 'it spans many files')],
  [2, (text) => (text.match(STEP)?.length ?? 0) >= 3 && 'it lists several steps'],
  [2, (text) => text.length > LONG_LENGTH && 'the prompt is long'],
];
/** Shortness alone says little: "Fix the login" is short. */
const WHEN_IN_DOUBT = 1;

export function assess({ prompt = '', command }: { prompt?: string; command?: unknown }): Assessment {
  if (command !== undefined) return { tier: 'simple', confidence: 0.95, reasons: ['it is a command'] };
  const text = prompt.slice(0, READ_LENGTH);
  const found = SIGNS.map(([weight, find]) => ({ weight, reason: find(text) })).filter(({ reason }) => reason);
  const score = found.reduce((sum, { weight }) => sum + weight, WHEN_IN_DOUBT);
  const tier = score < 0 ? 'simple' : 'agentic';
  const reasons = found.filter(({ weight }) => weight < 0 === score < 0).map(({ reason }) => reason as string);
  const confidence = Math.min(95, 50 + 15 * Math.abs(score)) / 100;
  return {
    tier,
    confidence,
    reasons: reasons.length > 0 ? reasons : ['nothing in the prompt marks it as a small job'],
  };
}
