import type { Policy } from '../../detection/policy.js';
import type { Fence } from '../../sandbox/fence.js';
import type { RunnerSettings } from '../../settings/runner-settings.js';
import type { Access, Outside, Variables } from '../presets/access/access.js';
import type { Fault } from '../presets/faults.js';
import type { Metered } from '../presets/metering.js';
import type { Program } from '../presets/preset.js';
import type { RunState } from '../presets/run-state.js';
import type { ToolServer } from '../runner.js';
import type { Headway } from './headway.js';

export interface Start {
  settings: RunnerSettings;
  model?: string;
  askTool?: ToolServer;
  /** The environment that the agent would get. */
  env: Variables;
  isSandboxed: boolean;
  /** Writes a file for the agent to read, and returns its path. A probe has none. */
  hand?(name: string, text: string): string;
}

/** A piece of a message that is not the model's: a `note` of the agent's own, or what reads like its report of a fault. */
export type Aside = 'note' | Fault;

/** Reads what one agent tells beside the protocol, which has no word for a failed request or a retry. */
export interface Signs {
  notification?(method: string, params: unknown): void;
  stderr?(line: string): void;
  /** Undefined for the model's words. */
  aside?(piece: string): Aside | undefined;
  permissionRequested?(): void;
  /** Why the turn failed, although the agent says that it ended. */
  fault?(): Fault | undefined;
  /** Why the model ended its last response, in the provider's word. */
  finishReason?: string;
  /** How many requests the agent itself has begun, for one that repeats a broken request without a word. */
  requests?: number;
}

/** What an agent has saved of a session. */
export interface Records {
  totals: Metered;
  /** The HTTP status of the error that ended its last turn. */
  status?: number;
  finishReason?: string;
}

/** What differs between agents that speak the Agent Client Protocol. */
export interface AcpPreset extends Program {
  /** Where it differs from that of the other coding agents. */
  policy?: Partial<Policy>;
  start(start: Start): { args: string[]; env?: Variables };
  /** `start` hands it the model and the tool for asking, so the protocol does not. */
  takesFlags?: boolean;
  /** What it looks for in the `_meta` of the client's capabilities. */
  extensions?: Record<string, unknown>;
  /** The lines of the log that it writes to standard error. That is then left out of the task's log. */
  logLine?: RegExp;
  /** Call it before the agent starts. Returns what undoes the agent's own edits of the folder, once it has started. */
  guardFiles?(folder: string, fence: Fence | undefined): () => void;
  read(state: RunState, headway: Headway): Signs;
  /** For an agent whose `usage` in the protocol is not that of the whole turn: a command that prints its records. */
  records?: { args(session: string): string[]; parse(printed: string): Records | undefined };
  /** How it reaches `model` from Muster's sandbox. It throws if its login does not work there. */
  access?(outside: Outside, model: string | undefined): Access;
}
