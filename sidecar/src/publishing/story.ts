import type { Story } from '../../../shared/src/landing.js';
import type { AttemptReport } from '../../../shared/src/result.js';
import { commandText } from '../../../shared/src/shell.js';
import type { Assignment } from '../attempt/attempt.js';

/** Far more than is ever shown, so that no secret is cut in two before it is masked. */
const TEXT_LENGTH = 32_000;

/** The story up to this attempt. `told` is the hub's, which ends with the task as it was before the attempt ran. */
export function storyAfter({ task_id, task, spent_usd }: Assignment, report?: AttemptReport, told?: Story): Story {
  const { name = null, command, prompt = '' } = task;
  const is_command = command !== undefined;
  const ask = (is_command ? commandText(command) : prompt).slice(0, TEXT_LENGTH);
  const answer = is_command ? '' : (report?.result?.output ?? '').slice(0, TEXT_LENGTH);
  const earlier = told?.steps.filter((step) => step.task_id !== task_id) ?? [];
  const { cost_usd: own, cost_complete = typeof own === 'number' || !report?.usage } = report?.usage ?? {};
  const costs = [told ? told.cost_usd : spent_usd || null, own].filter((cost) => typeof cost === 'number');
  return {
    ...told,
    thread_id: told?.thread_id ?? task_id,
    steps: [...earlier, { task_id, name, ask, answer, is_command }],
    cost_usd: costs.length > 0 ? costs.reduce((sum, cost) => sum + cost) : null,
    cost_complete: cost_complete && told?.cost_complete !== false,
  };
}
