/** How a sandboxed agent CLI reaches its model. It is made for one attempt. */
export interface Provider {
  /** The whole environment of the attempt's processes, with placeholders where the keys were. */
  env: Record<string, string>;
}

export interface ProviderRequest {
  /** The runner's environment as it would be with no sandbox: the user's HOME, and the real keys. */
  runnerEnv: Record<string, string>;
  /** The task's own `env`, which must not choose where a key goes. */
  taskEnv: Record<string, string>;
  /** The environment inside, with the task's laid over it. It still holds the keys. */
  env: Record<string, string>;
  /** The attempt's home on this machine. No process of the task has run yet, so it is safe to write there. */
  home: string;
}
