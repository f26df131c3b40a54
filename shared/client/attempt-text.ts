import type { Attempt, Task } from '../src/task.js';
import { dollars } from '../src/usage.js';

/** Such as `simple (auto, 80%: the prompt is short)`. Nothing unless the task had the tier auto. */
export function assessmentText({ assessment, spec }: Task): string | undefined {
  if (!assessment) return undefined;
  const { tier, confidence, reasons } = assessment;
  const now = spec.tier === tier ? '' : `${spec.tier}, after it ran out as `;
  return `${now}${tier} (auto, ${Math.round(confidence * 100)}%: ${reasons.join('; ')})`;
}

export function correctionText({ reported_cost_usd: reported }: Attempt): string | undefined {
  if (reported === undefined) return undefined;
  return `corrected from ${reported === null ? 'unknown' : dollars(reported)}`;
}
