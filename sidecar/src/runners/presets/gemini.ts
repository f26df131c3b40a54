import { geminiAccess } from './access/gemini-access.js';
import { CLOUD_VARIABLES } from './clouds.js';
import { type GeminiEvent, GeminiReader } from './gemini-events.js';
import { geminiSessions } from './gemini-session.js';
import { option, type Preset, unlessGiven } from './preset.js';

export const gemini: Preset<GeminiEvent> = {
  title: 'Gemini CLI',
  program: 'gemini',
  install: 'npm install -g @google/gemini-cli@latest',
  login: 'set GEMINI_API_KEY, or GOOGLE_GENAI_USE_VERTEXAI=true and the variables of Vertex AI',
  variables: ['GEMINI_*', 'GOOGLE_GEMINI_*', 'GOOGLE_GENAI_*', 'GOOGLE_API_KEY', 'GOOGLE_CLOUD_*'],
  switchedVariables: { GOOGLE_GENAI_USE_VERTEXAI: CLOUD_VARIABLES.google },
  keyVariables: ['GEMINI_API_KEY', 'GOOGLE_API_KEY'],
  help: { args: ['--help'], flags: ['--skip-trust', '--approval-mode', '--output-format'] },
  // It would start itself a second time, which on a busy machine outlasts a probe.
  quickStart: { GEMINI_CLI_NO_RELAUNCH: 'true' },
  access: geminiAccess,
  argv: ({ model, session, args }) => [
    '--skip-trust',
    ...unlessGiven(args, ['--approval-mode', '--yolo', '-y'], ['--approval-mode', 'yolo']),
    ...option('-m', model),
    ...['-o', 'stream-json'],
    ...option('--resume', session),
    ...args,
  ],
  // It reads MCP servers only from the user's settings, the repository's, and files that root owns.
  takesNoTools: true,
  read: (state, context) => new GeminiReader(state, context),
  sessions: geminiSessions,
};
