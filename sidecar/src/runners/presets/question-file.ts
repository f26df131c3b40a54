import { existsSync } from 'node:fs';
import { type Clock, every } from '../../../../shared/src/clock.js';
import type { Executor } from '../../execution/executor.js';
import { takeResultFile } from '../command-runner.js';
import type { RunRequest, RunResult } from '../runner.js';

const LOOK_EVERY_MS = 1_000;

/** For a CLI that can be given no tool, and writes its question to the result file as a command does. */
export async function withQuestionFile(
  running: Promise<RunResult>,
  { onAsking }: RunRequest,
  executor: Executor,
  clock: Clock,
): Promise<RunResult> {
  const looking = every(clock, LOOK_EVERY_MS, () => existsSync(executor.resultFile) && onAsking?.());
  const run = await running.finally(() => looking.cancel());
  const { question, warnings = [] } = (await takeResultFile(executor)) ?? {};
  return { ...run, question, warnings: [...(run.warnings ?? []), ...warnings] };
}
