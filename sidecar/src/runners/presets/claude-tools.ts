// Which tools Claude Code may use without asking, since nobody is there to ask.
import type { ToolServer } from '../runner.js';

const ALLOW_FLAGS = ['--allowedTools', '--allowed-tools'];
/** Tools that reach beyond the folder, and that are denied unless they are allowed. */
const EXTRA_TOOL = /^(?:WebFetch|WebSearch|mcp__)/;
/** A name, and perhaps a rule in brackets that holds spaces. */
const TOOL = /[^\s,(]+(?:\([^)]*\))?/g;

/** The tools that the runner's `args` allow, if they have the flag at all. It takes every argument up to the next flag. */
function allowedBy(args: readonly string[]): string[] | undefined {
  let tools: string[] | undefined;
  let isInList = false;
  for (const arg of args) {
    const isFlag = arg.startsWith('-');
    const [flag = '', ...value] = arg.split('=');
    if (isFlag) isInList = ALLOW_FLAGS.includes(flag);
    if (isInList) tools = [...(tools ?? []), ...((isFlag ? value.join('=') : arg).match(TOOL) ?? [])];
  }
  return tools;
}

/** A list of web and MCP tools alone adds to the default. Any other is the user's whole list, and must not be widened. */
export function allowsBash(args: readonly string[]): boolean {
  const tools = allowedBy(args);
  return tools === undefined || (tools.length > 0 && tools.every((tool) => EXTRA_TOOL.test(tool)));
}

/** The argument to add to `args` so that `tools` are allowed, and nothing that is allowed now is lost. */
export function argumentToAllow(tools: readonly string[], args: readonly string[]): string | undefined {
  const byDefault = allowsBash(args) ? ['Bash'] : [];
  const allowed = [...byDefault, ...(allowedBy(args) ?? [])];
  const missing = tools.filter((tool) => !allowed.includes(tool));
  return missing.length === 0 ? undefined : `--allowedTools=${[...byDefault, ...missing].join(',')}`;
}

/** Both flags add to those of the runner's `args`. */
export function toolArguments({ name, tool, command, args }: ToolServer): string[] {
  const config = { mcpServers: { [name]: { command, args, alwaysLoad: true } } };
  return [`--mcp-config=${JSON.stringify(config)}`, `--allowedTools=mcp__${name}__${tool}`];
}
