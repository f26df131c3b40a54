import type { AttemptContext, AttemptRef } from '../../../shared/src/messages.js';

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

export type ArtifactSource = { file: string } | { bytes: Uint8Array };

/** An attempt's HTTP calls. Each keeps trying all hub addresses until it succeeds, is refused, or `signal` aborts. */
export interface HubApi {
  context(attempt: AttemptRef, signal: AbortSignal): Promise<AttemptContext>;
  /** Saves the previous attempt's patch as `file`. */
  downloadPatch(attempt: AttemptRef, file: string, signal: AbortSignal): Promise<void>;
  uploadArtifact(attempt: AttemptRef, name: string, source: ArtifactSource, signal: AbortSignal): Promise<void>;
}
