import type { RunRequest, RunResult } from '../runner.js';
import type { FaultKind } from './faults.js';

export interface AgentRequest extends RunRequest {
  /** The task that used `session` last, and what to say instead of `prompt` if it can be resumed. */
  resume?: { holder: string; prompt: string };
  /** Put `schema` into the prompt, and do not hand it to the CLI. */
  withholdSchema?: boolean;
}

export interface AgentRun extends RunResult {
  invocation?: { argv: string[]; version: string | null };
  fault?: FaultKind;
}
