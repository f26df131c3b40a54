import { existsSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { stringify } from 'smol-toml';
import type { ToolServer } from '../runner.js';
import { codexAccess } from './access/codex-access.js';
import { argsInside } from './access/codex-config.js';
import { type CodexEvent, CodexReader } from './codex-events.js';
import { codexSessions } from './codex-session.js';
import { option, type Preset, unlessGiven } from './preset.js';
import { strictSchema } from './strict-schema.js';

const SANDBOX_FLAGS = ['--sandbox', '-s', '--dangerously-bypass-approvals-and-sandbox', '--yolo'];
const NO_SANDBOX = /^(?:(?:--sandbox=|-s=?)?danger-full-access|--dangerously-bypass-approvals-and-sandbox|--yolo)$/;
const CONFIG_FLAGS = ['-c', '--config', '--enable', '--disable', '-p', '--profile'];

/** An empty `.git` folder makes no repository, and Codex's sandbox can leave one behind in /tmp. */
function inRepository(folder: string): boolean {
  const git = join(folder, '.git');
  const isRoot = existsSync(join(git, 'HEAD')) || (existsSync(git) && statSync(git).isFile());
  return isRoot || (dirname(folder) !== folder && inRepository(dirname(folder)));
}

/** Runs `true` in the sandbox, with those of `args` that may change how it starts. */
function sandboxArgv(args: readonly string[], isSandboxed: boolean): string[] | undefined {
  if (isSandboxed && !args.some((arg) => SANDBOX_FLAGS.includes(arg.split('=')[0] ?? ''))) return undefined;
  if (process.platform !== 'linux' || args.some((arg) => NO_SANDBOX.test(arg))) return undefined;
  const configuring = args.filter(
    (arg, index) => CONFIG_FLAGS.includes(arg.split('=')[0] ?? '') || CONFIG_FLAGS.includes(args[index - 1] ?? ''),
  );
  return ['sandbox', ...configuring, '--', 'true'];
}

function toolArguments({ name, command, args }: ToolServer): string[] {
  const server = { command, args, default_tools_approval_mode: 'approve', omit_tools_from: ['deferred'] };
  return Object.entries(server).flatMap(([key, value]) => [
    '-c',
    `mcp_servers.${name}.${stringify({ [key]: value }).trim()}`,
  ]);
}

export const codex: Preset<CodexEvent> = {
  title: 'Codex',
  program: 'codex',
  install: 'npm install -g @openai/codex@latest',
  login: 'run "codex login", or set CODEX_API_KEY (OPENAI_API_KEY alone is not used)',
  variables: ['CODEX_*', 'OPENAI_*'],
  keyVariables: ['CODEX_API_KEY'],
  help: { args: ['exec', '--help'], flags: ['--json', '--sandbox', '--skip-git-repo-check'] },
  // Where it cannot, every command fails, and Codex still reports a success.
  sandboxCheck: {
    argv: sandboxArgv,
    failure: /\bbwrap\b|bubblewrap|user namespace/i,
    fix:
      'Allow user namespaces (Ubuntu 24.04 needs an AppArmor profile for bwrap). ' +
      "In Muster's sandbox, or if the machine is itself one, give the runner args: [--sandbox, danger-full-access].",
  },
  access: codexAccess,
  argv: ({ folder, model, session, schema, askTool, args, isSandboxed }) => [
    ...['exec', '--json'],
    // Within Muster's sandbox, its own would only keep it from committing, and from the allowed hosts.
    ...unlessGiven(args, SANDBOX_FLAGS, ['--sandbox', isSandboxed ? 'danger-full-access' : 'workspace-write']),
    ...option('-m', model),
    ...(isSandboxed ? argsInside(args) : args),
    ...(askTool ? toolArguments(askTool) : []),
    ...['-C', folder],
    // In a sandbox, `folder` is not a path of this machine.
    ...(!isSandboxed && inRepository(folder)
      ? []
      : unlessGiven(args, ['--skip-git-repo-check'], ['--skip-git-repo-check'])),
    ...option('--output-schema', schema?.file),
    ...option('resume', session),
    '-',
  ],
  schemaFor: strictSchema,
  read: (state) => new CodexReader(state),
  sessions: codexSessions,
};
