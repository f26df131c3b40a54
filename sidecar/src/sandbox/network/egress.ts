import type { HostRule } from '../../settings/host-rule.js';
import type { Provider } from './provider.js';

/** A loopback port inside the sandbox, whose connections go to a Unix socket of the sidecar. */
export interface Bridge {
  host: string;
  port: number;
  /** A file's name in the folder of the sockets. */
  socket: string;
}

export interface EgressRequest {
  /** For the sockets. Its path may be longer than a socket's can be. */
  folder: string;
  network: readonly HostRule[];
  /** Where in the settings `network` is, for a message. */
  setting: string;
  /** The sidecar's name, for a message. */
  sidecar: string;
  /** The `ready` addresses of the runner's services. */
  services: readonly string[];
  provider?: Provider;
  say(line: string): void;
  warn(code: string, message: string): void;
}

/** One attempt's way out of its sandbox. */
export interface Egress {
  bridges: Bridge[];
  /** Laid over the environment inside. */
  env: Record<string, string>;
  /** Ends every connection. It has given its warnings when it returns. */
  close(): void;
}

export async function openEgress(_request: EgressRequest): Promise<Egress> {
  return { bridges: [], env: {}, close: () => {} };
}
