import { copilotAccess } from '../presets/access/copilot-access.js';
import { type Fault, faultOf } from '../presets/faults.js';
import { addMetered, usageOf, withCacheWrites } from '../presets/metering.js';
import { option, unlessGiven } from '../presets/preset.js';
import type { RunState } from '../presets/run-state.js';
import type { ToolServer } from '../runner.js';
import type { AcpPreset, Aside, Signs } from './acp-preset.js';
import { asideByItsLook } from './any-agent.js';
import type { Headway } from './headway.js';

const EVENT_METHOD = 'github.com/copilot/sessionEvent';
const EVENTS = [
  'model.call_start',
  'model.call_failure',
  'assistant.usage',
  'session.info',
  'session.warning',
  'session.error',
];

interface CopilotEvent {
  type: string;
  /** Of a subagent. */
  agentId?: string;
  data: {
    message?: string;
    errorMessage?: string;
    statusCode?: number;
    inputTokens?: number;
    outputTokens?: number;
    cacheReadTokens?: number;
    cacheWriteTokens?: number;
    finishReason?: string;
  };
}

/** In the protocol, Copilot's errors look like its model's words. Its own events, which come first, tell them apart. */
class CopilotSigns implements Signs {
  finishReason?: string;
  private sendsEvents = false;
  /** The message that the next piece repeats. */
  private announced?: string;
  private error?: Fault;

  constructor(
    private readonly state: RunState,
    private readonly headway: Headway,
  ) {}

  notification(method: string, params: unknown): void {
    if (method !== EVENT_METHOD) return;
    const { state, headway } = this;
    const { type, agentId, data } = params as CopilotEvent;
    this.sendsEvents = true;
    if (type === 'model.call_start') {
      if (!agentId) this.error = undefined;
      headway.requestBegan();
    } else if (type === 'model.call_failure') {
      const text = [data.statusCode && `status ${data.statusCode}`, data.errorMessage].filter(Boolean).join(': ');
      headway.requestFailed(faultOf(text || 'no answer', data.statusCode, 'provider'));
    } else if (type === 'assistant.usage') {
      if (!agentId) this.finishReason = data.finishReason;
      const used = withCacheWrites(
        usageOf(data.inputTokens, data.cacheReadTokens, data.outputTokens),
        data.cacheWriteTokens,
      );
      state.usage = state.usage ? addMetered(state.usage, used) : used;
    } else if (data.message) {
      this.announced = data.message;
      state.narration.note(data.message);
      if (type === 'session.error' && !agentId) this.error = faultOf(data.message, data.statusCode);
    }
  }

  aside(piece: string): Aside | undefined {
    if (!this.sendsEvents) return asideByItsLook(piece, this.headway);
    if (piece.replace(/^(?:Info|Warning|Error): /, '') !== this.announced) return undefined;
    this.announced = undefined;
    return 'note';
  }

  fault(): Fault | undefined {
    return this.error;
  }
}

/** It ignores a server on standard input and output that `session/new` names. */
function serverConfig({ name, tool, command, args }: ToolServer): string {
  return JSON.stringify({ mcpServers: { [name]: { type: 'local', command, args, tools: [tool] } } });
}

export const copilot: AcpPreset = {
  title: 'GitHub Copilot CLI',
  program: 'copilot',
  install: `npm install -g @github/copilot@latest, and if AWS's "copilot" comes first on the PATH, set the runner's "command"`,
  login: 'run "copilot login", or set COPILOT_GITHUB_TOKEN, or check COPILOT_PROVIDER_API_KEY',
  variables: ['COPILOT_*', 'GH_HOST'],
  help: { args: ['--help'], flags: ['--acp', '--no-ask-user', '--additional-mcp-config'] },
  start: ({ settings: { args }, model, askTool }) => ({
    args: [
      '--acp',
      ...['--no-auto-update', '--no-ask-user'].flatMap((flag) => unlessGiven(args, [flag], [flag])),
      ...option('--model', model),
      ...option('--additional-mcp-config', askTool && serverConfig(askTool)),
      ...args,
    ],
  }),
  takesFlags: true,
  extensions: { 'github.com/copilot': { events: EVENTS } },
  read: (state, headway) => new CopilotSigns(state, headway),
  access: copilotAccess,
};
