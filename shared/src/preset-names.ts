/** Those whose output the sidecar reads in the CLI's own format. */
export const PRESET_NAMES = ['claude', 'codex', 'gemini'] as const;
const ACP_CLIS = ['opencode', 'copilot'] as const;
/** Those that speak the Agent Client Protocol. `acp` runs whatever its `command` names. */
export const ACP_PRESET_NAMES = [...ACP_CLIS, 'acp'] as const;

/** The presets that have a program of their own, which has their name. Their runners are usually named so too. */
export const AGENT_CLIS = [...PRESET_NAMES, ...ACP_CLIS] as const;
