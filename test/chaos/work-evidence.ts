// What a round with workspaces leaves for its audits. Each line that an agent writes begins with its attempt's name.
import type { TaskMessage } from '../../shared/src/dialogue.js';
import type { Evidence, History } from './audit.js';
import type { MainHistory } from './origin.js';
import type { AimedFault, PlannedWork } from './work-plan.js';

/** What hubs have acknowledged to the user about one task. */
export interface Receipt {
  id: string;
  plan: PlannedWork;
  /** One for each time that an answer was sent. */
  answers: { questionId: number; messageId: number; text: string }[];
  landing?: { id: string; isCancelled: boolean };
}

export interface WorkHistory extends History {
  /** Each attempt's `changes.patch`, by generation. */
  patches: Record<number, string | undefined>;
  /**
   * With its patch applied to its `base_commit`: the lines of the files in the patch, and of the tasks that it builds on,
   * which may have landed before. Absent if the patch does not apply.
   */
  result?: string[];
  messages: TaskMessage[];
}

export interface WorkEvidence extends Pick<Evidence, 'agents' | 'processes' | 'complaints'> {
  receipts: Receipt[];
  histories: WorkHistory[];
  landings: History[];
  main: MainHistory;
  writtenLines: string[];
  /** The answers that agents found in their prompts. */
  heardAnswers: string[];
  /** The attempts whose agent asked. Its question is that name. */
  askers: string[];
  /** The checkpoints that a hub acknowledged. */
  acknowledged: { attempt: string; patch: string; late: boolean }[];
  /** `reported` has the attempts that had ended by then. */
  wipes: { agent: string; at: number; reported: string[] }[];
  faults: Pick<AimedFault, 'kind' | 'phase'>[];
}

export const attemptName = (taskId: string, generation: number) => `${taskId}.${generation}`;
export const sourcesOf = ({ task: { spec } }: History) => [spec.follow_up_of ?? [], spec.starts_from ?? []].flat();

export function* lacks(what: string, held: readonly string[], wanted: readonly string[]) {
  const present = new Set(held);
  const missing = [...new Set(wanted)].filter((line) => !present.has(line));
  if (missing.length > 0) yield `${what}: ${missing.length} lines, such as ${missing[0]}`;
}
