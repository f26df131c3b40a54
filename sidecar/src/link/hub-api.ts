import type { CheckpointPart, Manifest } from '../../../shared/src/checkpoint.js';
import type { TaskMessage } from '../../../shared/src/dialogue.js';
import type { PendingPush } from '../../../shared/src/landing.js';
import type { AttemptContext, AttemptRef } from '../../../shared/src/messages.js';
import type { Usage } from '../../../shared/src/result.js';

/** The hub answered, and asking again would not help: 413 past the artifact limit, say. */
export class HubRefusal extends Error {
  override name = 'HubRefusal';

  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export type ArtifactSource = { file: string } | { bytes: Uint8Array; type?: string };

/** An attempt's HTTP calls. Each keeps trying all hub addresses until it succeeds, is refused, or `signal` aborts. */
export interface HubApi {
  context(attempt: AttemptRef, signal: AbortSignal): Promise<AttemptContext>;
  /** All that its task has asked and been told, oldest first. */
  messages(attempt: AttemptRef, signal: AbortSignal): Promise<TaskMessage[]>;
  /** Reports what the attempt has used, and resolves to whether its batch is then at its cap. */
  isAtCap(attempt: AttemptRef, usage: Usage | undefined, signal: AbortSignal): Promise<boolean>;
  /** Saves the previous attempt's patch as `file`. */
  downloadPatch(attempt: AttemptRef, file: string, signal: AbortSignal): Promise<void>;
  /** Saves a part of the context's source at `index` as `file`. */
  downloadPart(
    attempt: AttemptRef,
    index: number,
    part: CheckpointPart,
    file: string,
    signal: AbortSignal,
  ): Promise<void>;
  /** Saves the bundle of the task's `local_changes` as `file`. */
  downloadLocalChanges(attempt: AttemptRef, file: string, signal: AbortSignal): Promise<void>;
  uploadPart(attempt: AttemptRef, part: CheckpointPart, file: string, signal: AbortSignal): Promise<void>;
  saveCheckpoint(attempt: AttemptRef, manifest: Manifest, signal: AbortSignal): Promise<void>;
  /** The commit may be pushed only once this has resolved. */
  recordPush(attempt: AttemptRef, push: PendingPush | null, signal: AbortSignal): Promise<void>;
  uploadArtifact(attempt: AttemptRef, name: string, source: ArtifactSource, signal: AbortSignal): Promise<void>;
}
