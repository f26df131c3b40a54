// The tool for asking a person. The sidecar serves it on a Unix socket, and the agent starts a pipe to that as its MCP
// server, so a sandbox needs no token, no network and no Node for it.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, openSync, rmSync, symlinkSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import { dirname, join } from 'node:path';
import { McpServer } from '@modelcontextprotocol/server';
import { StdioServerTransport, serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';
import { messageTextSchema } from '../../../shared/src/dialogue.js';
import { VERSION } from '../../../shared/src/node/version.js';
import type { Executor } from '../execution/executor.js';
import { ASK_TOOL, type ToolServer } from './runner.js';

const SERVER_NAME = 'muster_questions';
const SOCKET = 'ask';
const MOST_CONNECTIONS = 8;
/** Over a connection's whole life, in each direction. */
const MOST_BYTES = 1024 * 1024;
const PIPE = `process.chdir(process.argv[1]);const s=require("net").connect("${SOCKET}");process.stdin.pipe(s).pipe(process.stdout);s.on("close",()=>process.exit())`;

const DESCRIPTION =
  'Ask the person who oversees this task for a decision or a fact that you cannot find out or reasonably assume. ' +
  'The answer may take days. Your work and this conversation are saved meanwhile, and you go on when it comes. ' +
  'Put everything that you need into one question, and end your turn after the call.';
const SENT =
  'The question is on its way. Do nothing more, and end your turn now. The answer comes as the next message.';
const ONE_AT_A_TIME = 'You have asked already, and this was not sent. End your turn now, and ask it after the answer.';

export interface AskServer {
  tool: ToolServer;
  /** Whether the agent has connected. */
  wasLoaded(): boolean;
  close(): void;
}

/** A socket's path is short, and an attempt's folder may not be. Linux can name a folder by its descriptor. */
function shortNameOf(folder: string): { path: string; release(): void } {
  if (process.platform === 'linux') {
    const descriptor = openSync(folder, 'r');
    return { path: `/proc/self/fd/${descriptor}`, release: () => closeSync(descriptor) };
  }
  const path = `/tmp/muster-${randomUUID()}`;
  symlinkSync(folder, path);
  return { path, release: () => rmSync(path, { force: true }) };
}

function pipeTo(socket: string, sandbox: Executor['sandbox']): Pick<ToolServer, 'command' | 'args'> {
  return sandbox
    ? { command: sandbox.socat, args: ['STDIO', `UNIX-CONNECT:${sandbox.inside(socket)}`] }
    : { command: process.execPath, args: ['-e', PIPE, dirname(socket)] };
}

function toolsWith(ask: (question: string) => boolean): McpServer {
  const server = new McpServer({ name: SERVER_NAME, version: VERSION });
  const question = messageTextSchema.describe(
    'Complete in itself, with the options that you see and the one that you favour',
  );
  server.registerTool(ASK_TOOL, { description: DESCRIPTION, inputSchema: z.object({ question }) }, (input) => {
    const isSent = ask(input.question);
    return { content: [{ type: 'text', text: isSent ? SENT : ONE_AT_A_TIME }], isError: !isSent };
  });
  return server;
}

/** `ask` returns false for a question that it does not take. */
export async function openAskServer(
  { sandbox, folder }: Executor,
  ask: (question: string) => boolean,
): Promise<AskServer> {
  const file = sandbox ? join(sandbox.part('sockets'), SOCKET) : folder.file(SOCKET);
  const { path, release } = shortNameOf(dirname(file));
  const sockets = new Set<Socket>();
  let wasLoaded = false;
  const server = createServer((socket) => {
    wasLoaded = true;
    const served = serveStdio(() => toolsWith(ask), { transport: new StdioServerTransport(socket, socket) });
    sockets.add(socket);
    socket.on('error', () => {});
    socket.on('data', () => Math.max(socket.bytesRead, socket.bytesWritten) > MOST_BYTES && socket.destroy());
    socket.on('close', () => {
      sockets.delete(socket);
      served.close().catch(() => {});
    });
  });
  server.maxConnections = MOST_CONNECTIONS;
  function close(): void {
    server.close();
    for (const socket of sockets) socket.destroy();
    release();
  }
  try {
    await once(server.listen(join(path, SOCKET)), 'listening');
  } catch (error) {
    close();
    throw error;
  }
  server.on('error', () => {});
  return { tool: { name: SERVER_NAME, tool: ASK_TOOL, ...pipeTo(file, sandbox) }, wasLoaded: () => wasLoaded, close };
}
