/** JSON text, or bytes. */
export type Body = string | Uint8Array<ArrayBuffer>;

export interface Answer {
  status: number;
  text(): Promise<string>;
  /** The next piece of the body, or nothing at its end. */
  read(): Promise<Uint8Array | undefined>;
}

export interface Exchange {
  answered: Promise<Answer>;
  /** Rejects whatever is being awaited, and frees the connection. */
  abort(): void;
}

export interface Transport {
  /** Sends one request. `path` is under the hub's address, and begins with a slash. */
  (method: string, path: string, headers: Record<string, string>, body?: Body): Exchange;
  /** Names the proxy on the way, for the message of a fault. */
  via?: string;
}

export function fetchTransport(hub: string): Transport {
  return (method, path, headers, body) => {
    const controller = new AbortController();
    const response = fetch(hub + path, { method, headers, body, signal: controller.signal, credentials: 'omit' });
    const answered = response.then((answer): Answer => {
      let reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
      return {
        status: answer.status,
        text: () => answer.text(),
        async read(): Promise<Uint8Array | undefined> {
          reader ??= answer.body?.getReader();
          return (await reader?.read())?.value;
        },
      };
    });
    return { answered, abort: () => controller.abort() };
  };
}
