import { parseDuration } from '../../../shared/src/duration.js';
import { SPELLED_OUT } from '../../../shared/src/git-names.js';
import { plainAddress } from '../../../shared/src/repository.js';
import { DEFAULT_RUNNER, SHELL_RUNNER } from '../../../shared/src/statuses.js';
import { capabilitiesFor, needsCommands } from '../../../shared/src/task-fields.js';
import { listOf } from '../../../shared/src/task-rules.js';
import type { TaskInput, TaskSpec } from '../../../shared/src/task-spec.js';
import { assess } from '../../../shared/src/tier.js';
import type { StoredSpec } from './escalation.js';
import type { Gate, RuleSettings, Terms } from './model.js';

export const KEY_GATE = 'key:';
export const BATCH_GATE = 'batch:';
export const LANDING_GATE = 'land:';

/** Only a sidecar can tell which is the default branch, so the usual names share its turn. */
const LIKELY_DEFAULTS = ['HEAD', 'main', 'master'];

/** It spares landings needless rounds. What keeps two from overwriting each other is the push itself. */
function landingGate({ repo, ref = 'HEAD', branch }: NonNullable<TaskSpec['workspace']>, onto?: string): Gate {
  const name = branch ?? onto ?? ref.replace(SPELLED_OUT, '');
  return { key: `${LANDING_GATE}${plainAddress(repo)} ${LIKELY_DEFAULTS.includes(name) ? 'HEAD' : name}`, limit: 1 };
}

export function fillSpec(input: TaskInput, settings: RuleSettings): StoredSpec {
  if (input.tier === 'auto') {
    const assessment = assess(input);
    const auto = { assessment, ...(input.timeout === undefined && { agentic_timeout: settings.agentic_timeout }) };
    return { ...fillSpec({ ...input, tier: assessment.tier }, settings), auto };
  }
  const hasCommand = input.command !== undefined;
  const tier = input.tier ?? (hasCommand ? 'simple' : 'agentic');
  const defaults = {
    runner: hasCommand ? SHELL_RUNNER : DEFAULT_RUNNER,
    tier,
    timeout: tier === 'simple' ? settings.simple_timeout : settings.agentic_timeout,
    priority: 0,
    max_retries: settings.max_retries,
    retry_backoff: '1s',
    retry_exit_codes: 'any' as const,
    stuck_after: settings.stuck_after,
  };
  return Object.assign(defaults, input, { tier });
}

export function deadlinesOf({ timeout, tier, auto }: StoredSpec): Pick<Terms, 'timeoutMs' | 'agenticTimeoutMs'> {
  const agenticTimeoutMs = auto && tier === 'simple' ? parseDuration(auto.agentic_timeout ?? timeout) : undefined;
  return { timeoutMs: parseDuration(timeout), agenticTimeoutMs };
}

export function termsOf(spec: StoredSpec, ontoRef: boolean, batch?: { id: string; maxConcurrent?: number }): Terms {
  const gates: Gate[] = [];
  if (spec.concurrency) gates.push({ key: KEY_GATE + spec.concurrency.key, limit: spec.concurrency.limit ?? 1 });
  if (batch?.maxConcurrent) gates.push({ key: BATCH_GATE + batch.id, limit: batch.maxConcurrent });
  if (spec.land && spec.workspace) gates.push(landingGate(spec.workspace, spec.land.onto));
  const first = [...new Set(listOf(spec.runner))];
  const fallbacks = [...new Set(listOf(spec.fallback))].filter((name) => !first.includes(name));
  const capabilities = capabilitiesFor(spec);
  if (ontoRef && !capabilities.includes('checkpoints')) capabilities.push('checkpoints');
  return {
    stages: [first, ...fallbacks.map((name) => [name])],
    requires: spec.requires?.length ? [...new Set(spec.requires)].sort() : undefined,
    needsCommands: needsCommands(spec) || undefined,
    capabilities: capabilities.length > 0 ? capabilities : undefined,
    gates: gates.length > 0 ? gates : undefined,
    ...deadlinesOf(spec),
    maxRetries: spec.max_retries,
    backoffMs: parseDuration(spec.retry_backoff),
    retryExitCodes: spec.retry_exit_codes === 'any' ? undefined : spec.retry_exit_codes,
    stuckAfterMs: parseDuration(spec.stuck_after),
    answerWaitMs: spec.wait_for_answer === undefined ? undefined : parseDuration(spec.wait_for_answer),
    batchId: batch?.id,
    hasContext:
      Boolean(spec.depends_on?.length || spec.starts_from?.length || spec.follow_up_of || spec.land || spec.recall) ||
      undefined,
    ontoRef: ontoRef || undefined,
    type: spec.type,
    model: spec.model,
    ideaId: spec.labels?.idea_id,
  };
}

/** `termsOf` reads none of these. */
const FREE_FIELDS = new Set(['input', 'prompt', 'name', 'idempotency_key']);

function agreesWith(spec: TaskSpec, other: TaskSpec): boolean {
  for (const key in spec) {
    const field = key as keyof TaskSpec;
    if (spec[field] !== other[field] && !FREE_FIELDS.has(field)) return false;
  }
  return true;
}

/** A quick test for two tasks of one request that name no other task. It may miss equal lists and objects. */
export function haveSameTerms(one: TaskSpec, other: TaskSpec): boolean {
  return agreesWith(one, other) && agreesWith(other, one);
}

export function isFallback(terms: Terms, runner: string): boolean {
  return !terms.stages[0]?.includes(runner);
}
