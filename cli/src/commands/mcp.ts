import type { Command } from 'commander';
import { createClient } from '../../../shared/client/index.js';
import type { Backend } from '../../../shared/mcp/tool.js';
import { PROJECT_FILE } from '../../../shared/src/statuses.js';
import { EXIT } from '../exit-status.js';
import { addExamples } from '../help.js';
import { addLocatingFlags, withHub } from '../hub-access/connect.js';
import { type HubFlags, locateHub } from '../hub-access/locate.js';
import { note } from '../output/terminal.js';
import { thisWorkplace } from '../project/workplace.js';

export function define(command: Command): void {
  command.option('--no-project', `ignore the repository that it is started in, and its ${PROJECT_FILE}`);
  addLocatingFlags(command);
  command.addHelpText('after', '\nAn MCP client starts this, and speaks to it on standard input and output.');
  addExamples(
    command,
    'muster mcp --token-file submit.token',
    'claude mcp add muster -- muster mcp',
    'codex mcp add muster -- muster mcp',
  );
  command.action(async (options: HubFlags & { project: boolean }) => {
    // A bad address or a missing file stops the start. A hub that is away does not, since it may come later.
    createClient(locateHub(options, process.env));
    const [{ serveStdio, StdioServerTransport }, { createMcpServer }] = await Promise.all([
      import('@modelcontextprotocol/server/stdio'),
      import('../../../shared/mcp/server.js'),
    ]);
    const backend: Backend = {
      withClient: (signal, work) => withHub(options, work, signal),
      workplace: thisWorkplace(options.project),
    };
    const transport = new StdioServerTransport();
    serveStdio(() => createMcpServer(backend), { transport, onerror: (error) => note(error.message.slice(0, 500)) });
    const { onclose } = transport;
    transport.onclose = (): void => {
      onclose?.();
      // The transport also closes by itself, on a message past its limit.
      process.stdout.write('', () => process.exit(process.stdin.readableEnded ? 0 : EXIT.failed));
    };
  });
}
