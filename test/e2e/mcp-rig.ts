import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { cleanEnv, MUSTER, onCleanup } from '../support/index.js';

type Target = { url: string; token: string };
/** The two generations of the protocol. */
export const ERAS = { '2025': 'legacy', '2026': { pin: '2026-07-28' } } as const;

async function connect(transport, era: keyof typeof ERAS) {
  const client = new Client({ name: 'test', version: '1' }, { versionNegotiation: { mode: ERAS[era] } });
  onCleanup(() => client.close());
  await client.connect(transport);

  /** The facts, with the text that follows them as `body`. Rejects with the words of a tool that failed. */
  async function call(name: string, input: object = {}, signal?: AbortSignal) {
    const { content, isError } = await client.callTool({ name, arguments: input }, { signal });
    if (isError) throw new Error(content[0].text);
    return { ...JSON.parse(content[0].text), body: content[1]?.text ?? '' };
  }

  /** Makes the call that a `next` or a `rest` names. */
  function follow(advice: string) {
    const [, name, input] = /all (\w+) (\{.*\})$/.exec(advice);
    return call(name, JSON.parse(input));
  }

  async function readAll(name: string, input: object) {
    const pages = [await call(name, input)];
    while (pages.at(-1).rest) pages.push(await follow(pages.at(-1).rest));
    return pages.map(({ body }) => body);
  }
  return { client, call, follow, readAll };
}

export function overHttp({ url, token }: Target, era: keyof typeof ERAS = '2026') {
  const requestInit = { headers: { authorization: `Bearer ${token}` } };
  return connect(new StreamableHTTPClientTransport(new URL(`${url}/mcp`), { requestInit }), era);
}

export function overStdio({ url, token }: Target, cwd?: string, ...flags: string[]) {
  const env = cleanEnv({ MUSTER_HUB: url, MUSTER_TOKEN: token });
  const [command, ...args] = [...MUSTER, 'mcp', ...flags];
  return connect(new StdioClientTransport({ command, args, env, cwd: cwd ?? env.HOME }), '2025');
}

export type Mcp = Awaited<ReturnType<typeof connect>>;

/** A request of the protocol of 2025, which needs no other before it. */
export function toolCall(name: string, input: object) {
  return JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name, arguments: input } });
}

export const ACCEPT = { accept: 'application/json, text/event-stream' };
