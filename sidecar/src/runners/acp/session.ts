// What is said before the prompt: the greeting, and the opening of a session.
import {
  type ClientContext,
  type InitializeResponse,
  PROTOCOL_VERSION,
  RequestError,
  type SessionConfigOption,
} from '@agentclientprotocol/sdk/unstable';
import { messageOf } from '../../../../shared/src/problem.js';
import { type Fault, faultOf } from '../presets/faults.js';
import type { ToolServer } from '../runner.js';
import type { AcpPreset } from './acp-preset.js';

const AUTH_REQUIRED = -32_000;

export interface Wish {
  /** As the agent sees it. */
  folder: string;
  /** The session to go on in. */
  earlier?: string;
  model?: string;
  askTool?: ToolServer;
}

class Refused extends Error {
  override name = 'Refused';

  constructor(readonly fault: Fault) {
    super(fault.message);
  }
}

/** What an error in answer to a request comes to. */
export function faultIn(error: unknown): Fault {
  if (error instanceof Refused) return error.fault;
  if (!(error instanceof RequestError)) return { kind: 'other', message: messageOf(error) };
  const { details, message, status, statusCode } = Object(error.data) as Record<string, unknown>;
  const more = [error.data, details, message].find((each) => typeof each === 'string');
  // That is JSON-RPC's name for any error, and would be read as the provider's.
  const text =
    [error.message.replace(/^Internal error(?:: |$)/, ''), more].filter(Boolean).join(': ') || 'an internal error';
  const httpStatus = [status, statusCode, error.code].find((each) => Number(each) >= 400 && Number(each) < 600);
  const fault = faultOf(text, httpStatus === undefined ? undefined : Number(httpStatus));
  return error.code === AUTH_REQUIRED && fault.kind === 'other' ? { ...fault, kind: 'credentials' } : fault;
}

/** Muster offers no files and no terminal, so the agent uses its own tools, in its own sandbox. */
export async function greet(agent: ClientContext, { extensions }: AcpPreset): Promise<InitializeResponse> {
  const greeting = await agent.request('initialize', {
    protocolVersion: PROTOCOL_VERSION,
    clientCapabilities: { _meta: extensions },
  });
  if (greeting?.protocolVersion === PROTOCOL_VERSION) return greeting;
  const message = `It speaks version ${greeting?.protocolVersion} of the protocol, and Muster speaks ${PROTOCOL_VERSION}`;
  throw new Refused({ kind: 'other', message });
}

async function chooseModel(
  agent: ClientContext,
  sessionId: string,
  options: SessionConfigOption[] | null | undefined,
  model: string,
): Promise<void> {
  const option = options?.find(({ category, id }) => category === 'model' || id === 'model');
  if (option?.currentValue === model) return;
  try {
    if (option) await agent.request('session/set_config_option', { sessionId, configId: option.id, value: model });
    // The protocol's earlier way, which many agents still have.
    else await agent.request('session/set_model', { sessionId, modelId: model });
  } catch (error) {
    if (!(error instanceof RequestError)) throw error;
    throw new Refused({ kind: 'model', message: `It did not take "${model}": ${faultIn(error).message}` });
  }
}

/** Returns the id of the earlier session if the agent can load it, and else of a new one. `say` is told why. */
export async function openSession(
  agent: ClientContext,
  { agentCapabilities }: InitializeResponse,
  { folder, earlier, model, askTool }: Wish,
  say: (text: string) => void,
): Promise<{ id: string; isResumed: boolean }> {
  const mcpServers = askTool ? [{ name: askTool.name, command: askTool.command, args: askTool.args, env: [] }] : [];
  const place = { cwd: folder, mcpServers };
  const load = async (
    sessionId: string,
  ): Promise<{ sessionId: string; configOptions?: SessionConfigOption[] | null } | undefined> => {
    try {
      if (!agentCapabilities?.loadSession) throw new Error('it loads none');
      return { ...(await agent.request('session/load', { ...place, sessionId })), sessionId };
    } catch (error) {
      say(`The agent cannot resume the earlier session, so it starts a new one: ${faultIn(error).message}`);
      return undefined;
    }
  };
  const loaded = earlier === undefined ? undefined : await load(earlier);
  const opened = loaded ?? (await agent.request('session/new', place));
  if (typeof opened?.sessionId !== 'string') throw new Error('Its answer to session/new names no session');
  if (model !== undefined) await chooseModel(agent, opened.sessionId, opened.configOptions, model);
  return { id: opened.sessionId, isResumed: loaded !== undefined };
}
