import { randomUUID } from 'node:crypto';
import { opencodeAccess } from '../presets/access/opencode-access.js';
import { opencodeConfig } from '../presets/access/opencode-config.js';
import { unlessGiven } from '../presets/preset.js';
import type { AcpPreset, Start } from './acp-preset.js';
import { guardSettingsFiles } from './opencode-files.js';
import { OpencodeSigns, opencodeRecords } from './opencode-signs.js';

/** Those that it would ask for. Muster would grant them, but never hears of a subagent's. */
const PERMISSIONS = { external_directory: 'allow', doom_loop: 'allow', read: 'allow' };

/** A file of defaults, which a repository's settings override. They would override the user's, so those are looked at. */
function defaultsFile({ env, isSandboxed, hand }: Start): string | undefined {
  if (env.OPENCODE_CONFIG) return env.OPENCODE_CONFIG;
  const hasOwnRules = !isSandboxed && opencodeConfig(env).permission !== undefined;
  // A title costs a request that it does not count.
  const defaults = { agent: { title: { disable: true } }, ...(!hasOwnRules && { permission: PERMISSIONS }) };
  return hand?.('opencode.json', JSON.stringify({ $schema: 'https://opencode.ai/config.json', ...defaults }));
}

export const opencode: AcpPreset = {
  title: 'opencode',
  program: 'opencode',
  install: 'npm install -g --allow-scripts=opencode-ai opencode-ai@latest',
  login: `run "opencode auth login", or name its provider's key in the runner's "pass_env"`,
  variables: [
    'OPENCODE_*',
    'ANTHROPIC_API_KEY',
    'OPENAI_API_KEY',
    'OPENROUTER_API_KEY',
    'GOOGLE_GENERATIVE_AI_API_KEY',
  ],
  defaultEnv: { OPENCODE_DISABLE_AUTOUPDATE: '1' },
  help: { args: ['acp', '--help'], flags: ['opencode acp', '--print-logs', '--log-level'] },
  start(start): ReturnType<AcpPreset['start']> {
    const { args, repository_settings } = start.settings;
    const defaults = defaultsFile(start);
    return {
      args: ['acp', '--print-logs', ...unlessGiven(args, ['--log-level'], ['--log-level', 'INFO']), ...args],
      env: {
        // It also serves HTTP on loopback, where any user of the machine could give it orders.
        OPENCODE_SERVER_PASSWORD: randomUUID(),
        ...(defaults && { OPENCODE_CONFIG: defaults }),
        ...(!repository_settings && { OPENCODE_DISABLE_PROJECT_CONFIG: '1' }),
      },
    };
  },
  logLine: /^timestamp=.*$/gm,
  guardFiles: guardSettingsFiles,
  read: (_state, headway) => new OpencodeSigns(headway),
  records: opencodeRecords,
  access: opencodeAccess,
};
