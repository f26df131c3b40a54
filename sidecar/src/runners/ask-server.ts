// The tool for asking a person. The sidecar serves it on a Unix socket, and the agent starts a pipe to that as its MCP
// server, so a sandbox needs no token, no network and no Node for it.
import { once } from 'node:events';
import { closeSync, mkdtempSync, openSync, rmSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { McpServer } from '@modelcontextprotocol/server';
import { StdioServerTransport, serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';
import { messageTextSchema } from '../../../shared/src/dialogue.js';
import { VERSION } from '../../../shared/src/node/version.js';
import type { AttemptSandbox } from '../sandbox/attempt-sandbox.js';
import { ASK_TOOL, type ToolServer } from './runner.js';

const SERVER_NAME = 'muster_questions';
const SOCKET = 'ask';
const MOST_CONNECTIONS = 8;
/** Over a connection's whole life, in each direction. */
const MOST_BYTES = 1024 * 1024;
const PIPE = `const s=require("net").connect(process.argv[1]);process.stdin.pipe(s).pipe(process.stdout);s.on("close",()=>process.exit())`;

const DESCRIPTION =
  'Ask the person who oversees this task for a decision or a fact that you cannot find out or reasonably assume. ' +
  'The answer may take days. Your work and this conversation are saved meanwhile, and you go on when it comes. ' +
  'Put everything that you need into one question, and end your turn after the call.';
const SENT =
  'The question is on its way. Do nothing more, and end your turn now. The answer comes as the next message.';
const ONE_AT_A_TIME = 'You have asked already, and this was not sent. End your turn now, and ask it after the answer.';

export interface AskServer {
  tool: ToolServer;
  close(): void;
}

interface Place extends Pick<ToolServer, 'command' | 'args'> {
  path: string;
  release(): void;
}

/** A socket's path is short, and an attempt's folder may not be. */
function placeIn(sandbox: AttemptSandbox | undefined): Place {
  if (!sandbox) {
    const folder = mkdtempSync(join(tmpdir(), 'muster-'));
    const path = join(folder, SOCKET);
    const release = (): void => rmSync(folder, { recursive: true, force: true });
    return { path, command: process.execPath, args: ['-e', PIPE, path], release };
  }
  const sockets = sandbox.part('sockets');
  const folder = openSync(sockets, 'r');
  const args = ['STDIO', `UNIX-CONNECT:${sandbox.inside(join(sockets, SOCKET))}`];
  return { path: `/proc/self/fd/${folder}/${SOCKET}`, command: sandbox.socat, args, release: () => closeSync(folder) };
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
  sandbox: AttemptSandbox | undefined,
  ask: (question: string) => boolean,
): Promise<AskServer> {
  const { path, command, args, release } = placeIn(sandbox);
  const sockets = new Set<Socket>();
  const server = createServer((socket) => {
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
    await once(server.listen(path), 'listening');
  } catch (error) {
    close();
    throw error;
  }
  server.on('error', () => {});
  return { tool: { name: SERVER_NAME, tool: ASK_TOOL, command, args }, close };
}
