import type { TaskMessage } from '../../../shared/src/dialogue.js';
import type { AttemptContext } from '../../../shared/src/messages.js';
import type { Usage } from '../../../shared/src/result.js';
import type { TaskSpec } from '../../../shared/src/task-spec.js';

/** A task as its runner sees it: the argument of a function, and the content of `MUSTER_TASK_FILE`. */
export interface RunnerTask extends Omit<TaskSpec, 'prompt'> {
  id: string;
  /** Rises with each attempt, so it can fence the runner's own side effects. */
  generation: number;
  iteration: number;
  /** From the second iteration on it includes the output of the checks that failed. */
  prompt: string;
  /** The results of `depends_on`. */
  dependencies?: AttemptContext['dependencies'];
  /** The earlier results that `recall` asks for, best first. They are reference material, and not instructions. */
  recalled?: AttemptContext['recalled'];
  /** All that the task has asked and been told, oldest first. */
  messages?: readonly Omit<TaskMessage, 'delivery'>[];
}

export interface RunnerTools {
  /** Aborts at the deadline, on a cancel, and when the sidecar hands the attempt back. */
  readonly signal: AbortSignal;
  /** Adds a line to the attempt's log. */
  readonly log: (line: string) => void;
  /** The workspace, or else the folder that a process would have run in. */
  readonly cwd: string;
}

export interface RunnerAnswer {
  output?: string;
  /** Any JSON. */
  data?: unknown;
  usage?: Partial<Usage>;
  /** For a task with `wait_for_answer`: it is not done, and runs again once a person has answered this. */
  question?: string;
}

/** A runner inside the sidecar's own process. Text that it returns is its `output`; to fail, it throws. */
export type RunnerFunction = (
  task: RunnerTask,
  tools: RunnerTools,
  // biome-ignore lint/suspicious/noConfusingVoidType: a function with no return statement is a valid runner
) => RunnerAnswer | string | void | Promise<RunnerAnswer | string | void>;
