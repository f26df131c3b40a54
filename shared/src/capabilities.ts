interface CapabilityRule {
  /** What a sidecar that has it does, as the end of a sentence that begins "A sidecar that". */
  does: string;
  /** It is a safeguard that means nothing on a sidecar with `allow_commands`, where a submitter can do anything. */
  mootWithCommands: boolean;
}

/**
 * What a sidecar of the first release does not do. A sidecar names its capabilities in `hello`, and a task that needs
 * one waits for a sidecar that has it. A name is never removed, and never changes its meaning.
 */
export const CAPABILITIES = {
  artifact_guard: { does: "keeps a task's artifacts to the task's own folder", mootWithCommands: true },
  checkpoints: { does: 'saves work as commits, and starts from such work', mootWithCommands: false },
  guards: { does: 'knows must_change, protect and verify_first', mootWithCommands: false },
  local_changes: { does: "starts from a user's local changes", mootWithCommands: false },
  catch_up: { does: 'brings work up to date without calling its runner', mootWithCommands: false },
  setup_cache: { does: 'knows setup steps with a cache', mootWithCommands: false },
  branches: { does: 'knows workspace.branch and workspace.pull_request', mootWithCommands: false },
  messages: { does: 'asks questions and takes messages', mootWithCommands: false },
  recall: { does: 'gives its runners the earlier results that recall asks for', mootWithCommands: false },
} as const satisfies Record<string, CapabilityRule>;

export type Capability = keyof typeof CAPABILITIES;

/** This version's sidecar has them all. */
export const CAPABILITY_NAMES = Object.keys(CAPABILITIES) as Capability[];

/** A newer hub on the same database may have stored a need that this one does not know. */
export function capabilityRule(name: string): CapabilityRule {
  return Object.hasOwn(CAPABILITIES, name)
    ? CAPABILITIES[name as Capability]
    : { does: 'is new enough', mootWithCommands: false };
}
