import { LIMITS } from '../../../../shared/src/limits.js';
import { fitsBytes } from '../../../../shared/src/validation.js';
import { claudeAccess } from './access/claude-access.js';
import { type ClaudeEvent, ClaudeReader } from './claude-events.js';
import { claudeSessions } from './claude-session.js';
import { allowsBash, argumentToAllow, toolArguments } from './claude-tools.js';
import { CLOUD_VARIABLES } from './clouds.js';
import { option, type Preset, unlessGiven } from './preset.js';

export const claude: Preset<ClaudeEvent> = {
  title: 'Claude Code',
  program: 'claude',
  // It does not start without its install script, which npm 12 skips unless it is allowed.
  install: 'npm install -g --allow-scripts=@anthropic-ai/claude-code @anthropic-ai/claude-code@latest',
  login: 'run "claude" and sign in, or set ANTHROPIC_API_KEY',
  variables: ['ANTHROPIC_*', 'CLAUDE_CODE_*', 'CLAUDE_CONFIG_DIR', 'DISABLE_AUTOUPDATER', 'DISABLE_TELEMETRY'],
  switchedVariables: {
    CLAUDE_CODE_USE_BEDROCK: CLOUD_VARIABLES.aws,
    CLAUDE_CODE_USE_MANTLE: CLOUD_VARIABLES.aws,
    CLAUDE_CODE_USE_ANTHROPIC_AWS: CLOUD_VARIABLES.aws,
    CLAUDE_CODE_USE_VERTEX: CLOUD_VARIABLES.google,
    CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD: CLOUD_VARIABLES.google,
    CLAUDE_CODE_USE_FOUNDRY: CLOUD_VARIABLES.azure,
  },
  // Unlike the flag of that name, this does no harm in a version that does not know it.
  defaultEnv: { CLAUDE_CODE_FORWARD_SUBAGENT_TEXT: '1' },
  keyVariables: ['ANTHROPIC_API_KEY', 'ANTHROPIC_AUTH_TOKEN', 'CLAUDE_CODE_OAUTH_TOKEN'],
  help: {
    args: ['--help'],
    flags: ['--output-format', '--include-partial-messages', '--permission-mode', '--allowedTools'],
  },
  access: claudeAccess,
  argv: ({ model, session, schema, budgetUsd, askTool, args, repositorySettings }) => [
    ...['-p', '--output-format', 'stream-json', '--verbose', '--include-partial-messages'],
    ...unlessGiven(args, ['--permission-mode', '--dangerously-skip-permissions'], ['--permission-mode', 'acceptEdits']),
    // Without the "=" this flag swallows the arguments after it.
    ...(allowsBash(args) ? ['--allowedTools=Bash'] : []),
    ...unlessGiven(args, ['--settings'], ['--settings', '{"showThinkingSummaries":true}']),
    ...(repositorySettings === false ? ['--setting-sources=user'] : []),
    ...(askTool ? toolArguments(askTool) : []),
    ...option('--model', model),
    ...option('--resume', session),
    ...option('--json-schema', schema?.json),
    ...unlessGiven(args, ['--max-budget-usd'], option('--max-budget-usd', budgetUsd)),
    ...args,
  ],
  // It becomes a tool's input, which must be an object, and the CLI refuses a `$schema` that it does not know.
  schemaFor: ({ $schema: _dialect, ...schema }) =>
    schema.type === 'object' && fitsBytes(JSON.stringify(schema), LIMITS.argumentBytes) ? schema : undefined,
  argumentToAllow,
  costlyCommands: /^\/compact(?:\s|$)/,
  read: (state, context) => new ClaudeReader(state, context),
  sessions: claudeSessions,
};
