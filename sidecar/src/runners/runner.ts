import type { SavedSession } from '../../../shared/src/checkpoint.js';
import type { ReportedFailure, Usage, Warning } from '../../../shared/src/result.js';
import type { Tier } from '../../../shared/src/tier.js';
import type { TranscriptEntry } from '../../../shared/src/transcript.js';
import type { Attempt } from '../attempt/attempt.js';
import type { DataLimit } from '../attempt/data-limits.js';
import type { Policy } from '../detection/policy.js';
import type { Executor } from '../execution/executor.js';
import type { Masker } from '../output/masker.js';
import type { Processes } from '../process/types.js';
import type { Provider, ProviderRequest } from '../sandbox/network/provider.js';
import type { Sandbox } from '../sandbox/sandbox.js';
import type { RunnerTask } from '../settings/runner-function.js';
import type { RunnerSettings } from '../settings/runner-settings.js';
import type { GrowingSession, RestingSession } from './local-session.js';

/** What a kind of runner can do and needs. The steps ask this, and never which runner it is. */
export interface Abilities {
  /** Its input is a prompt, so it takes notes, feedback from checks, and a request to answer again. Else it is data. */
  takesPrompts: boolean;
  /** It knows only what its prompt says, so it is told there of the task file. */
  readsOnlyPrompt: boolean;
  /** It can be given a `ToolServer`. */
  takesTools: boolean;
  /** It changes the folder that it runs in, so it is never left in the one where the sidecar was started. */
  editsFolder: boolean;
  /** It starts no process, and may run thousands of times a second. */
  isInProcess: boolean;
  /** Its failures speak of the machine, so a circuit breaker may rest it. */
  hasCircuit: boolean;
  /** Defaults, which its settings override. */
  policy: Policy;
  slots?: number;
  /** How to make it report a cost, as a sentence. */
  costAdvice: string;
}

export const ASK_TOOL = 'ask_person';

/** An MCP server on standard input and output, as an agent starts it: in a sandbox, with the paths that hold there. */
export interface ToolServer {
  name: string;
  /** The name of its one tool. */
  tool: string;
  command: string;
  args: string[];
}

/** One run of a runner. */
export interface RunRequest {
  /** With the prompt and the iteration of this run. */
  task: RunnerTask;
  folder: string;
  policy: Policy;
  /** A session to resume, the task that used it last, and what to say instead of the prompt if it can be resumed. */
  resume?: { session: string; holder: string; prompt: string };
  /** The JSON Schema of the answer. */
  schema?: Record<string, unknown>;
  /** Put `schema` into the prompt, and do not hand it to the CLI. */
  withholdSchema?: boolean;
  /** What is left of the task's cost limit. */
  budgetUsd?: number;
  /** The tool for asking a person, which the agent may use without being asked for permission. */
  askTool?: ToolServer;
  /**
   * Takes the function that is called when the run must make way for a person's word. It should then stop once it is in
   * no tool call, or at the second call, which has `isOverdue`. A runner that cannot be stopped runs to its end.
   */
  onGiveWay?(listener: (isOverdue: boolean) => void): void;
  /** For an agent that has no `askTool`, once it has begun to ask in another way. It should end soon. */
  onAsking?(): void;
  /** Receives what this run has used so far. */
  onUsage(usage: Usage): void;
  /** Receives the run's session as soon as it is known, if it can travel, and again whenever that changes. */
  onSession?(session: GrowingSession): void;
  /** Receives each prompt that is sent, and each whole message, thought, tool call and tool result. It masks and bounds them itself. */
  onEntry?(entry: Pick<TranscriptEntry, 'kind' | 'text' | 'tool' | 'call_id' | 'failed'>): void;
}

/** A session from a checkpoint, which a task wants to resume. */
export interface RestoreRequest {
  saved: SavedSession;
  /** Fetches its archive, and returns the path. */
  download(): Promise<string>;
  /** The task. */
  holder: string;
  folder: string;
  masker: Masker;
  signal: AbortSignal;
}

/** A run that its attempt stopped returns what it had; the attempt then sets the outcome. */
export interface RunResult {
  output: string;
  truncated?: boolean;
  exitCode?: number | null;
  data?: unknown;
  /** It gave `data` past this limit, which was left out. */
  dataPast?: DataLimit;
  /** Of this run alone. */
  usage?: Usage;
  sessionId?: string;
  /** The session as the run left it, if it can travel and is worth resuming. */
  resting?: RestingSession;
  failure?: ReportedFailure;
  /** The kind of its failure, where a step or the runner itself can do something about it. */
  fault?: 'schema_rejected' | 'schema_unmet' | 'session_missing' | 'context_full' | 'login_race';
  warnings?: Warning[];
  /** It was stopped for a person's word before it had finished. That is no failure, and its session can go on. */
  gaveWay?: boolean;
  /** Whether the model responded to the prompt at all. Absent for a runner that cannot tell. */
  hasResponded?: boolean;
  /** What it wants a person to answer before it goes on. */
  question?: string;
  /** A message awaits another run, which may not begin; this says why. */
  pause?: string;
  /** The CLI ended at its own turn or cost limit; this says which. */
  limitReached?: string;
  /** The files that the agent's edit tools wrote, as the CLI named them: absolute, or from the run's folder. */
  editedFiles?: string[];
  /** How an agent CLI was started. */
  invocation?: { argv: string[]; version: string | null };
}

export interface ProbeContext {
  processes: Processes;
  /** The environment that the runner's processes get. */
  env: Record<string, string>;
  /** In a sandbox, the empty folder that it has there. */
  sandboxFolder?: string;
  /** Whose model a probe of the model asks. */
  tier?: Tier;
  /** Aborts when the probe's time is up. */
  signal: AbortSignal;
}

export interface ProbeResult {
  ok: boolean;
  /** Why the runner is unavailable, or what was found. */
  message: string;
  fix?: string;
  /** What holds only in part, although it is `ok`. */
  caveat?: { text: string; needsAction: boolean };
}

export interface Runner {
  readonly abilities: Abilities;
  /**
   * Variables of the sidecar that its processes get without `pass_env`. A closing `*` makes a prefix. `env` is the
   * sidecar's environment with the runner's over it.
   */
  variables?(env: Record<string, string | undefined>): readonly string[];
  /** Set for its processes, unless they are set already. */
  readonly defaultEnv?: Record<string, string>;
  run(request: RunRequest, attempt: Attempt, executor: Executor): Promise<RunResult>;
  /** Makes a saved session one that `run` can resume, perhaps under a new id. Undefined if it cannot go on here. */
  restoreSession?(request: RestoreRequest, executor: Executor): Promise<RestingSession | undefined>;
  /** Keeps its keys out of one attempt's sandbox, and gives it a way to its model. */
  provider?(request: ProviderRequest): Promise<Provider>;
  /** A check that costs nothing. A `probe` in the runner's settings takes its place. */
  probe?(context: ProbeContext): Promise<ProbeResult>;
  /** One tiny real request, to prove the login and the model. */
  probeModel?(context: ProbeContext): Promise<ProbeResult>;
}

export interface ConfiguredRunner {
  settings: RunnerSettings;
  runner: Runner;
  /** The clean environment of its processes, without a task's own variables. */
  env: Record<string, string>;
  sandbox?: Sandbox;
}
