/** The sandbox's way out, on its own loopback. It is below the ports that the kernel hands out, and no tool's default. */
export const EGRESS = { host: '127.0.0.1', port: 28_417 } as const;
export const GATEWAY_PATH = '/provider';
/** The base URL of a CLI inside. */
export const GATEWAY_URL = `http://${EGRESS.host}:${EGRESS.port}${GATEWAY_PATH}`;

export interface ModelRequest {
  method: string;
  url: URL;
  body: Buffer;
}

export interface Authorization {
  /** With names in lower case. */
  headers: Record<string, string>;
  /** What in them must not come back in an answer. */
  keys: string[];
  /** Where the provider has said that this account's requests go, in place of the usual host. */
  origin?: string;
}

/** The provider, as the gateway sees it. */
export interface Upstream {
  /** Where a request goes, if it is one of the model routes. `route` is as in "POST /v1/messages". */
  locate(route: string): URL | undefined;
  /** `refused` is what the provider has just answered with 401. If other keys come back, the request is sent again. */
  authorize(request: ModelRequest, refused?: Authorization): Promise<Authorization>;
}

/** How a sandboxed agent CLI reaches its model. It is made for one attempt. */
export interface Provider {
  /** The whole environment of the attempt's processes, with placeholders where the keys were. */
  env: Record<string, string>;
  upstream?: Upstream;
  /** Hosts that the CLI cannot be kept from asking for, and does without. Their refusal is no warning. */
  unneededHosts?: readonly string[];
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
