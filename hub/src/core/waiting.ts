import { shortId } from '../../../shared/client/short-id.js';
import { capabilityRule } from '../../../shared/src/capabilities.js';
import { firstFew } from '../../../shared/src/first-few.js';
import { DEFAULT_RUNNER, LANDING_RUNNER, SANDBOX_TAG, SHELL_RUNNER } from '../../../shared/src/statuses.js';
import type { Failure, Waiting } from '../../../shared/src/task.js';
import { dollars } from '../../../shared/src/usage.js';
import { batchOf, hasReachedCap, spentBy } from './cap.js';
import type { Snapshot } from './change.js';
import { circuitOf } from './circuit.js';
import type { AgentRecord, Gate, TaskRecord, Terms } from './model.js';
import type { Needs } from './needs.js';
import type { Pair, Plan, Planned } from './routes.js';
import { hasTags, isOverBudget, lackedCapabilities, planOf, rosterOf, whyIdle } from './routing.js';
import { BATCH_GATE, KEY_GATE, LANDING_GATE } from './terms.js';
import { isoTime } from './views.js';

export const NAMES_SHOWN = 3;

const some = (names: readonly string[], separator?: string, total?: number): string =>
  firstFew(names, NAMES_SHOWN, separator, total);

function describeRunners(runners: readonly string[]): string {
  if (runners.includes(SHELL_RUNNER)) return 'allows commands; start one with allow_commands';
  if (runners.includes(LANDING_RUNNER)) {
    return 'takes landings; start one, or "muster dev", with "--land main". For pull requests, give one a "forge"';
  }
  if (runners.length === 1 && runners[0] === DEFAULT_RUNNER) return 'has a wake_command';
  return `offers the runner ${runners.map((name) => `"${name}"`).join(' or ')}`;
}

function whyNotThere(agent: AgentRecord, needs: Needs): string {
  const [lacked] = lackedCapabilities(agent, needs);
  if (lacked)
    return `${agent.name}: upgrade it, since the task needs a sidecar that ${capabilityRule(lacked).does} (${lacked})`;
  const runners = needs.stages.flat();
  const broken = agent.offers.find((offer) => runners.includes(offer.name) && offer.available === false);
  const unavailable = broken && `${broken.name} is unavailable (${broken.reason ?? 'no reason given'})`;
  return `${agent.name}: ${whyIdle(agent) ?? unavailable ?? 'the task could not start there before'}`;
}

function whyNoSandbox(offering: readonly AgentRecord[]): string {
  const names = some(offering.map(({ name }) => name));
  return `It requires a sandbox (${SANDBOX_TAG}), and no online sidecar with its runner has one for all of its runners. Start ${names} with --sandbox, or add a sidecar that has it`;
}

/** Narrows the online agents need by need, and names the need that leaves none. */
function whyNoAgent(online: readonly AgentRecord[], needs: Needs): string {
  const runners = needs.stages.flat();
  if (online.length === 0) return 'No sidecar is online; start one';
  const offering = online.filter((agent) => agent.offers.some((offer) => runners.includes(offer.name)));
  const tagged = (offering.length > 0 ? offering : online).filter((agent) => hasTags(agent, needs));
  if (tagged.length === 0) {
    const otherTags = { ...needs, requires: needs.requires?.filter((tag) => tag !== SANDBOX_TAG) };
    const lackOnlySandbox = offering.filter((agent) => hasTags(agent, otherTags));
    if (lackOnlySandbox.length > 0) return whyNoSandbox(lackOnlySandbox);
    const tags = (needs.requires ?? []).map((tag) => JSON.stringify(tag)).join(' and ');
    return `No online sidecar has the tag ${tags} and ${describeRunners(runners)}`;
  }
  if (offering.length === 0) return `No online sidecar ${describeRunners(runners)}`;
  const allowing = tagged.filter((agent) => agent.allowCommands || !needs.needsCommands);
  if (allowing.length === 0) {
    return 'No online sidecar with its runner has allow_commands, which setup, verify, env, cwd and a local repository need';
  }
  const reasons = allowing.map((agent) => whyNotThere(agent, needs));
  return `No online sidecar can take it now. ${some(reasons, '; ')}`;
}

function describeCircuit({ agent, offer }: Pair): string {
  const circuit = circuitOf(agent, offer);
  const when = circuit?.retryAt === undefined ? 'while a trial runs' : `until ${isoTime(circuit.retryAt)}`;
  return `${offer.name} on ${agent.name} ${when} (${circuit?.reason})`;
}

function describeGate({ key, limit }: Gate): string {
  if (key.startsWith(BATCH_GATE)) return `Its batch is at its max_concurrent of ${limit}`;
  if (key.startsWith(LANDING_GATE)) return 'Another landing on its branch is under way';
  return `The concurrency key ${JSON.stringify(key.slice(KEY_GATE.length))} is at its limit of ${limit}`;
}

function describeSlots({ pairs }: Plan): string {
  const names = new Set(pairs.slice(0, 100).map(({ agent }) => (agent.session ? agent.name : `${agent.name} (away)`)));
  return `Waiting for a free slot on ${some([...names])}`;
}

/** Whether `whyKindWaits` would say `no_agent`. It words nothing, so it is quick. */
export function lacksAgent(snapshot: Snapshot, kind: Planned): boolean {
  if (snapshot.meta.paused || isOverBudget(snapshot, kind.needs)) return false;
  const { pairs, behindCircuit } = planOf(snapshot, kind);
  return pairs.length + behindCircuit.length === 0;
}

export function whyKindWaits(snapshot: Snapshot, kind: Planned, gates?: readonly Gate[]): Waiting {
  if (snapshot.meta.paused) return { reason: 'paused', message: 'The queue is paused' };
  if (isOverBudget(snapshot, kind.needs)) {
    return {
      reason: 'budget',
      message: `This month's budget is spent; raise it with "muster budget --monthly USD", or wait for the next`,
    };
  }
  const plan = planOf(snapshot, kind);
  if (plan.behindCircuit.length > 0) {
    plan.explanation ??= `The circuit is open for ${some(plan.behindCircuit.map(describeCircuit), '; ')}`;
    return { reason: 'circuit_open', message: plan.explanation };
  }
  if (plan.pairs.length === 0) {
    plan.explanation ??= whyNoAgent(rosterOf(snapshot).present, kind.needs);
    return { reason: 'no_agent', message: plan.explanation };
  }
  const gate = snapshot.fleet.fullGate(gates);
  if (gate) return { reason: 'concurrency', message: describeGate(gate) };
  plan.explanation ??= describeSlots(plan);
  return { reason: 'no_free_slot', message: plan.explanation };
}

/** For a task that has not been submitted. To wait for a free slot is no obstacle. */
export function whyNoneWouldTake(snapshot: Snapshot, terms: Terms): Waiting | null {
  const { stages, requires, needsCommands, capabilities } = terms;
  const waiting = whyKindWaits(snapshot, { needs: { stages, requires, needsCommands, capabilities } });
  return waiting.reason === 'no_free_slot' ? null : waiting;
}

/** The tasks that `whyTaskWaits` names, if they are loaded. */
export function namedInWaiting({ status, state: { waitsFor, awaitsStopOf } }: TaskRecord): number[] {
  if (status !== 'queued') return [];
  return waitsFor?.slice(0, NAMES_SHOWN) ?? (awaitsStopOf === undefined ? [] : [awaitsStopOf]);
}

function nameOf({ tasks }: Snapshot, seq: number): string {
  const task = tasks.get(seq);
  if (!task) return 'another task';
  return task.state.name === undefined ? `task ${shortId(task.id)}` : JSON.stringify(task.state.name);
}

/** A forge's rate limit can mean an hour's wait, which the code alone does not explain. */
const causeOf = ({ code, message }: Failure): string => (code === 'forge_unavailable' ? `: ${message}` : '');

/** Derived when read, so that it is never out of date. */
export function whyTaskWaits(snapshot: Snapshot, task: TaskRecord): Waiting | null {
  if (task.status !== 'queued') return null;
  const { waitsFor, awaitsStopOf, notBefore, failure, question } = task.state;
  if (question) {
    const how = `Answer with "muster tell ${shortId(task.id)} TEXT"`;
    const message = `It has asked a question. ${how}, or it goes on by its own judgement at ${isoTime(question.expiresAt)}`;
    return { reason: 'question', message };
  }
  if (waitsFor) {
    const names = waitsFor.slice(0, NAMES_SHOWN).map((seq) => nameOf(snapshot, seq));
    const total = waitsFor.length + (task.state.moreWaits ?? 0);
    return { reason: 'dependency', message: `Waiting for ${some(names, ', ', total)}, which it depends on` };
  }
  if (awaitsStopOf !== undefined) {
    return {
      reason: 'dependency',
      message: `Waiting for ${nameOf(snapshot, awaitsStopOf)}, which it follows, to stop and save its work`,
    };
  }
  if (notBefore !== undefined && notBefore > snapshot.now) {
    return failure
      ? { reason: 'backoff', message: `Retrying at ${isoTime(notBefore)} after ${failure.code}${causeOf(failure)}` }
      : { reason: 'scheduled', message: `Scheduled for ${isoTime(notBefore)}` };
  }
  const batch = batchOf(snapshot, task);
  if (batch && hasReachedCap(batch)) {
    const spent = `Its batch has cost ${dollars(spentBy(batch))}, and its max_cost_usd is ${batch.state.maxCostUsd}`;
    const how = `Raise that with "muster budget --batch ${shortId(batch.id)} USD"`;
    return { reason: 'budget', message: `${spent}. ${how}` };
  }
  if (task.state.awaitsRoom) {
    const message =
      'The waiting tasks have more different concurrency keys and tags than the hub has memory for. Let them run, cancel some, or give the hub a larger heap';
    return { reason: 'no_free_slot', message };
  }
  return whyKindWaits(snapshot, snapshot.routes.kindOf(task), task.terms.gates);
}
