// What a task with a verdict adds to the outcomes. It is derived whenever the task's row is written, so no rule has to
// keep it right, and stored beside the state so that a reader of thousands parses little.
import type { Review } from '../../../../shared/src/attention.js';
import type { TaskRecord } from '../../core/model.js';
import { modelOf } from '../../core/telemetry.js';

/** Stored as JSON. */
export interface JudgedStep {
  verdict: Review['verdict'];
  /** The later step that was given the verdict. */
  through?: string;
  /** The landing that put it on a branch. */
  landing?: string;
  /** It failed or was cancelled, so accepting it only dismisses it. */
  unfinished?: true;
  runner: string;
  model?: string;
  /** Absent when unknown. */
  usd?: number;
  lacksCost?: true;
}

/** When it was last given a verdict, or landed. Null for a task that has no part in the outcomes. */
export function judgedAt({ runner, state: { review, landed, lands } }: TaskRecord): number | null {
  if (!(review || landed) || lands || runner === null) return null;
  return Math.max(review?.at ?? 0, landed?.at ?? 0);
}

/** For a task that has a `judgedAt`. */
export function judgedStep(task: TaskRecord): JudgedStep {
  const { review, landed, usage } = task.state;
  const isFinished = landed || task.status === 'completed' || task.status === 'partial_pass';
  return {
    verdict: review?.verdict ?? 'accepted',
    through: review?.through,
    landing: landed?.landing_id,
    unfinished: isFinished ? undefined : true,
    runner: task.runner as string,
    model: modelOf(task),
    usd: usage?.priced ? usage.usd : undefined,
    lacksCost: usage?.unpriced ? true : undefined,
  };
}
