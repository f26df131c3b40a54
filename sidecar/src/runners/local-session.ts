// What a runner tells of its agent's session, so that the session can travel. All of it is plain JSON.
import type { Usage } from '../../../shared/src/result.js';
import type { Fence } from '../sandbox/fence.js';
import type { PresetName, Prices } from '../settings/runner-settings.js';

/** An agent CLI's own folder on this machine. */
export interface CliHome {
  home: string;
  /** In a sandbox, where its files must lie. `home` is the task's choice, and may not. */
  fence?: Fence;
}

/** A session in the files of an agent CLI on this machine. */
export interface LocalSession extends CliHome {
  preset: PresetName;
  id: string;
  /** What the CLI counts on from when it resumes the session. */
  totals?: Usage;
}

/** A session that no run is adding to. */
export interface RestingSession extends LocalSession {
  /** Where this attempt's part of the file ends. The next attempt may append to the same file. */
  bytes: number;
}

/** A session that a run is adding to. Its `totals` are those from before the run. */
export interface GrowingSession extends LocalSession {
  /** Where the run's part of the file begins. Unknown if the CLI has copied an earlier session into it. */
  fromByte?: number;
  /** False until it has heard from the model: each new try would only add the prompt again. */
  isWorthResuming: boolean;
  /** What the run used before it turned to this session. */
  usedEarlier?: Usage;
  prices?: Prices;
  model?: string;
}
