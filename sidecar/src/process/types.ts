import type { Command } from '../../../shared/src/task-spec.js';

export interface ProcessSpec {
  /** Text is run by `sh -c`. */
  command: Command;
  cwd: string;
  /** The whole environment; nothing is inherited. */
  env: Record<string, string>;
  /** Written to standard input, which is then closed. */
  input?: string | Uint8Array;
  /** In place of `input`, for `write`. */
  keepsInputOpen?: boolean;
  /** A chunk's memory is reused after the call, so a handler copies what it keeps. */
  onStdout?(chunk: Buffer): void;
  onStderr?(chunk: Buffer): void;
  /** The process itself has exited. What it left behind may still be running. */
  onExit?(): void;
  /** Gets the ids of the tree's processes, every two seconds. */
  onCount?(pids: number[]): void;
  /**
   * The first process only waits for the others, and would take them with it, so it gets no SIGTERM. The others are not
   * trusted with a descriptor that anything else has.
   */
  isSandbox?: boolean;
  /** Stops the tree when it aborts. */
  signal?: AbortSignal;
}

export interface ProcessEnd {
  code: number | null;
  signal: NodeJS.Signals | null;
  /** It was still running when we stopped it. */
  stopped: boolean;
  /** It never started. */
  startError?: NodeJS.ErrnoException;
  /** It was killed for passing a limit of its sandbox. This says which, as the end of a sentence. */
  limit?: string;
}

export interface RunningProcess {
  /** Resolves once the whole tree is gone and its output has been handed over. It never rejects. */
  readonly ended: Promise<ProcessEnd>;
  /** SIGTERM, a grace of `kill_grace` or `maxGraceMs` if that is shorter, then SIGKILL, for the whole tree. */
  stop(maxGraceMs?: number): void;
  /** To the standard input of one that `keepsInputOpen`. */
  write?(text: string): void;
  closeInput?(): void;
}

/** The standard input of a process that `keepsInputOpen`. One that never started has neither method. */
export type OpenInput = Pick<RunningProcess, 'write' | 'closeInput'>;

/** The one way to start a process. */
export interface Processes {
  start(spec: ProcessSpec): RunningProcess;
}
