// Joins the tasks that have a verdict into changes, and sums those for each runner and model.
import type { OutcomeFigures, Outcomes } from '../../../../shared/src/outcomes.js';
import { roundUsd } from '../../../../shared/src/usage.js';
import type { JudgedStep } from '../commit/judged-step.js';

const MOST_MODELS = 50;

export interface Step extends JudgedStep {
  seq: number;
  id: string;
  followedSeq: number | null;
}

/** The steps of one change, the last one first. That one decides its verdict, its runner and its model. */
type Steps = [last: Step, ...earlier: Step[]];

function joinSteps(steps: readonly Step[]): Steps[] {
  const changes: Steps[] = [];
  /** By the id of a step, of a landing, or of a later task that gave its verdict and is not among `steps`. */
  const byId = new Map<string | undefined, Steps>();
  const byFollowedSeq = new Map<number, Steps>();

  function laterChange({ seq, verdict, through, landing }: Step): Steps | undefined {
    const covering = byId.get(through);
    // What has landed is finished, and what follows it is a new change. Work that is landed twice has a new landing.
    if (landing) return byId.get(landing) ?? (covering?.[0].landing ? covering : undefined);
    const later = covering ?? byFollowedSeq.get(seq);
    // Rejecting a follow-up takes nothing from work that was accepted before.
    return verdict === 'accepted' && later?.[0].verdict === 'rejected' ? undefined : later;
  }

  // A task is submitted after those that it builds on.
  for (const step of steps.toSorted((first, second) => second.seq - first.seq)) {
    let change = laterChange(step);
    if (change) change.push(step);
    else {
      change = [step];
      changes.push(change);
    }
    for (const id of [step.id, step.landing, step.through]) if (id && !byId.has(id)) byId.set(id, change);
    // Of several follow-ups, one that was accepted takes the step.
    if (step.followedSeq !== null && byFollowedSeq.get(step.followedSeq)?.[0].verdict !== 'accepted') {
      byFollowedSeq.set(step.followedSeq, change);
    }
  }
  return changes;
}

function isAccepted(change: Steps): boolean {
  return change[0].verdict === 'accepted' && change.some((step) => step.verdict === 'accepted' && !step.unfinished);
}

function figuresOf(changes: readonly Steps[]): OutcomeFigures {
  const accepted = changes.filter(isAccepted);
  const steps = changes.flat();
  const isPriced = steps.some(({ usd }) => usd !== undefined);
  const usd = steps.reduce((sum, step) => sum + (step.usd ?? 0), 0);
  return {
    accepted: accepted.length,
    landed: accepted.filter(([last]) => last.landing).length,
    rejected: changes.filter(([last]) => last.verdict === 'rejected').length,
    cost_usd: isPriced ? roundUsd(usd) : null,
    cost_per_accepted_usd: isPriced && accepted.length > 0 ? roundUsd(usd / accepted.length) : null,
    ...(isPriced && steps.some(({ lacksCost }) => lacksCost) && { cost_complete: false }),
  };
}

export function sumOutcomes(steps: readonly Step[]): Outcomes {
  const changes = joinSteps(steps);
  const groups = new Map<string, { runner: string; model: string | null; members: Steps[] }>();
  for (const change of changes) {
    const [{ runner, model = null }] = change;
    const key = JSON.stringify([runner, model]);
    const group = groups.get(key) ?? { runner, model, members: [] };
    group.members.push(change);
    groups.set(key, group);
  }
  const rows = [...groups]
    .sort(([first], [second]) => (first < second ? -1 : 1))
    .map(([, { members, ...names }]) => ({ ...names, ...figuresOf(members) }))
    .filter(({ accepted, rejected, cost_usd }) => accepted + rejected > 0 || cost_usd)
    .sort((first, second) => (second.cost_usd ?? -1) - (first.cost_usd ?? -1));
  return {
    by_model: rows.slice(0, MOST_MODELS),
    omitted: Math.max(0, rows.length - MOST_MODELS),
    total: figuresOf(changes),
  };
}
