import { type Fault, faultOf } from '../presets/faults.js';
import type { AcpPreset, Aside } from './acp-preset.js';
import type { Headway } from './headway.js';

const READ_LENGTH = 2_000;
const STATUS = /(?:\b(?:HTTP|status(?: ?code)?|code|error)\W{1,3})(4(?:0[0-48]|13|29)|5\d\d)\b/i;
const REPORTS_ERROR = /^\s*\[?(?:[\w.]+ ?)?error(?::| \(?\d{3}\b)/i;
const REPORTS_RETRY = /^(?:Info|Warning): [^\n]{0,300}\bretrying\b[^\n]{0,100}\n?$/i;

/** Undefined unless the text names a failure of the provider's. */
function providerFaultIn(text: string): Fault | undefined {
  const status = STATUS.exec(text.slice(0, READ_LENGTH))?.[1];
  const fault = faultOf(text, status === undefined ? undefined : Number(status));
  return fault.kind === 'other' && status === undefined ? undefined : fault;
}

/** An agent sends a report of its own as one piece, where a model's words come in many. */
export function asideByItsLook(piece: string, headway: Headway): Aside | undefined {
  if (piece.length > READ_LENGTH) return undefined;
  if (!REPORTS_RETRY.test(piece)) return REPORTS_ERROR.test(piece) ? providerFaultIn(piece) : undefined;
  headway.requestFailed(providerFaultIn(piece) ?? { kind: 'provider', message: piece });
  return 'note';
}

/** Any agent, of which Muster knows only the protocol. */
export const anyAgent: AcpPreset = {
  title: 'The agent',
  program: 'acp',
  install: `Check that the runner's "command" starts an agent that speaks the Agent Client Protocol.`,
  login: `sign in to it, or name its key in the runner's "pass_env"`,
  variables: [],
  help: { args: [], flags: [] },
  // Silence is all that shows of some agents' retries.
  policy: { silenceMs: 5 * 60_000 },
  start: ({ settings }) => ({ args: settings.args }),
  read: (state, headway) => ({
    aside: (piece) => asideByItsLook(piece, headway),
    stderr(line): void {
      // A tool may write there too.
      const fault = !state.inTool && /\bretry/i.test(line) && STATUS.test(line) && providerFaultIn(line);
      if (fault) headway.requestFailed(fault);
    },
  }),
};
